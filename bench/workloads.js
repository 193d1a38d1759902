// The workloads on which every contender is measured.
import assert from "node:assert/strict";
import { expectedTexts, nowUs } from "./contenders/model.js";
import {
  bodyOf,
  eventsIn,
  finished,
  historyOf,
  inParallel,
  readAll,
  readUntil,
  textsIn,
} from "./harness/connections.js";
import { timesUnder, within } from "./harness/report.js";
import { compare, compareFresh, cpuPerUnit, interleave, median, quantile } from "./harness/rounds.js";

const IDLE_STREAMS = 2000;
const FIRST_TOKEN = "TEXT_MESSAGE_CONTENT";

const measuredBy = (method) => (job, sample) => (title, contenders, settings) =>
  method(
    title,
    contenders.map(({ name, module, params }) => ({ name, spec: { module, params: { ...job, ...params } }, sample })),
    settings,
  );

const warmed = measuredBy(compare);
const fresh = measuredBy(compareFresh);

/**
 * Server CPU over `runs` runs, `width` at once, each on a fresh thread or in turn on so many `threads`. They are checked
 * afterwards, so that the reader keeps up.
 */
function cpu(job, { runs, width, unitsPerRun = 1, threads }) {
  const history = job.history && historyOf(job.history);
  const expected = expectedTexts(job);
  let sent = 0;
  const next = () => bodyOf(threads ? { history, threadId: `thread-${sent++ % threads}` } : { history });
  const work = async ({ client }) => {
    const streams = await inParallel(runs, width, () => client.post(next()));
    for (const text of streams) assert.deepEqual(textsIn(finished(text)), expected);
    return runs * unitsPerRun;
  };
  return warmed(job, cpuPerUnit(work));
}

const burst = (job) => cpu({ tokens: 10_000, ...job }, { runs: 4, width: 4, unitsPerRun: 10_000 });
const history = (threads) => cpu({ tokens: 20, history: 500 }, { runs: 16, width: 4, unitsPerRun: 1000, threads });

/** Reads a stream of stamped tokens, and resolves to the pieces that came and their times. */
async function receive(client) {
  const pieces = [];
  const response = await client.open();
  response.on("data", (text) => pieces.push({ text, atUs: nowUs() }));
  finished(await readAll(response));
  return pieces;
}

/** How many milliseconds each token took from the model to the reader. */
function delaysIn(pieces) {
  let rest = "";
  return pieces.flatMap(({ text, atUs }) => {
    const frames = (rest + text).split("\n\n");
    rest = frames.pop();
    const stamps =
      textsIn(eventsIn(frames.join("\n")))
        .join("")
        .match(/\d+/g) ?? [];
    return stamps.map((madeUs) => (atUs - madeUs) / 1000);
  });
}

function paced(streams, targets) {
  const job = { tokens: 100, paceMs: 20, stamped: true };
  async function sample({ client, call }) {
    const before = await call("cpuUs");
    const received = await inParallel(streams, streams, () => receive(client));
    const spentUs = (await call("cpuUs")) - before;
    const delays = received.flatMap(delaysIn);
    assert.equal(delays.length, streams * job.tokens);
    return { cpu: spentUs / delays.length, delay: median(delays), tail: quantile(delays, 0.99) };
  }
  const label = `Paced, ${streams} at once`;
  return {
    name: `paced-${streams}`,
    // The floors' bytes are built ahead of time, so they cannot be stamped.
    only: ["model", "recipe", "tanstack", "copilotkit", "function", "generator", "bus", "baseline"],
    // A round is one wave of streams, which takes two seconds whatever it costs.
    rounds: 7,
    measure: warmed(job, sample),
    parts: {
      cpu: { label: `${label}, µs a token`, targets },
      // The model alone holds every token until the end, so its delay says nothing.
      delay: { label: `${label}, median ms of delay`, hides: "model" },
      tail: { label: `${label}, 99th percentile ms of delay`, hides: "model" },
    },
  };
}

