import type { Failure } from "../conversation/turn-record.js";
import { AguiError } from "../errors.js";
import type { Log } from "../log.js";

export const AGENT_ERROR = { code: "agent_error", message: "The agent failed." };
export const NO_AGENT = { code: "no_agent", message: "No agent is listening." };
export const THREAD_BUSY = { code: "thread_busy", message: "This conversation already has a run in progress." };
export const OUTPUT_TOO_LARGE = {
  code: "output_too_large",
  message: "The answer has outgrown the memory that it may use, by limits.memoryBytes.",
};
export const SHUTTING_DOWN = {
  code: "shutting_down",
  message: "The server is shutting down. Try again shortly.",
} as const;
export const TURN_LOST = {
  code: "turn_lost",
  message: "The work on this request was lost before it had finished. What it had done is in the conversation.",
};
export const HANDED_OVER = {
  code: "shutting_down",
  message: "The server is shutting down. The work goes on elsewhere: reload the conversation to follow it.",
};
export const TURN_DIVERGED = {
  code: "turn_diverged",
  message: "The agent has changed since this work began, and cannot go on with it.",
};
export const NOT_STORED = {
  code: "store_unavailable",
  message: "The conversation could not be stored just now. Reload it shortly.",
};

/** What the client is told of an error from the host. An `AguiError`'s `cause`, and all of any other error, go to the log alone. */
export function failureOf(err: unknown, log: Log, ids: object): Failure {
  if (!(err instanceof AguiError)) {
    log.error({ err, ...ids }, "the agent failed");
    return AGENT_ERROR;
  }
  if (err.cause !== undefined) log.warn({ err, ...ids }, "the agent failed");
  return { code: String(err.code), message: err.message };
}
