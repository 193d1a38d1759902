import { cpus, loadavg, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { CONTENDERS, installPeers } from "./contenders/index.js";
import { FEATURES, GROUPS, measureGroup } from "./features/index.js";
import { figure, growth, printTable, withoutUnit } from "./harness/report.js";
import { WORKLOADS } from "./workloads.js";

const namesOf = (list) => list.map(({ name }) => name).join(", ");

const USAGE = `Usage: npm run bench -- [options]

  -w, --workload A,B   "peers", or any of: ${namesOf(WORKLOADS)}
                       "features", or any of these groups or their members:
${GROUPS.map(({ name, features }) => `${" ".repeat(25)}${name}: ${namesOf(features)}`).join("\n")}
  -c, --contender A,B  "ours", or any of: ${namesOf(CONTENDERS)}
  -r, --rounds N       Rounds to take the median of
      --scale N        Multiply the features' sizes
      --profile        Save and summarise a CPU profile of each process, after its warm-up

Tables go to standard output, and each round's figures to standard error.`;

const { values: flags } = parseArgs({
  options: {
    workload: { type: "string", short: "w" },
    contender: { type: "string", short: "c" },
    rounds: { type: "string", short: "r" },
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
for (const flag of ["rounds", "scale"]) {
  if (!/^[1-9]\d*$/.test(flags[flag] ?? "1")) quit(`--${flag} must be a positive whole number`);
}
const chosen = select(flags.workload, [...WORKLOADS, ...FEATURES], {
  peers: WORKLOADS,
  features: FEATURES,
  ...Object.fromEntries(GROUPS.map(({ name, features }) => [name, features])),
});
const workloads = WORKLOADS.filter((workload) => chosen.includes(workload));
const contenders = select(flags.contender, CONTENDERS, { ours: CONTENDERS.filter(({ through }) => through) });
const versions = workloads.length > 0 ? installPeers(contenders) : [];

const machine = `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${[machine, `Node ${process.versions.node}`, ...versions].join("; ")}.`);
console.log(`Load average at the start: ${loadavg()[0].toFixed(1)}.`);

const settingsFor = ({ rounds, warmUpMs, roundMs }) => ({
  rounds: Number(flags.rounds ?? rounds),
  warmUpMs,
  roundMs,
  profile: flags.profile,
});

async function runWorkloads() {
  const ours = contenders.filter(({ through }) => through);
  const figures = [];
  const verdicts = [];
  for (const { name, label, measure, only, rounds = 5, warmUpMs = 1500, roundMs = 300, targets = [] } of workloads) {
    const entrants = contenders.filter((contender) => only?.includes(contender.name) ?? true);
    const row = await measure(name, entrants, settingsFor({ rounds, warmUpMs, roundMs }));
    figures.push([label, ...contenders.map(({ name }) => figure(row[name]))]);
    for (const target of targets) {
      const cells = ours.map(({ name }) => (name in row ? target.judge(row[name], row) : ""));
      if (cells.some(Boolean)) verdicts.push([withoutUnit(label), target.label, ...cells]);
    }
  }
  printTable("Beside the peers", ["Workload", ...contenders.map(({ label }) => label)], figures);
  printTable("Targets", ["Workload", "Target", ...ours.map(({ label }) => label)], verdicts);
}

async function runFeatures() {
  const figures = [];
  const verdicts = [];
  for (const group of GROUPS) {
    const features = group.features.filter((feature) => chosen.includes(feature));
    if (features.length === 0) continue;
    const sizes = group.sizes.map((size) => size * flags.scale);
    const settings = settingsFor({ rounds: 3, warmUpMs: 600, roundMs: 200, ...group.settings });
    const rows = await measureGroup(group, features, sizes, settings);
    for (const { name, label, counts = group.counts, targets = [] } of features) {
      const [usual, large] = rows.map((row) => row[name]);
      figures.push([label, `${figure(sizes[0])} ${counts}`, figure(usual), figure(large), growth(usual, large)]);
      targets.forEach((target, index) => {
        const cell = target?.judge(rows[index][name], rows[index]);
        if (cell) verdicts.push([withoutUnit(label), `${figure(sizes[index])} ${counts}`, target.label, cell]);
      });
    }
  }
  printTable("Features", ["Feature", "Usual size", "Usual", "Ten times", "Growth"], figures);
  printTable("Feature targets", ["Feature", "Size", "Target", "Result"], verdicts);
}

await runWorkloads();
await runFeatures();
