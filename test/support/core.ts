import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { connect } from "node:net";
import { input, officialClient, openRun, post, serve } from "./server.js";

/** A promise with its `resolve` on it. */
export function latch() {
  let resolve;
  return Object.assign(new Promise((settle) => (resolve = settle)), { resolve });
}

export const aborted = (signal) => (signal.aborted ? Promise.resolve() : once(signal, "abort"));

export const echo = (turn) => turn.text(`You said: ${turn.input}`);

export const ofType = (events, wanted) => events.filter(({ type }) => type === wanted);

/** The types of a run's events, without its own start, step and end. */
export const innerTypes = (events) =>
  events.filter(({ type, stepName }) => !type.startsWith("RUN_") && stepName !== "turn").map(({ type }) => type);

export const TEXT = ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"];
export const CALL = ["TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END"];

/** The events with which a model announces a call. */
export const callEvents = (toolCallId, toolCallName, args = {}) => [
  { type: "TOOL_CALL_START", toolCallId, toolCallName },
  { type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(args) },
  { type: "TOOL_CALL_END", toolCallId },
];

export const tool = (name, execute, more = {}) => ({
  name,
  description: `The ${name} tool`,
  parameters: { type: "object" },
  execute,
  ...more,
});

/** Keeps `{ event, ...payload }` for each of these bus events. */
export function record(bus, ...names) {
  const heard = [];
  for (const event of names) bus.on(event, (payload) => heard.push({ ...payload, event }));
  return heard;
}

/** Resolves to what `work` resolves to, and fails if anything was written with `console.warn` or `console.error`. */
export async function withoutWarnings(work) {
  const { warn, error } = console;
  const warnings = [];
  console.warn = console.error = (...args) => warnings.push(args.join(" "));
  try {
    const result = await work();
    assert.deepEqual(warnings, []);
    return result;
  } finally {
    Object.assign(console, { warn, error });
  }
}

/** Serves the options and has the official client, which must not complain, say one thing. */
export async function converse(options, parameters = {}) {
  const served = await serve(typeof options === "function" ? { agent: options } : options);
  const client = officialClient(served.url, { threadId: "t" });
  const events = await withoutWarnings(() => client.say("hi", parameters));
  return { ...served, client, events, last: events.at(-1), said: client.messages.slice(1) };
}

/** A plain `EventEmitter` whose only listener runs `script` on each input, and then ends the turn. */
export function scriptedBus(script) {
  return new EventEmitter().on("io.input", async (event) => {
    await script(event);
    event.emit("agent.turn.end");
  });
}

/** A host that the test drives by hand: `begin` posts an input, and resolves to its run and its `io.input`. */
export async function manualHost(options = {}) {
  const bus = new EventEmitter();
  const served = await serve({ bus, ...options });
  async function begin(body = input(), headers = {}) {
    const [[turn], run] = await Promise.all([once(bus, "io.input"), openRun(served.url, body, headers)]);
    return { run, turn };
  }
  return { ...served, bus, begin };
}

/** The messages that the server holds for a thread. */
export async function transcript(url, threadId = "t") {
  const { events } = await post(`${url}/agent/default/connect`, input({ threadId, messages: [] }));
  return events.findLast(({ type }) => type === "MESSAGES_SNAPSHOT")?.messages;
}

/** A POST as it is written to a socket. */
export function rawPost(body, { version = "1.1", headers = {} } = {}) {
  const text = JSON.stringify(body);
  const all = {
    Host: "test",
    "Content-Type": "application/json",
    "Content-Length": Buffer.byteLength(text),
    ...headers,
  };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
  return `POST /agui HTTP/${version}\r\n${lines.join("")}\r\n${text}`;
}

/** Connects to one of the test's servers. Nothing is read until the test asks. */
export async function openSocket({ url }) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  await once(socket, "connect");
  return socket;
}
