import type { Message } from "@ag-ui/core";
import type { AguiEvent } from "../../types/protocol.js";
import type { History } from "./history.js";
import type { Matches } from "./match.js";
import type { Plan } from "./plan.js";
import { messagesSnapshot } from "./snapshots.js";

/** What a client has to be sent to hold the new turn's history: nothing, results of calls that it knows, or a snapshot. */
export function catchUp(history: History, plan: Plan, matches: Matches, held: readonly Message[]): AguiEvent[] {
  const { transcript } = history;
  if (plan.restores || matches.holdsDeleted) return messagesSnapshot(transcript.messages, held);
  if (!history.hasUnsent) return [];
  const theirs = new Map(held.map((message) => [message.id, message]));
  const isMissed = (message: Message | undefined) =>
    !message ||
    (transcript.message(message.id) === message &&
      (!theirs.has(message.id) || (theirs.get(message.id)?.content ?? "") !== (message.content ?? "")));
  const missed = history.unsent.filter(isMissed);
  const results = missed.flatMap((message): AguiEvent[] => {
    const holder = message?.role === "tool" ? transcript.holderOf(message.toolCallId) : undefined;
    if (
      message?.role !== "tool" ||
      !holder ||
      !theirs.has(holder.id) ||
      theirs.has(message.id) ||
      holder.subagentRunId !== undefined
    )
      return [];
    const { id: messageId, toolCallId, content, metadata } = message;
    return [{ type: "TOOL_CALL_RESULT", messageId, toolCallId, content, metadata, role: "tool" }];
  });
  return results.length === missed.length ? results : messagesSnapshot(transcript.messages, held);
}
