import { cpus, loadavg, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { baselineIn, CONTENDERS, DURABLE_CONTENDERS, installPeers } from "./contenders/index.js";
import { DURABLE_WORKLOADS } from "./durable-workloads.js";
import { FEATURES, GROUPS, measureGroup } from "./features/index.js";
import { removePostgres } from "./harness/postgres.js";
import { figure, growth, printTable, withoutUnit } from "./harness/report.js";
import { STORES } from "./stores/backends.js";
import { runStores } from "./stores/index.js";
import { OPERATIONS } from "./stores/operations.js";
import { WORKLOADS } from "./workloads.js";

const namesOf = (list) => list.map(({ name }) => name).join(", ");

const EVERYONE = [...CONTENDERS, ...DURABLE_CONTENDERS, ...STORES];

const USAGE = `Usage: npm run bench -- [options]

  -w, --workload A,B   "streaming", or any of: ${namesOf(WORKLOADS)}
                       "durable", or any of: ${namesOf(DURABLE_WORKLOADS)}
                       "stores", or any of: ${namesOf(OPERATIONS)}
                       "features", or any of these groups or their members:
${GROUPS.map(({ name, features }) => `${" ".repeat(25)}${name}: ${namesOf(features)}`).join("\n")}
  -c, --contender A,B  "ours", or any of: ${namesOf(EVERYONE)}
  -r, --rounds N       Rounds to take the median of
      --baseline DIR   Also run the function of another checkout, which must be built
      --quick          One short round with no warm-up: it shows that a row runs, and its figures mean little
      --scale N        Multiply the sizes of features and of work on stores, by a fraction too
      --profile        Save and summarise a CPU profile of each process, after its warm-up

Tables go to standard output, and each round's figures to standard error.`;

const { values: flags } = parseArgs({
  options: {
    workload: { type: "string", short: "w" },
    contender: { type: "string", short: "c" },
    rounds: { type: "string", short: "r" },
    baseline: { type: "string" },
    quick: { type: "boolean" },
    scale: { type: "string", default: "1" },
    profile: { type: "boolean" },
    help: { type: "boolean", short: "h" },
  },
});

function quit(problem) {
  console.error(problem ? `${problem}\n\n${USAGE}` : USAGE);
  process.exit(problem ? 2 : 0);
}

/** The members of `all` that a comma-separated filter names, by themselves or by their group. */
function select(filter, all, groups) {
  if (filter === undefined) return all;
  const chosen = filter
    .split(",")
    .flatMap((name) => groups[name] ?? all.find((item) => item.name === name) ?? quit(`Unknown name: ${name}`));
  return all.filter((item) => chosen.includes(item));
}

if (flags.help) quit();
if (!/^[1-9]\d*$/.test(flags.rounds ?? "1")) quit("--rounds must be a positive whole number");
if (!(flags.scale > 0)) quit("--scale must be a positive number");
const chosen = select(flags.workload, [...WORKLOADS, ...DURABLE_WORKLOADS, ...OPERATIONS, ...FEATURES], {
  streaming: WORKLOADS,
  durable: DURABLE_WORKLOADS,
  stores: OPERATIONS,
  features: FEATURES,
  ...Object.fromEntries(GROUPS.map(({ name, features }) => [name, features])),
});
const entered = select(flags.contender, EVERYONE, { ours: [...EVERYONE.filter(({ isOurs }) => isOurs), ...STORES] });
const contests = [
  ["Streaming", WORKLOADS, CONTENDERS, flags.baseline ? [baselineIn(flags.baseline)] : []],
  ["Durable work", DURABLE_WORKLOADS, DURABLE_CONTENDERS, []],
]
  .map(([title, workloads, contenders, guests]) => ({
    title,
    workloads: workloads.filter((workload) => chosen.includes(workload)),
    contenders: [...contenders.filter((contender) => entered.includes(contender)), ...guests],
  }))
  .filter(({ workloads }) => workloads.length > 0);
const versions = installPeers(contests.flatMap(({ contenders }) => contenders));

const machine = `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${[machine, `Node ${process.versions.node}`, ...versions].join("; ")}.`);
console.log(`Load average at the start: ${loadavg()[0].toFixed(1)}.`);

