/** The CPU that this process has used, user and system, on all of its threads. */
export function cpuUs() {
  const { user, system } = process.cpuUsage();
  return user + system;
}
