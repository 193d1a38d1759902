import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { setImmediate as nextTick } from "node:timers/promises";
import { createBus } from "../../lib/index.js";
import { converse, echo, record } from "../support/core.js";
import { recordingLogger, textOf } from "../support/server.js";

const throws = () => assert.fail("thrown");
const rejects = async () => assert.fail("rejected");

describe("createBus", () => {
  it("returns an EventEmitter, for any name", async () => {
    const bus = createBus();
    const heard = once(bus, "mine");
    assert.ok(bus instanceof EventEmitter);
    assert.deepEqual([bus.emit("mine", 1, 2), bus.emit("mine", 3), await heard], [true, false, [1, 2]]);
  });

  it("logs a listener that throws or rejects, and still calls the others", async () => {
    const { logs, logger } = recordingLogger();
    const bus = createBus({ logger }).on("mine", throws).on("mine", rejects);
    const heard = record(bus, "mine");
    bus.emit("mine", {});
    await nextTick();
    assert.deepEqual(
      [heard.length, logs.map(({ err, event }) => `${event} ${err.message}`)],
      [1, ["mine thrown", "mine rejected"]],
    );
  });

  it("counts a listener's throw as a veto on the host's own gate", () => {
    let vetoed = false;
    createBus({ logger: recordingLogger().logger })
      .on("before:mine", throws)
      .emit("before:mine", { veto: () => (vetoed = true) });
    assert.ok(vetoed);
  });

  it("checks its options", () =>
    assert.throws(() => createBus({ loger: console }), /createBus: options\.loger is not a known key/));
});

describe("an observer that throws or rejects", () => {
  const OBSERVED = [
    "agui.run.start",
    "io.input",
    "agent.turn.start",
    "llm.stream.chunk",
    "agent.turn.end",
    "agui.run.end",
  ];
  const observed = (bus) => OBSERVED.reduce((bus, name) => bus.on(name, throws).on(name, rejects), bus);

  for (const [kind, create] of [
    ["createBus()", createBus],
    ["a plain EventEmitter", () => new EventEmitter()],
  ]) {
    it(`does not break the adapter's turn on ${kind}`, async () => {
      const { events, last, logs } = await converse({ bus: observed(create()), agent: echo });
      assert.deepEqual([textOf(events), last.type, logs.length], ["You said: hi", "RUN_FINISHED", 2 * OBSERVED.length]);
    });

    it(`does not break a listener's turn on ${kind}`, async () => {
      const bus = observed(create()).on("io.input", async ({ emit }) => {
        await nextTick();
        emit("llm.stream.chunk", { content: "a" });
        emit("agent.turn.end");
      });
      const { events, last } = await converse({ bus });
      assert.deepEqual([textOf(events), last.type], ["a", "RUN_FINISHED"]);
    });
  }
});
