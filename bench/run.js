import { cpus, loadavg, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { CONTENDERS, installPeers } from "./contenders/index.js";
import { figure, printTable } from "./harness/report.js";
import { WORKLOADS } from "./workloads.js";

const namesOf = (list) => list.map(({ name }) => name).join(", ");

const USAGE = `Usage: npm run bench -- [options]

  -w, --workload A,B   "peers", or any of: ${namesOf(WORKLOADS)}
  -c, --contender A,B  "ours", or any of: ${namesOf(CONTENDERS)}
  -r, --rounds N       Rounds to take the median of
      --profile        Save and summarise a CPU profile of each process, after its warm-up

Tables go to standard output, and each round's figures to standard error.`;

const { values: flags } = parseArgs({
  options: {
    workload: { type: "string", short: "w" },
    contender: { type: "string", short: "c" },
    rounds: { type: "string", short: "r" },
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
const workloads = select(flags.workload, WORKLOADS, { peers: WORKLOADS });
const contenders = select(flags.contender, CONTENDERS, { ours: CONTENDERS.filter(({ through }) => through) });
const ours = contenders.filter(({ through }) => through);
const versions = workloads.length > 0 ? installPeers(contenders) : [];

const machine = `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${[machine, `Node ${process.versions.node}`, ...versions].join("; ")}.`);
console.log(`Load average at the start: ${loadavg()[0].toFixed(1)}.`);

const figures = [];
const verdicts = [];
for (const { name, label, measure, only, rounds = 5, targets = [] } of workloads) {
  const entrants = contenders.filter((contender) => only?.includes(contender.name) ?? true);
  const settings = { rounds: Number(flags.rounds ?? rounds), warmUpMs: 1500, roundMs: 300, profile: flags.profile };
  const row = await measure(name, entrants, settings);
  figures.push([label, ...contenders.map(({ name }) => figure(row[name]))]);
  for (const target of targets) {
    const cells = ours.map(({ name }) => (name in row ? target.judge(row[name], row) : ""));
    if (cells.some(Boolean)) verdicts.push([label.replace(/, [^,]*$/, ""), target.label, ...cells]);
  }
}
printTable("Beside the peers", ["Workload", ...contenders.map(({ label }) => label)], figures);
printTable("Targets", ["Workload", "Target", ...ours.map(({ label }) => label)], verdicts);
