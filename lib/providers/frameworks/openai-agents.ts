import type { PipeItem } from "../../../types/agent.js";
import type {
  OpenAIAgentsInput,
  OpenAIAgentsPart,
  OpenAIAgentsRun,
  OpenAIResponsesPart,
  PromptSource,
} from "../../../types/providers.js";
import { toOpenAIResponses } from "../openai-responses/request.js";
import { finishedCall, newMessageOf } from "./messages.js";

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

function toPart(part: OpenAIResponsesPart): OpenAIAgentsPart {
  if (part.type === "input_text") return part;
  const handle = { id: part.file_id ?? "" };
  if (part.type === "input_image") return { type: part.type, image: part.image_url ?? handle };
  return { type: part.type, file: part.file_data ?? part.file_url ?? handle, filename: part.filename };
}

/**
 * The user's new message as the input of the OpenAI Agents SDK's `run`.
 *
 * @example
 * await run(agent, toOpenAIAgents(turn), { stream: true, session });
 */
export function toOpenAIAgents(turn: PromptSource): OpenAIAgentsInput {
  return toOpenAIResponses(newMessageOf(turn)).input.flatMap((item) =>
    "role" in item && item.role === "user" ? { role: item.role, content: item.content.map(toPart) } : [],
  );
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
 * await turn.pipe(fromOpenAIAgents(await run(agent, toOpenAIAgents(turn), { stream: true, signal: turn.signal })));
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
