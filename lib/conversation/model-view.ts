import { contentToText, type Message, type ToolMessage } from "@ag-ui/core";
import type { ModelMessage } from "../../types/run.js";
import { isInstruction, isUsers } from "./match.js";
import { NOT_COMPLETED } from "./results.js";

/** What the model is told in place of a call's result, if anything. */
type ErrorOf = (callId: string) => string | undefined;

export function isForModel(message: Message): message is ModelMessage {
  return message.subagentRunId === undefined && !isInstruction(message) && message.role !== "activity";
}

/** The index of the user message that ends the history, or -1. */
export function trailingUserIndex(messages: readonly Message[]): number {
  const index = messages.findLastIndex(isForModel);
  return messages[index]?.role === "user" ? index : -1;
}

/** The text of the user message that ends a history, if one does. */
export function inputOf(history: readonly Message[]): string {
  const last = history[trailingUserIndex(history)];
  return isUsers(last) ? contentToText(last.content) : "";
}

export function lastUserMessage(messages: readonly Message[]) {
  return messages.findLast(
    (message): message is Message & { role: "user" } => message.role === "user" && isForModel(message),
  );
}

function copyOfContent<Content extends ModelMessage["content"]>(content: Content): Content {
  if (!Array.isArray(content)) return content;
  return content.map((part) => ("source" in part ? { ...part, source: { ...part.source } } : { ...part })) as Content;
}

/** Deep enough for the edits that loops make: to a message, its parts or its calls. Strings are shared. */
function copyOf<M extends ModelMessage>(message: M): M {
  const copy: ModelMessage = { ...message };
  if (Array.isArray(copy.content)) copy.content = copyOfContent(copy.content);
  if (copy.role === "assistant")
    copy.toolCalls &&= copy.toolCalls.map((call) => ({ ...call, function: { ...call.function } }));
  return copy as M;
}

function failure(toolCallId: string, error: string): ToolMessage {
  return { id: `${toolCallId}-result`, role: "tool", toolCallId, content: error, error };
}

/**
 * The history as a model's API accepts it: each call is followed by exactly one result. The messages are copies, so
 * that a loop which edits them cannot put its prompt into the client's transcript.
 */
export function toModelView(messages: readonly Message[], errorOf: ErrorOf): ModelMessage[] {
  const view: ModelMessage[] = [];
  const unanswered = new Map<string, number[]>();
  for (const message of messages) {
    if (!isForModel(message)) continue;
    if (message.role === "tool") {
      const slot = unanswered.get(message.toolCallId)?.shift();
      if (slot === undefined) continue;
      view[slot] =
        message.metadata?.isError === true
          ? { error: contentToText(message.content), ...copyOf(message) }
          : copyOf(message);
      continue;
    }
    view.push(copyOf(message));
    if (message.role !== "assistant" || !message.toolCalls) continue;
    for (const { id } of message.toolCalls) unanswered.set(id, []);
    for (const { id } of message.toolCalls) {
      const error = errorOf(id);
      if (error === undefined) unanswered.get(id)?.push(view.length);
      view.push(failure(id, error ?? NOT_COMPLETED));
    }
  }
  return view;
}
