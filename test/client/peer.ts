import { once } from "node:events";
import { json } from "node:stream/consumers";
import { listen, recordingLogger } from "../support/server.js";

export const frames = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");

export const started = (input = { threadId: "t", runId: "r" }, more = {}) => ({
  type: "RUN_STARTED",
  threadId: input.threadId,
  runId: input.runId,
  ...more,
});

export const finished = (input = { threadId: "t", runId: "r" }, more = {}) => ({
  ...started(input, more),
  type: "RUN_FINISHED",
});

export const said = (messageId, ...deltas) => [
  { type: "TEXT_MESSAGE_START", messageId, role: "assistant" },
  ...deltas.map((delta) => ({ type: "TEXT_MESSAGE_CONTENT", messageId, delta })),
  { type: "TEXT_MESSAGE_END", messageId },
];

export const called = (toolCallId, toolCallName, args = "{}") => [
  { type: "TOOL_CALL_START", toolCallId, toolCallName },
  { type: "TOOL_CALL_ARGS", toolCallId, delta: args },
  { type: "TOOL_CALL_END", toolCallId },
];

/** A logger that keeps what it is told, and can list the client's warnings. */
export function recorder() {
  const { logs, logger } = recordingLogger();
  return { logs, logger, warnings: () => logs.flatMap(({ warning }) => warning ?? []) };
}

/** A scripted AG-UI server. `script` gets each request, with `write` for text, `send` for events and `run` for a run. */
export async function startPeer(script) {
  const requests = [];
  const { origin, close } = await listen(async (request, response) => {
    const closed = once(response, "close");
    const input = request.method === "POST" ? await json(request) : undefined;
    const write = (text) => {
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" });
      return response.write(text);
    };
    const send = (...events) => write(frames(events.flat()));
    const run = (events = [], ending = {}) => (send(started(input), events, finished(input, ending)), response.end());
    const seen = { url: request.url, headers: request.headers, input, closed };
    requests.push(seen);
    await script({ ...seen, response, write, send, run, count: requests.length });
  });
  return { endpoint: `${origin}/agui`, requests, close };
}

/** Writes `text` over and over, as fast as it is read, until the client hangs up. */
export async function flood({ write, response, closed }, text) {
  while (!response.destroyed) if (!write(text)) await Promise.race([once(response, "drain"), closed]);
}

/** A subagent that says "deep", tagging only the start of its message, and then ends with `ending`. */
export function subagentRun(ending) {
  const [start, ...rest] = said("m", "deep");
  const tagged = (event) => ({ ...event, subagentRunId: "s" });
  return [tagged({ type: "SUBAGENT_STARTED", name: "grandchild" }), tagged(start), ...rest, tagged(ending)];
}
