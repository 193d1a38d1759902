import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { HttpAgent } from "@ag-ui/client";
import { createParser } from "eventsource-parser";
import express from "express";
import { createAguiMiddleware } from "../../lib/index.js";

const open = new Set<() => Promise<void>>();

/** Closes every server that is still open. It runs after each test, so a test need not. */
export async function closeServers() {
  await Promise.all([...open].map((close) => close()));
}

/** Serves any request handler on loopback, until the end of the test. */
export async function listen(handler, beforeClose?: () => Promise<void>) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = async () => {
    if (!open.delete(close)) return;
    await beforeClose?.();
    server.closeAllConnections();
    await once(server.close(), "close");
  };
  open.add(close);
  return { server, origin: `http://127.0.0.1:${(server.address() as { port: number }).port}`, close };
}

/** A logger that keeps `{ level, message, ...fields }` for each call. */
export function recordingLogger() {
  const logs = [];
  const at = (level) => (fields, message) => logs.push({ level, message, ...fields });
  return { logs, logger: { debug: at("debug"), warn: at("warn"), error: at("error") } };
}

/** Mounts the middleware in an app (Express 5 unless one is given), with `auth: false` unless the options say. */
export async function serve(options, { app = express(), path = "/agui" } = {}) {
  const { logs, logger } = recordingLogger();
  const router = createAguiMiddleware({ auth: false, logger, ...options });
  app.use(path, router);
  const listening = await listen(app, () => router.close({ graceMs: 0 }));
  return { ...listening, url: listening.origin + path, app, router, logs };
}

export const user = (content, id = randomUUID()) => ({ id, role: "user", content });

/** A 1.0 run input on thread `t`. Text stands for one user message. */
export function input(fields = {}) {
  const given = typeof fields === "string" ? { messages: [user(fields)] } : fields;
  return { protocolVersion: "1.0", threadId: "t", runId: randomUUID(), messages: [user("hi")], ...given };
}

/**
 * Posts a body and reads the stream in the background. `events` grows as they come, `until(type or predicate)`
 * resolves with the first match, `done` with all of them, and `abort()` drops the connection.
 */
export async function openRun(url, body, headers = {}) {
  const controller = new AbortController();
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
    signal: controller.signal,
  });
  const events = [];
  const arrivals = new EventTarget();
  const run = { response, status: response.status, events, error: undefined, over: false };
  const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data)) });
  const done = (async () => {
    try {
      if (!response.ok) run.error = (await response.json()).error;
      else {
        for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
          parser.feed(text);
          arrivals.dispatchEvent(new Event("more"));
        }
      }
    } catch (error) {
      if (!controller.signal.aborted) throw error;
    } finally {
      run.over = true;
      arrivals.dispatchEvent(new Event("more"));
    }
    return events;
  })();
  done.catch(() => {});
  async function until(wanted) {
    const matches = typeof wanted === "string" ? ({ type }) => type === wanted : wanted;
    while (!events.some(matches)) {
      if (run.over) throw new Error(`the stream ended without ${wanted}: ${JSON.stringify(events)}`);
      await once(arrivals, "more");
    }
    return events.find(matches);
  }
  return Object.assign(run, { done, until, abort: () => controller.abort() });
}

export const textOf = (events) =>
  events.flatMap(({ type, delta }) => (type === "TEXT_MESSAGE_CONTENT" ? delta : [])).join("");

/** Posts a body and reads the whole answer. `error` is the JSON error of a refusal. */
export async function post(url, body, headers = {}) {
  const run = await openRun(url, body, headers);
  const events = await run.done;
  const last = events.at(-1);
  const { status, error, response } = run;
  const types = events.map(({ type }) => type);
  return {
    status,
    error,
    headers: response.headers,
    events,
    types,
    last,
    text: textOf(events),
    interrupts: last?.outcome?.interrupts ?? [],
  };
}

/** The official client, or another version of it, with `say` and `send` resolving to the run's events. */
export function officialClient(url, { Agent = HttpAgent, ...config } = {}) {
  const agent = new Agent({ url, ...config });
  async function run(parameters = {}) {
    const events = [];
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
    return events;
  }
  const say = (content, parameters) => (agent.addMessage(user(content)), run(parameters));
  return Object.assign(agent, { say, send: run });
}
