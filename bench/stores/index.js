// Times each operation on each store: through each interface, warm and cold, at a usual size and at ten times that.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { costInBatches } from "../harness/cost.js";
import { figure, isSuperlinear, printTable } from "../harness/report.js";
import { compare } from "../harness/rounds.js";
import { lap } from "./operations.js";
import { as } from "./threads.js";

const SERVER = new URL("server.js", import.meta.url).href;
const INTERFACES = { http: "HTTP", router: "Router" };

function rowsOf(operation, scale) {
  const sizes = operation.sizes.map((size) => Math.ceil(size * scale));
  return Object.keys(INTERFACES)
    .filter((through) => operation[through])
    .flatMap((through) =>
      (operation.cold ? ["warm", "cold"] : ["warm"]).map((heat) => ({ operation, through, heat, sizes })),
    );
}

const keyOf = ({ operation, through, heat }, size) => `${operation.name} ${through} ${heat} ${size}`;

async function runLaps({ operation, through, heat }, { client, call }, threads) {
  const { name, http, laps = 1, adds = 0, outlasts } = operation;
  const latencies = [];
  for (let left = heat === "cold" ? 1 : laps; left > 0; left--) {
    for (const thread of threads) thread.newName = randomUUID();
    const done = through === "http" ? lap(threads, (thread) => http(client, thread)) : call("lap", { name, threads });
    latencies.push(...(await done));
    if (outlasts)
      await call(
        "whenEnded",
        threads.map(({ id }) => id),
      );
    for (const thread of threads) thread.length += adds;
  }
  return latencies;
}

/** Reads every thread back, and so leaves it warm. */
const readBack = (client, threads, check, query = "") =>
  lap(threads, async (thread) => check(await client.get(`/threads/${thread.id}${query}`, as(thread.tenant)), thread));

async function sampleRow(row, size, database, subject) {
  const { given, cold, limits, after, checksLength = true, takesSteps } = row.operation;
  const { client, call } = subject;
  const isCold = row.heat === "cold";
  if (limits) await call("open", { name: row.operation.name, limits });
  const threads = await (isCold && cold !== true ? cold : given)(subject, size);
  async function prepare() {
    if (isCold) await call("close").then(() => call("open"));
    else if (threads.isKept) await readBack(client, threads, ({ messages }) => assert.ok(messages), "?limit=1");
    await call("forgetEndings");
    return true;
  }
  const stepsBefore = await call("stepsRun");
  const { cpu, latency } = await costInBatches(database, { prepare, batch: () => runLaps(row, subject, threads) })(
    subject,
    0,
  );

  assert.equal((await call("stepsRun")) - stepsBefore, takesSteps ? size * threads.length : 0);
  await readBack(
    client,
    threads,
    (details, thread) => {
      if (checksLength) assert.equal(details.branches.find(({ current }) => current).length, thread.length);
      after?.(details, thread);
    },
    "?limit=1",
  );
  if (!threads.isKept) await call("deleteThreads", threads[0].tenant);
  if (limits) await call("close");
  return { cpu, latency };
}

/** One pass over every row. With no store, a thread is warm or it is gone. */
const sampleStore = (rows, store, database) => async (subject, budgetMs) => {
  const figures = {};
  // There is no budget only for the warm-up that `--quick` leaves out.
  if (budgetMs === 0) return figures;
  // The first work of a process that has sat through the others' rounds costs several times as much, so it does not count.
  await sampleRow(rows[0], rows[0].sizes[1], database, subject);
  for (const row of rows.filter(({ heat }) => store.open || heat === "warm")) {
    for (const size of row.sizes) {
      figures[keyOf(row, size)] = await sampleRow(row, size, database, subject).catch((cause) => {
        throw new Error(`${keyOf(row, size)} failed on ${store.name}`, { cause });
      });
    }
  }
  return figures;
};

function print(title, part, rows, stores, measured) {
  const cell = (row, { name }) => {
    const [usual, large] = row.sizes.map((size) => measured[name][keyOf(row, size)]?.[part]);
    const text = usual === undefined ? "" : `${figure(usual)}; ${figure(large)}`;
    return isSuperlinear(usual, large, row.sizes[1] / row.sizes[0]) ? `**${text}**` : text;
  };
  const line = (row) => [
    row.operation.label,
    `${INTERFACES[row.through]}${row.operation.cold ? `, ${row.heat}` : ""}`,
    `${row.sizes.map(figure).join("; ")} ${row.operation.counts}`,
    ...stores.map((store) => cell(row, store)),
  ];
  printTable(title, ["Operation", "Through", "Sizes", ...stores.map(({ label }) => label)], rows.map(line));
}

export async function runStores(operations, stores, { scale, ...settings }) {
  if (operations.length === 0 || stores.length === 0) return;
  const rows = operations.flatMap((operation) => rowsOf(operation, scale));
  const databases = [];
  try {
    for (const store of stores) databases.push(await store.start());
    const trials = stores.map((store, index) => ({
      name: store.name,
      spec: { module: SERVER, params: { name: store.name, facts: databases[index].facts } },
      sample: sampleStore(rows, store, databases[index]),
    }));
    const measured = await compare("stores", trials, settings);
    print("On each store: ms of CPU, the database's included", "cpu", rows, stores, measured);
    print("On each store: ms of latency, with up to 8 at once", "latency", rows, stores, measured);
    console.log("\nA pair in bold grows faster than its input.");
  } finally {
    for (const database of databases) await database.stop?.();
  }
}
