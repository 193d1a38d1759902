import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";

const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function bytesIn(path) {
  const stats = statSync(path);
  if (!stats.isDirectory()) return stats.size;
  const entries = readdirSync(path).filter((name) => name !== "node_modules");
  return entries.reduce((sum, name) => sum + bytesIn(join(path, name)), 0);
}

function locate(name, from) {
  const folder = join(from, "node_modules", name);
  return existsSync(folder) ? folder : dirname(from) === from ? undefined : locate(name, dirname(from));
}

/** What npm installs with a package: its dependencies, and the peers that it does not mark optional. */
function needsOf({ dependencies, optionalDependencies, peerDependencies = {}, peerDependenciesMeta = {} }) {
  const peers = Object.keys(peerDependencies).filter((name) => !peerDependenciesMeta[name]?.optional);
  return [...Object.keys({ ...dependencies, ...optionalDependencies }), ...peers];
}

/** The bytes in the files of these packages and all that they need, as resolved from a folder. */
export function installedBytes(names, from) {
  const folders = new Set(names.map((name) => locate(name, from)));
  for (const folder of folders) {
    // An optional dependency for another platform is not there.
    for (const name of needsOf(manifestOf(folder))) folders.add(locate(name, folder) ?? folder);
  }
  return [...folders].reduce((sum, folder) => sum + bytesIn(folder), 0);
}

/** The same for the package in `root`, of which only what it publishes counts. */
export function publishedBytes(root) {
  const manifest = manifestOf(root);
  const files = [...manifest.files, "package.json", "README.md", "LICENSE"].map((name) => join(root, name));
  return files.filter(existsSync).reduce((sum, path) => sum + bytesIn(path), installedBytes(needsOf(manifest), root));
}
