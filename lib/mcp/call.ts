import { AsyncResource } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type { ToolContext } from "../../types/agent.js";
import type { ToolResult } from "../../types/run.js";
import { AguiError } from "../errors.js";
import { MAX_DELAY_MS } from "../options/check.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import { ELICIT, elicit } from "./elicit.js";
import { OpenCalls } from "./open-calls.js";
import { toToolResult } from "./result.js";
import { type Listing, refusalIn, sendCall, type Session } from "./session.js";

const MAX_ROUNDS = 20;
const MAX_QUESTIONS_A_ROUND = 20;
/** The wait before going back to a server that wants to be called again, and has nothing to ask. */
const RETRY_MS = 250;

interface Target {
  session: Session;
  tool: Listing;
  timeoutMs: number;
}

const askerOf = ({ session, tool }: Target) => ({ server: session.getServerVersion()?.name, tool: tool.name });

/** One request and its answer. The SDK's own timeout would go on counting while a person thinks, so this keeps its own. */
async function requestOnce(target: Target, params: JsonObject, { turn, signal }: ToolContext): Promise<unknown> {
  const { session, tool, timeoutMs } = target;
  signal.throwIfAborted();
  if (!session.transport) throw new AguiError("mcp_disconnected", "Not run: the tool's server is not connected.");

  // Version 1 never takes its listener off a signal, so it is not given the turn's.
  const controller = new AbortController();
  const cancel = () => controller.abort("The call was cancelled.");
  let questions = 0;
  const silence = setTimeout(() => questions === 0 && cancel(), timeoutMs);
  const onprogress = () => void silence.refresh();
  signal.addEventListener("abort", cancel);

  // Bound, since a question on a shared stream arrives in the context of whichever request opened that.
  const ask = AsyncResource.bind(async (request: unknown, retracted: AbortSignal) => {
    questions++;
    try {
      return await elicit(turn, request, askerOf(target), retracted);
    } finally {
      questions--;
      onprogress();
    }
  });
  const isAnswered = (error: unknown) => !controller.signal.aborted && refusalIn(error) !== undefined;
  const send = () => sendCall(session, tool, params, { signal: controller.signal, timeout: MAX_DELAY_MS, onprogress });
  try {
    return await OpenCalls.of(session).during({ sessionId: turn.sessionId, ask }, send, isAnswered);
  } catch (cause) {
    if (isAnswered(cause)) throw new AguiError("mcp_error", refusalIn(cause) as string, { cause });
    throw new AguiError(
      "outcome_unknown",
      "Outcome unknown: the tool's server did not answer. The call may have run.",
      { cause },
    );
  } finally {
    clearTimeout(silence);
    signal.removeEventListener("abort", cancel);
  }
}

/** Gathers what an `input_required` result asks for. No request is open meanwhile. */
async function answerAll(
  target: Target,
  requests: unknown,
  { turn, signal }: ToolContext,
): Promise<JsonObject | undefined> {
  const entries = Object.entries((requests ?? {}) as Record<string, JsonObject | null>);
  if (entries.length === 0) return sleep(RETRY_MS, undefined, { signal });
  if (entries.length > MAX_QUESTIONS_A_ROUND || entries.some(([, request]) => request?.method !== ELICIT))
    throw new AguiError("mcp_error", "Not completed: the tool's server asked for input that cannot be given here.");
  const answers = entries.map(
    async ([key, request]) => [key, await elicit(turn, request?.params, askerOf(target), signal)] as const,
  );
  return Object.fromEntries(await Promise.all(answers));
}

/** Calls a server's tool, through as many rounds of questions as it takes. */
export async function callMcpTool(target: Target, args: unknown, context: ToolContext): Promise<ToolResult> {
  let inputs: JsonObject = {};
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const result = await requestOnce(target, { name: target.tool.name, arguments: args, ...inputs }, context);
    if (!isObject(result)) return { output: result };
    if (result.resultType !== "input_required") return toToolResult(result);
    inputs = {
      inputResponses: await answerAll(target, result.inputRequests, context),
      requestState: result.requestState,
    };
  }
  return { error: `Not completed: the tool's server still wanted input after ${MAX_ROUNDS} rounds.` };
}