const settingsFor = ({ rounds, warmUpMs, roundMs }) => ({
  rounds: Number(flags.rounds ?? (flags.quick ? 1 : rounds)),
  warmUpMs: flags.quick ? 0 : warmUpMs,
  roundMs: flags.quick ? 1 : roundMs,
  profile: flags.profile,
});

/** The lines that a workload or a feature has in its table. `pick` takes a line's figures out of what was measured. */
function linesOf({ parts, label, targets }) {
  const picking = (pick) => (row) =>
    Object.fromEntries(Object.entries(row).map(([name, value]) => [name, pick(value)]));
  if (!parts) return [{ label, targets, pick: (row) => row }];
  return Object.entries(parts).map(([part, line]) => ({ ...line, pick: picking((value) => value[part]) }));
}

async function runContest({ title, workloads, contenders }) {
  const ours = contenders.filter(({ isOurs }) => isOurs);
  const figures = [];
  const verdicts = [];
  for (const workload of workloads) {
    const { name, measure, only, rounds = 5, warmUpMs = 1500, roundMs = 300 } = workload;
    const entrants = contenders.filter((contender) => only?.includes(contender.name) ?? !contender.onlyWhereNamed);
    const measured = await measure(name, entrants, settingsFor({ rounds, warmUpMs, roundMs }));
    for (const { label, targets = [], pick, hides } of linesOf(workload)) {
      const row = pick(measured);
      figures.push([label, ...contenders.map(({ name }) => (name === hides ? "" : figure(row[name])))]);
      for (const target of targets) {
        const cells = ours.map(({ name }) => (name in row ? target.judge(row[name], row) : ""));
        if (cells.some(Boolean)) verdicts.push([withoutUnit(label), target.label, ...cells]);
      }
    }
  }
  printTable(title, ["Workload", ...contenders.map(({ label }) => label)], figures);
  printTable(`${title}: targets`, ["Workload", "Target", ...ours.map(({ label }) => label)], verdicts);
}

async function runFeatures() {
  const figures = [];
  const verdicts = [];
  for (const group of GROUPS) {
    const features = group.features.filter((feature) => chosen.includes(feature));
    if (features.length === 0) continue;
    const sizes = group.sizes.map((size) => Math.ceil(size * flags.scale));
    const settings = settingsFor({ rounds: 3, warmUpMs: 600, roundMs: 200, ...group.settings });
    const measured = await measureGroup(group, features, sizes, settings);
    for (const feature of features) {
      const { name, counts = group.counts } = feature;
      for (const { label, targets = [], pick } of linesOf(feature)) {
        const rows = measured.map(pick);
        const [usual, large] = rows.map((row) => row[name]);
        const grown = growth(usual, large, sizes[1] / sizes[0]);
        figures.push([label, `${sizes.map(figure).join(" and ")} ${counts}`, figure(usual), figure(large), grown]);
        targets.forEach((target, index) => {
          const cell = target?.judge(rows[index][name], rows[index], usual);
          if (cell) verdicts.push([withoutUnit(label), `${figure(sizes[index])} ${counts}`, target.label, cell]);
        });
      }
    }
  }
  printTable("Features", ["Feature", "Sizes", "Usual", "Large", "Growth"], figures);
  printTable("Feature targets", ["Feature", "Size", "Target", "Result"], verdicts);
}

try {
  for (const contest of contests) await runContest(contest);
  await runStores(
    OPERATIONS.filter((operation) => chosen.includes(operation)),
    STORES.filter((store) => entered.includes(store)),
    { ...settingsFor({ rounds: 3, warmUpMs: 1, roundMs: 1 }), scale: flags.scale },
  );
  await runFeatures();
} finally {
  await removePostgres();
}
