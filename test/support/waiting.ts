import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { HttpAgent } from "@ag-ui/client";
import { HttpAgent as LegacyAgent } from "agui-client-legacy";
import { input, officialClient, post, user } from "./server.js";

export const CLIENTS = { "@ag-ui/client 1.0": HttpAgent, "@ag-ui/client 0.0.59": LegacyAgent };

/** An official client on thread `t`. A run on which it prints a warning or an error rejects. */
export function strictClient(url, Agent = HttpAgent, config = {}) {
  const client = officialClient(url, { Agent, threadId: "t", ...config });
  const run = client.send;
  async function send(parameters = {}) {
    const { warn, error } = console;
    const printed = [];
    console.warn = console.error = (...words) => printed.push(words.join(" "));
    const events = await run(parameters).finally(() => Object.assign(console, { warn, error }));
    assert.deepEqual(printed, []);
    return events;
  }
  const say = (content, parameters = {}) => (client.addMessage(user(content)), send(parameters));
  return Object.assign(client, { send, say });
}

export const CHOICES = [
  { id: "staging", label: "Staging" },
  { id: "production", label: "Production" },
];

export const resolved = ({ id }, payload = undefined) => ({ interruptId: id, status: "resolved", payload });
export const cancelled = ({ id }) => ({ interruptId: id, status: "cancelled" });

/** Asserts that a run ended on this one interrupt again, now saying what was wrong with the answer. */
export function assertRaisedAgain({ interrupts }, interrupt, problem) {
  const error = interrupts[0]?.metadata?.error;
  assert.deepEqual(interrupts, [{ ...interrupt, metadata: { ...interrupt.metadata, error } }]);
  assert.match(error, problem);
}

export const toolMessage = (toolCallId, content, fields = {}) => ({
  id: randomUUID(),
  role: "tool",
  toolCallId,
  content,
  ...fields,
});

/** Continues thread `t` with `resume` entries alone. */
export const resume = (url, entries, fields = {}) => post(url, input({ messages: [], resume: entries, ...fields }));

/** A frontend tool, as a client advertises it. */
export const frontend = (name) => ({ name, description: `Runs ${name}`, parameters: { type: "object" } });

/** A server tool that keeps the arguments of each run in `runs`, which the router does not see. */
export function serverTool(name, { execute = () => `${name} done`, ...fields } = {}) {
  const runs = [];
  const tool = { ...frontend(name), ...fields, execute: (args, context) => (runs.push(args), execute(args, context)) };
  return Object.defineProperty(tool, "runs", { value: runs });
}

/** The events with which a model announces calls. */
export const announcing = (calls) =>
  calls.flatMap(({ id: toolCallId, name, args = {} }) => [
    { type: "TOOL_CALL_START", toolCallId, toolCallName: name },
    { type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(args) },
    { type: "TOOL_CALL_END", toolCallId },
  ]);

export function deferred() {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}

export const aborted = (signal) =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));

export const ofType = (events, wanted) => events.filter(({ type }) => type === wanted);

/** The content of each `TOOL_CALL_RESULT`, as `[toolCallId, content]`. */
export const resultsIn = (events) =>
  ofType(events, "TOOL_CALL_RESULT").map(({ toolCallId, content }) => [toolCallId, content]);

/** A history in a line for each message, to compare at a glance. */
export const outline = (messages) =>
  messages.map(({ role, content, toolCalls = [], toolCallId }) =>
    [`${role}:`, toolCallId, content, ...toolCalls.map(({ id }) => `[${id}]`)].filter(Boolean).join(" "),
  );
