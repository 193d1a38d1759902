import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { installedBytes, publishedBytes } from "../harness/installed.js";

const ROOT = fileURLToPath(new URL("../../", import.meta.url));
const PEERS = fileURLToPath(new URL("../peers/", import.meta.url));
const at = (path) => new URL(path, import.meta.url).href;

const peer = (name, label, library) => ({
  name,
  label,
  library,
  module: at(`../peers/${name}.js`),
  bytes: () => installedBytes([library, "express"], PEERS),
});

const ours = (name, module = "ours.js", params = { through: name }) => ({
  name,
  label: `Ours: ${name}`,
  module: at(module),
  params,
  isOurs: true,
});

export const CONTENDERS = [
  { name: "floor", label: "Floor", module: at("floor.js") },
  { name: "express-floor", label: "Floor in Express", module: at("express-floor.js") },
  { name: "model", label: "The model alone", module: at("model-alone.js"), onlyWhereNamed: true },
  {
    name: "recipe",
    label: "Recipe",
    module: at("recipe.js"),
    bytes: () => installedBytes(["express", "@ag-ui/core", "@ag-ui/encoder", "zod"], ROOT),
  },
  peer("tanstack", "TanStack", "@tanstack/ai"),
  peer("copilotkit", "CopilotKit", "@copilotkit/runtime"),
  { ...ours("function"), bytes: () => publishedBytes(ROOT) },
  ours("generator"),
  ours("bus"),
];

/** Our function as another checkout has it, to see what a change costs. */
export const baselineIn = (checkout) => ({
  name: "baseline",
  label: "Baseline",
  module: at("baseline.js"),
  params: { checkout },
});

const langGraph = peer("langgraph", "LangGraph", "@langchain/langgraph");

export const DURABLE_CONTENDERS = [
  peer("dbos", "DBOS", "@dbos-inc/dbos-sdk"),
  langGraph,
  { ...langGraph, name: "langgraph-deltas", label: "LangGraph with deltas", params: { deltas: true } },
  ours("durable", "durable.js", {}),
  ours("idempotent", "durable.js", { idempotent: true }),
];

const manifestOf = (folder) => JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));

/** Installs the peers, unless they are there at their pinned versions, and returns their names and versions. */
export function installPeers(contenders) {
  const { dependencies } = manifestOf(PEERS);
  const libraries = [...new Set(contenders.flatMap(({ library }) => library ?? []))];
  const isInstalled = (library) =>
    existsSync(`${PEERS}node_modules/${library}`) &&
    manifestOf(`${PEERS}node_modules/${library}`).version === dependencies[library];
  if (!libraries.every(isInstalled)) {
    execFileSync("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: PEERS, stdio: ["ignore", 2, 2] });
  }
  return libraries.map((library) => `\`${library}\` ${dependencies[library]}`);
}
