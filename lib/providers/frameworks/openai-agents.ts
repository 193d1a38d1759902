import type { PipeItem } from "../../../types/agent.js";
import type { OpenAIAgentsRun } from "../../../types/providers.js";
import { finishedCall } from "./finished-call.js";

interface RunItem {
  type: string;
  rawItem: { type?: string; callId?: string; name: string; arguments?: string };
  output?: unknown;
  executionStatus?: "executed";
}

interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

interface StreamEvent {
  data?: { type: "output_text_delta"; delta: string } | { type: "response_done"; response: { usage: Usage } };
  item?: RunItem;
}

/** The run's items also hold the calls that it made before it was paused, which its stream does not repeat. */
function callOf({ rawItem: { callId, name }, output, executionStatus }: RunItem, run: OpenAIAgentsRun): PipeItem[] {
  const call = (run.newItems as RunItem[]).findLast(
    ({ rawItem }) => rawItem.type === "function_call" && rawItem.callId === callId,
  );
  return finishedCall(name, call?.rawItem.arguments ?? "{}", executionStatus ? { output } : { error: String(output) });
}

/**
 * A streamed run of the OpenAI Agents SDK as a source for `turn.pipe`: its text, its finished function calls and its usage.
 *
 * @example
 * await turn.pipe(fromOpenAIAgents(await run(agent, turn.input, { stream: true, signal: turn.signal })));
 */
export async function* fromOpenAIAgents(run: OpenAIAgentsRun): AsyncIterable<PipeItem> {
  if (!(Symbol.asyncIterator in Object(run)))
    throw new TypeError("fromOpenAIAgents: expected a stream; await `run` with `stream: true`");
  for await (const { data, item } of run as AsyncIterable<StreamEvent>) {
    if (data?.type === "output_text_delta") yield data.delta;
    else if (data?.type === "response_done") {
      const { inputTokens, outputTokens, totalTokens } = data.response.usage;
      yield { usage: { inputTokens, outputTokens, totalTokens } };
    } else if (item?.type === "tool_call_output_item" && item.rawItem.type === "function_call_result") {
      yield* callOf(item, run);
    }
  }
  await run.completed;
}
