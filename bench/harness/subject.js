import { fork } from "node:child_process";
import { once } from "node:events";
import { Connections } from "./connections.js";

const ENV = { ...process.env, NODE_ENV: "production", COPILOTKIT_TELEMETRY_DISABLED: "true", DO_NOT_TRACK: "1" };

/**
 * Starts a child process that runs the module's `create(params)`. The subject has `call(method)`, one at a time, for the
 * methods of child.js and those that `create` returns, and `client` for its server.
 */
export async function startSubject(spec) {
  const { module, params, heapMb = 4096 } = spec;
  const child = fork(new URL("child.js", import.meta.url), [JSON.stringify({ module, params })], {
    env: ENV,
    // V8 would shrink a process that waits for the others' rounds, and so undo its warm-up.
    execArgv: ["--no-memory-reducer", "--expose-gc", `--max-old-space-size=${heapMb}`],
    // Standard output is for the tables.
    stdio: ["ignore", 2, 2, "ipc"],
  });
  const exited = once(child, "exit").then(([code, signal]) => signal ?? code);
  const died = exited.then((status) => Promise.reject(new Error(`${module} ended with ${status}`)));
  const reply = async () => (await Promise.race([once(child, "message"), died]))[0].value;
  const facts = await reply();
  const client = facts.url && new Connections(facts.url);
  return {
    ...facts,
    spec,
    client,
    exited,
    call: (method, argument) => (child.connected && child.send({ method, argument }), reply()),
    async stop() {
      child.kill("SIGKILL");
      await exited;
      client?.close();
    },
  };
}

/** Several of a subject as one. Each request goes to any of them, as from a load balancer, and their figures are added up. A profile is the first one's. */
export async function startReplicas(spec, count) {
  const all = await Promise.all(Array.from({ length: count }, () => startSubject(spec)));
  const onAll = (use) => Promise.all(all.map(use));
  return {
    client: { run: (...args) => all[Math.floor(Math.random() * count)].client.run(...args) },
    async call(method) {
      const values = await onAll(({ call }) => call(method));
      return typeof values[0] === "number" ? values.reduce((sum, value) => sum + value) : values[0];
    },
    stop: () => onAll(({ stop }) => stop()),
  };
}

export async function withSubject(spec, use) {
  const subject = await startSubject(spec);
  try {
    return await use(subject);
  } finally {
    await subject.stop();
  }
}
