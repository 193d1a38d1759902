import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { createBus } from "agui-middleware";
import jsonPatch from "fast-json-patch";
import { mount } from "../contenders/ours.js";
import { cpuUs } from "../harness/cpu.js";
import { timesUnder } from "../harness/report.js";

const ROWS_PER_KB = 10;
const NOTE = "Two boxes, to be left with the neighbour if nobody is at home";

const rowsOf = (count) => Array.from({ length: count }, (_, id) => ({ id, revision: 0, note: `${NOTE} ${id}` }));

/** One list of rows of about 100 bytes. */
const listOf = (kilobytes) => ({ revision: 0, rows: rowsOf(kilobytes * ROWS_PER_KB) });

/** The same rows, in scenes of 1 KB. */
const scenesOf = (kilobytes) =>
  Object.fromEntries(Array.from({ length: kilobytes }, (_, index) => [`scene${index}`, rowsOf(ROWS_PER_KB)]));

/** CPU per edit, up to the write of the last delta. The first edit, which takes the document over, is left out. */
async function timeEdits(edits, edit) {
  edit(1);
  await nextTurn();
  const before = cpuUs();
  for (let revision = 2; revision <= edits + 1; revision++) edit(revision);
  await nextTurn();
  return (cpuUs() - before) / edits;
}

const reviseList = (revision) => (document) =>
  void (document.rows[revision % document.rows.length].revision = revision);
const editingAgent = (editor) => (edits) => mount({ agent: (turn) => timeEdits(edits, editor(turn)) });

const WAYS = {
  set: {
    label: "`state.set`",
    documentOf: listOf,
    expect: (document, revision) => (document.revision = revision),
    serve: editingAgent((turn) => (revision) => turn.state.set("revision", revision)),
  },
  update: {
    label: "`state.update` of one row",
    documentOf: listOf,
    expect: (document, revision) => reviseList(revision)(document),
    serve: editingAgent((turn) => (revision) => turn.state.update(reviseList(revision))),
  },
  scene: {
    label: "`scene.patched` of 1 KB",
    documentOf: scenesOf,
    expect: (document, revision) => (document.scene0[0].revision = revision),
    serve(edits) {
      const bus = createBus().on("io.input", async ({ emit }) => {
        const content = rowsOf(ROWS_PER_KB);
        const result = await timeEdits(edits, (revision) => {
          content[0].revision = revision;
          emit("scene.patched", { sceneId: "scene0", content });
        });
        emit("agent.turn.end", { result });
      });
      return mount({ bus, emitState: true });
    },
  },
};

/** Resolves to the mean cost of an edit, having checked that the deltas lead to the right document. */
function sampleEdits({ documentOf, expect }, kilobytes, edits) {
  const expected = documentOf(kilobytes);
  for (let revision = 1; revision <= edits + 1; revision++) expect(expected, revision);
  return async ({ client }, budgetMs) => {
    const deadline = performance.now() + budgetMs;
    const costs = [];
    do {
      let state = documentOf(kilobytes);
      const events = await client.run({ state });
      for (const { type, snapshot, delta } of events) {
        if (type === "STATE_SNAPSHOT") state = snapshot;
        if (type === "STATE_DELTA") jsonPatch.applyPatch(state, delta);
      }
      assert.deepEqual(state, expected);
      costs.push(events.at(-1).result);
    } while (performance.now() < deadline);
    return costs.reduce((sum, cost) => sum + cost) / costs.length;
  };
}

const EDITS = 500;

const editSize = {
  name: "state",
  sizes: [100, 1000],
  counts: "KB of state",
  features: [
    {
      name: "clone",
      label: "One edit by clone-and-compare (the baseline), µs",
      serve(kilobytes) {
        let document = listOf(kilobytes);
        let revision = 0;
        function edit() {
          const next = jsonPatch.deepClone(document);
          reviseList(++revision)(next);
          assert.equal(jsonPatch.compare(document, next).length, 1);
          document = next;
        }
        return { timeEdits: () => timeEdits(20, edit) };
      },
      sample: () => (subject) => subject.call("timeEdits"),
    },
    ...Object.entries(WAYS).map(([name, way]) => ({
      name,
      label: `One ${way.label}, µs`,
      serve: () => way.serve(EDITS),
      sample: (kilobytes) => sampleEdits(way, kilobytes, EDITS),
      targets: [undefined, timesUnder(100, "clone", "clone-and-compare")],
    })),
  ],
};

const editCount = {
  name: "edits",
  sizes: [500, 5000],
  counts: "edits to 10 KB",
  features: Object.entries(WAYS).map(([name, way]) => ({
    name: `many-${name}`,
    label: `Many ${way.label}, µs`,
    serve: way.serve,
    sample(edits) {
      const sample = sampleEdits(way, 10, edits);
      return async (subject, budgetMs) => edits * (await sample(subject, budgetMs));
    },
  })),
};

export const groups = [editSize, editCount];
