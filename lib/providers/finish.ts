import type { ModelErrorCode } from "../../types/providers.js";
import { AguiError } from "../errors.js";

const MESSAGES: Record<ModelErrorCode, string> = {
  model_incomplete: "The model stopped before it finished its answer.",
  model_truncated: "The model's answer was cut off at its token limit.",
  model_refused: "The model declined to answer.",
};

/** The finish reasons, of any API, that mean a whole answer. Providers keep adding reasons, and most new ones do not. */
const WHOLE = /^(stop|stop_sequence|end|end_turn|eos|eos_token|completed?|tool[_-]calls?|tool_use|function_call)$/i;

const FAILURES: [RegExp, ModelErrorCode][] = [
  [/length|max_(output_)?tokens|context_window/i, "model_truncated"],
  [/content[_-]filter|refusal|safety|recitation|prohibited|blocklist|guardrail/i, "model_refused"],
  [/pause|deadline|timeout|steered|max_messages/i, "model_incomplete"],
];

/** The code of a reason that is known to mean less than a whole answer. */
export function failureOf(reason: string | null | undefined): ModelErrorCode | undefined {
  return FAILURES.find(([pattern]) => pattern.test(reason ?? ""))?.[1];
}

/** The provider's own word for it is the `cause`, which reaches the log and not the client. */
export function notWhole(reason?: string | null, explanation?: string | null): AguiError {
  const code = failureOf(reason) ?? "model_incomplete";
  const message = explanation ? `${MESSAGES[code]} ${explanation}` : MESSAGES[code];
  return new AguiError(code, message, reason ? { cause: { finishReason: reason } } : undefined);
}

/** Throws unless the reason says that the answer is whole. */
export function checkFinish(reason: string | null | undefined, explanation?: string | null): void {
  if (!WHOLE.test(reason ?? "")) throw notWhole(reason, explanation);
}

/** How `fetch` fails a body whose connection has broken. Some SDKs pass that on, and some wrap it in an error of their own. */
function isBrokenConnection(error: unknown, depth = 0): boolean {
  if (!(error instanceof Error) || depth > 4) return false;
  return (error instanceof TypeError && error.message === "terminated") || isBrokenConnection(error.cause, depth + 1);
}

/** A broken connection is an answer that stopped early. Any other error stays the SDK's own, for the host to catch. */
export function asModelError(cause: unknown): unknown {
  return isBrokenConnection(cause) ? new AguiError("model_incomplete", MESSAGES.model_incomplete, { cause }) : cause;
}

/** For an error that a stream holds. It is no `AguiError`, so the provider's text reaches only the log. */
export const reported = (cause: unknown): Error => new Error("The model's stream reported an error.", { cause });
