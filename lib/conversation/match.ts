import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  type AssistantMessage,
  contentHasMedia,
  contentToText,
  type DeveloperMessage,
  type Message,
  type SystemMessage,
  type UserMessage,
} from "@ag-ui/core";
import { abridge } from "../protocol/abridge.js";
import { Transcript } from "../protocol/transcript.js";
import type { Conversation } from "./conversation.js";
import type { History } from "./history.js";

/** One message of an input, and what the thread has for it. */
export interface Match {
  /** With an id of its own, if the client gave it none. */
  message: Message;
  /** The place of the thread's copy in `Matches.base`; absent for a message that is new. */
  index?: number;
  /** Whether it is a user's edit of that copy, or a result that the client made up in place of it. */
  differs?: boolean;
}

/** An input's messages, as far as the thread knows them. */
export interface Matches {
  /** The branch that the input follows: the current one, unless the client is on another. */
  base: Transcript;
  list: Match[];
  /** The place in `list` of the last message that the thread knows, or -1. */
  lastKnown: number;
  /** Whether the client holds messages of a thread that was deleted. They are left out. */
  holdsDeleted: boolean;
}

export const isInstruction = (message: Message): message is SystemMessage | DeveloperMessage =>
  message.role === "system" || message.role === "developer";

export const isUsers = (message: Message | undefined): message is UserMessage =>
  message?.role === "user" && message.subagentRunId === undefined;

/** Where the reply that goes on at `index` ends: at the next user message, or the branch's end. */
export function endOfReply(messages: readonly Message[], index: number): number {
  while (index < messages.length && !isUsers(messages[index])) index++;
  return index;
}

/** Clients turn text into a part and back, and hold what they were sent abridged. */
function saysTheSame(ours: Message, theirs: Message): boolean {
  const [own, given] = [ours.content, theirs.content] as UserMessage["content"][];
  if (own === given || isDeepStrictEqual(own, given)) return true;
  const readsAs = (content: typeof own) => !contentHasMedia(content) && contentToText(content) === contentToText(given);
  const sources = (content: typeof own) =>
    typeof content === "object" ? content.flatMap((part) => ("source" in part ? part.source.value : [])) : [];
  if (!contentHasMedia(given)) return readsAs(own) || readsAs(abridge(ours).content as typeof own);
  return contentToText(own) === contentToText(given) && isDeepStrictEqual(sources(own), sources(given));
}

/** A stale tab cannot bring a deleted thread back. What the user is sending just now is taken. */
function withoutForgotten({ forgotten, history }: Conversation, sent: readonly Message[]): readonly Message[] {
  if (forgotten.size === 0) return sent;
  const isForgotten = ({ id }: Message) => forgotten.has(id) && !history.transcript.message(id);
  const last = sent.findLastIndex(
    (message, index) => isForgotten(message) && !(isUsers(message) && index === sent.length - 1),
  );
  return last < 0 ? sent : sent.slice(endOfReply(sent, last + 1));
}

function branchFollowedBy({ history }: Conversation, sent: readonly Message[]): Transcript {
  const lastOnCurrent = sent.findLastIndex(({ id }) => history.transcript.message(id));
  // A message by itself is new, or a regenerate: it does not say that its client is on another branch.
  const later = sent.length > 1 ? sent.slice(lastOnCurrent + 1, -1) : [];
  const branch = history.otherBranchWith(new Set(later.map(({ id }) => id)));
  const other = branch === undefined ? undefined : new Transcript(history.messagesOf(branch));
  // An edit may keep its id, so an id alone does not put the client on a branch that lacks what it holds of this one.
  const held = sent[lastOnCurrent];
  return other && (!held || other.message(held.id)) ? other : history.transcript;
}

const squash = (content: unknown) => (typeof content === "string" ? content.replace(/\s+/g, "") : "");

/** Walks a branch beside an input, to find by call or by position what a client has renamed. */
class Walk {
  /** The place after the latest message that was matched, and that of the reply which it is in. */
  #next = 0;
  #reply = 0;
  /** Whether no new user message has come since, so that the input and the branch are at the same place. */
  #inStep = true;
  #indexes?: Map<Message, number>;
  #searches = 0;
  #replyText?: string;
  readonly #newCalls = new Set<string>();

  constructor(readonly base: Transcript) {}

