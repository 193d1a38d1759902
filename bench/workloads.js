// The workloads on which every contender is measured.
import assert from "node:assert/strict";
import { expectedTexts } from "./contenders/model.js";
import { bodyOf, finished, historyOf, inParallel, readAll, readUntil, textsIn } from "./harness/connections.js";
import { atMost, timesUnder, within } from "./harness/report.js";
import { compare, compareFresh, cpuPerUnit, interleave, median } from "./harness/rounds.js";

const IDLE_STREAMS = 2000;
const FIRST_TOKEN = "TEXT_MESSAGE_CONTENT";

const measuredBy = (method) => (job, sample) => (title, contenders, settings) =>
  method(
    title,
    contenders.map(({ name, module, through }) => ({ name, spec: { module, params: { ...job, through } }, sample })),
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
const paced = (options) => cpu({ tokens: 100, paceMs: 20, options }, { runs: 500, width: 500, unitsPerRun: 100 });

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

/** A round is one wave of streams, which takes two seconds whatever it costs. */
const PACED = { rounds: 11, warmUpMs: 3000, roundMs: 1 };

/** `only` limits a workload to some contenders, and `rounds` replaces the default number of them. */
export const WORKLOADS = [
  { name: "burst", label: "Burst, µs a token", measure: burst({ batch: 10_000 }), targets: [underRecipe(8)] },
  { name: "awaited", label: "Burst, each token awaited, µs a token", measure: burst(), targets: [underRecipe(8)] },
  { name: "unmerged", label: "Burst, merging defeated, µs a token", measure: burst({ batch: 10_000, lanes: 2 }) },
  {
    name: "paced",
    label: "Paced, µs a token",
    ...PACED,
    measure: paced(),
    targets: [underTanStack(2), underRecipe(1.3)],
  },
  {
    name: "flush",
    label: "Paced, `flushIntervalMs: 50`, µs a token",
    only: ["recipe", "function"],
    ...PACED,
    measure: paced({ flushIntervalMs: 50 }),
    targets: [underRecipe(2)],
  },
  {
    name: "short",
    label: "Short run, µs",
    ...STEADY,
    measure: cpu({ tokens: 20 }, { runs: 400, width: 16 }),
    targets: [underTanStack(3), underRecipe(1)],
  },
  {
    name: "history",
    label: "500 KB history, ms a run",
    ...STEADY,
    measure: history(),
    targets: [within(20, "recipe", "the recipe")],
  },
  { name: "history-again", label: "500 KB history on a known thread, ms a run", ...STEADY, measure: history(200) },
  { name: "first-token", label: "Time to first token, µs", rounds: 3, measure: firstToken({ tokens: 2, paceMs: 5 }) },
  {
    name: "idle",
    label: "Idle stream, KB of heap",
    rounds: 1,
    measure: fresh({ tokens: 1, hold: true }, idleHeap),
    targets: [atMost(18, "KB")],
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
