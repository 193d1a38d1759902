import type { PipeItem } from "../../../types/agent.js";
import type { LangGraphInput, OpenAIPart, PromptSource } from "../../../types/providers.js";
import { NOT_COMPLETED } from "../../conversation/results.js";
import { PDF } from "../file-format.js";
import { toOpenAI } from "../openai/request.js";
import { finishedCall, newMessageOf } from "./messages.js";

interface Message {
  type: string;
  text: string;
  name?: string;
  status?: string;
  tool_call_id?: string;
  tool_calls?: { id?: string; name: string; args: unknown }[];
  usage_metadata?: { input_tokens: number; output_tokens: number; total_tokens: number };
}

type Chunk = ["values", { messages?: Message[] }] | ["messages", [Message, { ls_model_name?: string }]];

const MISUSE =
  'fromLangGraph: expected the stream of `await graph.stream(input, { streamMode: ["messages", "values"] })`';

/** LangChain reads Chat Completions' text and images whichever model it calls, but has a form of its own for a file. */
function toBlock(part: OpenAIPart): object {
  if (part.type !== "file") return part;
  if ("file_id" in part.file) return { type: "file", source_type: "id", id: part.file.file_id };
  const { file_data: url, filename } = part.file;
  const data = url.slice(url.indexOf(",") + 1);
  return { type: "file", source_type: "base64", mime_type: PDF, data, metadata: { filename } };
}

/**
 * The user's new message as a graph's input. If the graph was left at an interrupt, each of its calls is first given a result, since
 * a model refuses one that has none.
 *
 * @example
 * await graph.stream(toLangGraph(turn, await graph.getState(config)), config);
 */
export function toLangGraph(turn: PromptSource, state: { values: object }): LangGraphInput {
  const { messages = [] } = state.values as { messages?: Message[] };
  const replyAt = messages.findLastIndex(({ type }) => type !== "tool");
  const results = new Map(messages.slice(replyAt + 1).map((result) => [result.tool_call_id, result]));
  const calls = messages[replyAt]?.tool_calls ?? [];
  // New input discards what an interrupted step had written, so the results that it did get are given again.
  const answers = calls.map(({ id }) => results.get(id) ?? { role: "tool", tool_call_id: id, content: NOT_COMPLETED });
  const content = toOpenAI(newMessageOf(turn)).messages[0]?.content ?? "";
  const message = { role: "user", content: typeof content === "string" ? content : content.map(toBlock) };
  return { messages: [...answers, message] } as LangGraphInput;
}

/** A failure's text is the error that the tool threw, which is not for the user. */
function callOf({ tool_call_id: id, name = "tool", status, text }: Message, history: Message[]): PipeItem[] {
  const isIt = (call: { id?: string }) => call.id === id;
  const call = history.findLast(({ tool_calls }) => tool_calls?.some(isIt))?.tool_calls?.find(isIt);
  const result = status === "error" ? { error: "The tool failed." } : { output: text };
  return finishedCall(call?.name ?? name, JSON.stringify(call?.args ?? {}), result);
}

/**
 * A LangGraph graph's stream as a source for `turn.pipe`: its text, its finished tool calls and its usage.
 *
 * @example
 * await turn.pipe(fromLangGraph(await graph.stream(input, { streamMode: ["messages", "values"], signal: turn.signal })));
 */
export async function* fromLangGraph(stream: AsyncIterable<readonly unknown[]>): AsyncIterable<PipeItem> {
  if (!(Symbol.asyncIterator in Object(stream))) throw new TypeError(MISUSE);
  // Only the state has a call that was made before an interrupt.
  let history: Message[] = [];
  for await (const chunk of stream as AsyncIterable<Chunk>) {
    if (typeof chunk[0] !== "string") throw new TypeError(MISUSE);
    if (chunk[0] === "values") history = chunk[1].messages ?? history;
    if (chunk[0] !== "messages") continue;
    const [message, { ls_model_name: model }] = chunk[1];
    if (message.type === "tool") yield* callOf(message, history);
    if (message.type !== "ai") continue;
    yield message.text;
    if (!message.usage_metadata) continue;
    const {
      input_tokens: inputTokens,
      output_tokens: outputTokens,
      total_tokens: totalTokens,
    } = message.usage_metadata;
    yield { usage: { model, inputTokens, outputTokens, totalTokens } };
  }
}
