import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

export async function newFolder() {
  const folder = await mkdtemp(join(tmpdir(), "agui-bench-"));
  return { folder, remove: () => rm(folder, { recursive: true }) };
}
