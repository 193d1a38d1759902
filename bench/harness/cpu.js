import { readdirSync, readFileSync } from "node:fs";

const US_PER_TICK = 10_000;

/** The CPU that this process has used, user and system, on all of its threads. */
export function cpuUs() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

function readProc(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    // The process has ended since it was listed.
    return "";
  }
}

const statOf = (pid) => readProc(pid, "stat").split(") ").at(-1).split(" ").map(Number);

/** The CPU of a process and of its children, living or ended. Linux only. */
export function familyCpuUs(parent) {
  const pids = readdirSync("/proc").filter((pid) => Number(pid) === parent || (+pid && statOf(pid)[1] === parent));
  const [endedUser, endedSystem] = statOf(parent).slice(13);
  const livingNs = pids.reduce((sum, pid) => sum + Number(readProc(pid, "schedstat").split(" ")[0]), 0);
  return livingNs / 1000 + (endedUser + endedSystem) * US_PER_TICK;
}