  /** Returns nothing for a message that is neither new nor has a place of its own. */
  match(message: Message, isLast: boolean): Match | undefined {
    const named = this.base.message(message.id);
    const own = named?.role === message.role ? named : this.#counterpartOf(message, isLast);
    if (own === "part") return undefined;
    if (!own) {
      if (isUsers(message)) this.#inStep = false;
      if (message.role === "assistant") for (const { id } of message.toolCalls ?? []) this.#newCalls.add(id);
      return { message: named || message.id === "" ? { ...message, id: randomUUID() } : message };
    }
    const index = this.#indexOf(own);
    this.#next = Math.max(this.#next, index + 1);
    this.#inStep = true;
    if (isUsers(own)) [this.#reply, this.#replyText] = [index + 1, undefined];
    const isCompared = isUsers(own) || (own.role === "tool" && own !== named);
    return { message, index, differs: isCompared && !saysTheSame(own, message) };
  }

  #counterpartOf(message: Message, isLast: boolean): Message | "part" | undefined {
    const { messages } = this.base;
    if (message.role === "tool")
      return this.#newCalls.has(message.toolCallId) ? undefined : this.base.resultOf(message.toolCallId);
    if (!this.#inStep || messages.length === 0) return undefined;
    if (message.role === "assistant") return this.#assistantFor(message);
    // Its client has renamed it, and the thread's own copy goes with the reply.
    if (message.role === "reasoning") return this.#next > 0 ? "part" : undefined;
    if (message.role === "activity" || (isLast && message.id !== "")) return undefined;
    const next = messages[isUsers(message) ? endOfReply(messages, this.#next) : this.#next];
    return next?.role === message.role && saysTheSame(next, message) ? next : undefined;
  }

  /** Clients split and join what an assistant said, so any piece of the reply stands for it. */
  #assistantFor({ toolCalls: [call] = [], content }: AssistantMessage): Message | "part" | undefined {
    const { messages } = this.base;
    if (call) return this.base.holderOf(call.id);
    if (this.#next === 0) return undefined;
    const reply = () => messages.slice(this.#reply, endOfReply(messages, this.#next));
    this.#replyText ??= reply().reduce((text, own) => text + (own.role === "assistant" ? squash(own.content) : ""), "");
    if (!this.#replyText.includes(squash(content))) return undefined;
    for (let index = this.#next; index < messages.length && !isUsers(messages[index]); index++)
      if (messages[index]?.role === "assistant") return messages[index];
    return "part";
  }

  #indexOf(own: Message): number {
    const { messages } = this.base;
    if (messages[this.#next] === own) return this.#next;
    // A client that sends only the thread's end must not cost the whole of it, nor a shuffled input its square.
    if (this.#searches++ < 8) return messages.lastIndexOf(own);
    return (this.#indexes ??= new Map(messages.map((message, index) => [message, index]))).get(own) as number;
  }
}

export function matchInput(conversation: Conversation, given: readonly Message[]): Matches {
  const sent = withoutForgotten(conversation, given);
  const walk = new Walk(branchFollowedBy(conversation, sent));
  const seen = new Map<string, Message>();
  const list: Match[] = [];
  for (const [place, message] of sent.entries()) {
    const twin = message.id === "" ? undefined : seen.get(message.id);
    if (twin && isDeepStrictEqual(twin, message)) continue;
    seen.set(message.id, message);
    const match = walk.match(twin ? { ...message, id: "" } : message, place === sent.length - 1);
    if (match) list.push(match);
  }
  const lastKnown = list.findLastIndex(({ index, message }) => index !== undefined && !isInstruction(message));
  return { base: walk.base, list, lastKnown, holdsDeleted: sent !== given };
}

/** How an input's last user message stands to the thread's: one that it has not heard, an earlier one, or the same. */
export function lastWordIn({ base, list }: Matches, history: History): "new" | "earlier" | "same" {
  const theirs = list.findLast(({ message }) => isUsers(message));
  if (!theirs) return "same";
  if (theirs.index === undefined || theirs.differs) return "new";
  const held = base.messages[theirs.index];
  // A client cannot have gone back past what it was never sent.
  const last = history.transcript.messages.findLast(
    (message) => isUsers(message) && (message === held || !history.isUnsent(message)),
  );
  return held === last ? "same" : "earlier";
}
