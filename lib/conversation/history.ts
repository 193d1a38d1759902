import { isDeepStrictEqual } from "node:util";
import { contentToText, type Message, type ToolMessage } from "@ag-ui/core";
import { verdictOn } from "./calls.js";
import type { Conversation } from "./conversation.js";
import { lastUserMessage } from "./model-view.js";
import { type ResultContent, toContent } from "./results.js";

/** Whether the user has said something that the thread has not heard: a new message, or an edit. */
export function hasNewUserMessage(conversation: Conversation, sent: readonly Message[]): boolean {
  const theirs = lastUserMessage(sent);
  const ours = lastUserMessage(conversation.messages);
  return theirs !== undefined && !(theirs.id === ours?.id && isDeepStrictEqual(theirs.content, ours.content));
}

/** What a continuation's messages add to the thread. */
export interface Additions {
  messages: Message[];
  /** Whether the client also answered a call that is the server's, and so holds a message that it should not. */
  overreached: boolean;
}

export function additionsIn({ transcript, calls }: Conversation, sent: readonly Message[]): Additions {
  const lastKnown = sent.findLastIndex(({ id }) => transcript.message(id));
  const taken = new Set<string>();
  const isFirst = (key: string) => !taken.has(key) && Boolean(taken.add(key));
  let overreached = false;
  const messages = sent.filter((message, index) => {
    if (transcript.message(message.id) || !isFirst(`message ${message.id}`)) return false;
    // Some clients rename tool and reasoning messages, so an unknown id does not make those new.
    if (message.role === "reasoning" || message.role === "activity") return false;
    if (message.role === "assistant") return lastKnown >= 0 && index > lastKnown && !message.toolCalls?.length;
    if (message.role !== "tool") return true;
    const call = calls.get(message.toolCallId);
    if (!call || call.done || transcript.resultOf(call.id)) return false;
    overreached ||= !call.frontend;
    return call.frontend && isFirst(`result ${call.id}`);
  });
  return { messages, overreached };
}

/**
 * Clients strip activity messages from what they send. Some also forget which messages were a subagent's, leave them
 * out, or list their calls on the parent's message, where the model would take them for its own.
 */
function restoreUnsent(previous: readonly Message[], sent: Message[]): Message[] {
  const isAside = ({ role, subagentRunId }: Message) => role === "activity" || subagentRunId !== undefined;
  if (!previous.some(isAside)) return sent;
  const present = new Map(sent.map((message) => [message.id, message]));
  const following = new Map<Message, Message[]>();
  const holders = new Map<string, string>();
  let asides: Message[] | undefined;
  for (const held of previous) {
    const copy = present.get(held.id);
    if (held.role === "assistant" && isAside(held)) for (const { id } of held.toolCalls ?? []) holders.set(id, held.id);
    if (copy && held.subagentRunId !== undefined) copy.subagentRunId = held.subagentRunId;
    // What followed a message that the user has cut off, or is asking again, is gone with it.
    if (copy) following.set(copy, (asides = []));
    else if (isAside(held)) asides?.push(held);
    else if (held.role === "user" || held.role === "assistant") asides = undefined;
  }
  return sent.flatMap((message, index) => {
    if (message.role === "assistant")
      message.toolCalls &&= message.toolCalls.filter(({ id }) => (holders.get(id) ?? message.id) === message.id);
    const isAskedAgain = message.role === "user" && index === sent.length - 1;
    return [message, ...((!isAskedAgain && following.get(message)) || [])];
  });
}

/** A new turn's history, and what its client has to be told to match it. */
interface History {
  messages: Message[];
  /** Results of the last turn's calls that the client lacks, or holds an invention of. */
  results: [callId: string, result: ResultContent][];
  overreached: boolean;
}

/**
 * A new turn starts from what the client sent. Only for a call that the user was asked about does the thread know
 * better: the model must learn whether it ran, even if the client left before it was told.
 */
export function historyFor(previous: Conversation, sent: Message[]): History {
  const history: History = { messages: restoreUnsent(previous.messages, sent), results: [], overreached: false };
  const calls = previous.calls.memorable.filter((call) => call.asked);
  if (calls.length === 0) return history;

  const asked = new Map(calls.map((call) => [call.id, call]));

  const invented = new Set<Message>();
  const claimed = new Map<string, ToolMessage[]>();
  for (const message of sent) {
    if (message.role === "tool") claimed.get(message.toolCallId)?.push(message);
    if (message.role !== "assistant") continue;
    for (const { id } of message.toolCalls ?? []) if (asked.has(id)) claimed.set(id, []);
  }
  for (const [id, call] of asked) {
    const theirs = claimed.get(id);
    if (!theirs) continue;
    const ours = previous.transcript.resultOf(id);
    const { content, metadata } = ours ?? toContent({ error: verdictOn(call) });
    const genuine = theirs.find(
      (message) => message.id === ours?.id || contentToText(message.content) === contentToText(content),
    );
    for (const message of theirs) if (message !== genuine) invented.add(message);
    if (!genuine) history.results.push([id, { content, metadata }]);
  }
  return {
    ...history,
    messages: history.messages.filter((message) => !invented.has(message)),
    overreached: invented.size > 0,
  };
}
