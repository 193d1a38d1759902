import { mkdir, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

const FOLDER = new URL("../profiles/", import.meta.url);
const ROOT = new URL("../../", import.meta.url).href;
const SHOWN = 30;

/** Saves a CPU profile for Chrome's DevTools, and lists the functions with the most samples of their own. */
export async function saveProfile(name, profile) {
  const file = new URL(`${name.replaceAll(/\W+/g, "-")}.cpuprofile`, FOLDER);
  await mkdir(FOLDER, { recursive: true });
  await writeFile(file, JSON.stringify(profile));

  const hits = new Map();
  let total = 0;
  for (const { callFrame, hitCount = 0 } of profile.nodes) {
    const { functionName, url, lineNumber } = callFrame;
    if (functionName === "(idle)") continue;
    const place = `${functionName || "(anonymous)"} ${url && `${url.replace(ROOT, "")}:${lineNumber + 1}`}`;
    hits.set(place, (hits.get(place) ?? 0) + hitCount);
    total += hitCount;
  }
  console.error(`\n${fileURLToPath(file)}`);
  for (const [place, count] of [...hits].sort((a, b) => b[1] - a[1]).slice(0, SHOWN)) {
    console.error(`${((100 * count) / total).toFixed(1).padStart(6)}%  ${place}`);
  }
}
