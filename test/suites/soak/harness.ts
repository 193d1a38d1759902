import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { textsIn } from "../../../bench/harness/connections.js";
import { startSubject } from "../../../bench/harness/subject.js";

export const FULL = process.argv.includes("--full");
export const MIB = 2 ** 20;

const started = [];

export async function stopHosts() {
  await Promise.all(started.splice(0).map((host) => host.stop()));
}

/** Starts host.js with a heap of 1 GB. An unhandled rejection ends it, and so fails the test. */
export async function startHost(params = {}) {
  const host = await startSubject({ module: new URL("host.js", import.meta.url).href, params, heapMb: 1024 });
  started.push(host);
  return host;
}

export const as = (user, path = "") => ({ path, headers: { "x-user": `${user}` } });
export const saying = (content) => Buffer.from(JSON.stringify([{ id: "said", role: "user", content }]));
export const acting = (act, tool?) => ({ forwardedProps: { act, tool } });
export const note = (text) => console.log(`      ${text}`);
export const megabytes = (bytes) => (bytes / 1e6).toFixed(1);

/** Resolves to the host's status once none of its agents is at work. */
export async function settled(host) {
  for (;;) {
    const status = await host.call("status");
    if (status.working === 0) return status;
    await sleep(50);
  }
}

/** The heap, and the buffers that hold long histories outside it. */
export async function memoryOf(host) {
  // Asking for the status drops the host's own record of spent timers.
  await host.call("status");
  const { heapUsed, arrayBuffers } = await host.call("memory");
  return heapUsed + arrayBuffers;
}

/** Checks that a user is served, and that nothing unplanned has been logged as an error. */
export async function assertServes(host, user = "bystander") {
  assert.deepEqual(textsIn(await host.client.run({ history: saying("still here") }, as(user))), ["still here"]);
  assert.deepEqual((await host.call("status")).complaints, []);
}

/** Closes the middleware, and checks that it leaves nothing behind and that the process then ends by itself. */
export async function assertClosesCleanly(host, beforeHangingUp = async () => {}) {
  await host.call("close");
  await beforeHangingUp();
  const { listeners, timers, complaints } = await settled(host);
  assert.deepEqual({ listeners, timers, complaints }, { listeners: 0, timers: [], complaints: [] });
  host.client.close();
  await host.call("leave");
  assert.equal(await host.exited, 0);
}