/** Server CPU for each of the first runs that a process serves. */
function coldRuns(job, runs) {
  async function work({ client }) {
    const streams = await inParallel(runs, 16, () => client.run());
    for (const events of streams) assert.deepEqual(textsIn(events), expectedTexts(job));
    return runs;
  }
  return fresh(job, (subject) => cpuPerUnit(work)(subject, 0));
}

function firstToken(job) {
  return warmed(job, async ({ client }, budgetMs) => {
    // A run at a time is too few to warm a server up.
    await inParallel(budgetMs, 50, () => client.run());
    const waits = await inParallel(40, 1, async () => {
      const body = bodyOf();
      const sentAt = performance.now();
      const response = await client.open(body);
      const whole = readAll(response);
      await readUntil(response, FIRST_TOKEN);
      const waitMs = performance.now() - sentAt;
      assert.deepEqual(textsIn(finished(await whole)), expectedTexts(job));
      return waitMs * 1000;
    });
    return median(waits);
  });
}

async function idleHeap({ client, call }) {
  const open = (count) => inParallel(count, 50, async () => readUntil(await client.open(), FIRST_TOKEN));
  await open(200);
  const before = await call("memory");
  await open(IDLE_STREAMS);
  return ((await call("memory")).heapUsed - before.heapUsed) / IDLE_STREAMS / 1000;
}

const underRecipe = (times) => timesUnder(times, "recipe", "the recipe");
const underTanStack = (times) => timesUnder(times, "tanstack", "TanStack");
const underCopilotKit = (times) => timesUnder(times, "copilotkit", "CopilotKit");
const PACKAGES = ["recipe", "tanstack", "copilotkit", "function"];

/** Long enough for kept threads to pile up, and for each round to include the full collections that they make dearer. */
const STEADY = { rounds: 7, warmUpMs: 3000, roundMs: 1500 };

/**
 * `only` limits a workload to some contenders, and `rounds` replaces the default number of them. One whose sample has
 * several figures has `parts`, each with its `label` and `targets`. A row with no target is there to compare with `--baseline`.
 */
export const WORKLOADS = [
  { name: "burst", label: "Burst, µs a token", measure: burst({ batch: 10_000 }), targets: [underRecipe(8)] },
  { name: "awaited", label: "Burst, each token awaited, µs a token", measure: burst(), targets: [underRecipe(8)] },
  { name: "unmerged", label: "Burst, merging defeated, µs a token", measure: burst({ batch: 10_000, lanes: 2 }) },
  paced(1),
  paced(50),
  paced(500, [underRecipe(2), underTanStack(3)]),
  {
    name: "short",
    label: "Short run, µs",
    ...STEADY,
    measure: cpu({ tokens: 20 }, { runs: 400, width: 16 }),
    targets: [within(10, "recipe", "the recipe")],
  },
  { name: "cold", label: "The first 200 short runs of a process, µs each", measure: coldRuns({ tokens: 20 }, 200) },
  {
    name: "history",
    label: "500 KB history, ms a run",
    ...STEADY,
    measure: history(),
  },
  { name: "history-again", label: "500 KB history on a known thread, ms a run", ...STEADY, measure: history(200) },
  { name: "first-token", label: "Time to first token, µs", rounds: 3, measure: firstToken({ tokens: 2, paceMs: 5 }) },
  {
    name: "idle",
    label: "Idle stream, KB of heap",
    rounds: 1,
    measure: fresh({ tokens: 1, hold: true }, idleHeap),
  },
  {
    name: "import",
    label: "Cold import with Express, ms",
    only: PACKAGES,
    measure: fresh({ tokens: 1 }, ({ importMs }) => importMs),
    targets: [underCopilotKit(3)],
  },
  {
    name: "start-up",
    label: "Cold import and set-up, ms",
    only: PACKAGES,
    measure: fresh({ tokens: 1 }, ({ readyMs }) => readyMs),
  },
  {
    name: "installed",
    label: "Installed with Express, MB",
    only: PACKAGES,
    measure: (title, contenders) => interleave(title, contenders, 1, ({ bytes }) => bytes() / 1e6),
    targets: [underCopilotKit(8)],
  },
];
