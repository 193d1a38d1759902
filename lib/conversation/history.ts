import { isDeepStrictEqual } from "node:util";
import type { Message } from "@ag-ui/core";
import { estimateBytes } from "../protocol/size.js";
import { Transcript } from "../protocol/transcript.js";
import { NO_MEMBERS } from "./none.js";

/** Gives the current branch `order` in place of what it had from the index `from` on. Messages go by their numbers. */
interface MessagesEntry {
  type: "messages";
  from: number;
  order: number[];
  /** New and edited messages. Text in place of one is added to its content. */
  put: [number, Message | string][];
  /** Messages that were withdrawn, and that no branch has. */
  drop?: number[];
  /** Set when a client wrote them, and so has no need to be sent them. */
  sent?: true;
}

/** Makes a branch current. With `base`, it is a new one that starts with the first `keep` messages of that one. */
interface BranchEntry {
  type: "branch";
  id: string;
  base?: string;
  keep?: number;
}

export type HistoryEntry = MessagesEntry | BranchEntry;

export type Range = [first: number, last: number];

const REFERENCE_BYTES = 8;
/** What a message takes in the indexes. */
const INDEX_BYTES = 160;

export function sharedLength<T>(one: readonly T[], other: readonly T[]): number {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}

const withoutContent = (message: Message) => JSON.stringify({ ...message, content: undefined });

/**
 * Every message that a thread has had, and the branches through them. A message's number tells its age, and tells apart
 * the versions that an edit leaves under one id. Turns write to `transcript`, and {@link takeChanges} turns that into entries.
 */
export class History {
  /** The current branch. */
  readonly transcript = new Transcript();
  #branch = "1";
  #order: number[] = [];
  readonly #branches = new Map([[this.#branch, this.#order]]);
  readonly #messages: (Message | undefined)[] = [];
  readonly #sizes: number[] = [];
  readonly #numbers = new Map<Message, number>();
  #bytes = 0;
  /** Messages from this number on belong to the current branch alone. */
  #forkedAt = 0;
  /** The messages that were written, edited or withdrawn since a client was last sent the thread. */
  readonly #unsent = new Set<number>();
  /** The last text that was taken, as it was then. If it is still being streamed, only the rest need be stored. */
  #growing?: { message: Message; length: number; fields: string };

  get branch(): string {
    return this.#branch;
  }

  get branchIds(): string[] {
    return [...this.#branches.keys()];
  }

  /** The number that the next message will get. */
  get count(): number {
    return this.#messages.length;
  }

  get bytes(): number {
    let bytes = this.#bytes + this.#order.length * REFERENCE_BYTES;
    const { changes, messages } = this.transcript;
    for (const message of changes ? new Set([...changes.edited, ...messages.slice(changes.from)]) : [])
      bytes += estimateBytes(message) - (this.#sizes[this.#numbers.get(message) ?? -1] ?? 0);
    return bytes;
  }

  /** `undefined` stands for one that was withdrawn. */
  get unsent(): (Message | undefined)[] {
    return [...this.#unsent].map((number) => this.#messages[number]);
  }

  get hasUnsent(): boolean {
    return this.#unsent.size > 0;
  }

  numberOf(message: Message): number {
    return this.#numbers.get(message) ?? Infinity;
  }

  /** The numbers of these messages. */
  rangesOf(messages: ReadonlySet<Message>): Range[] | undefined {
    const ranges: Range[] = [];
    for (const number of [...messages].map((message) => this.numberOf(message)).sort((one, other) => one - other)) {
      const last = ranges.at(-1);
      if (last && last[1] === number - 1) last[1] = number;
      else if (number < Infinity) ranges.push([number, number]);
    }
    return ranges.length > 0 ? ranges : undefined;
  }

  /** Those of these messages whose numbers are in the ranges. */
  within(ranges: Range[] | undefined, messages: readonly Message[]): ReadonlySet<Message> {
    if (!ranges?.length) return NO_MEMBERS;
    const numbers = new Set(
      ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, step) => first + step)),
    );
    return new Set(messages.filter((message) => numbers.has(this.numberOf(message))));
  }

  isUnsent(message: Message): boolean {
    return this.#unsent.has(this.numberOf(message));
  }

  /** A branch's messages; with `count`, those that it had when the thread had that many. */
  messagesOf(branch: string, count = Infinity): Message[] | undefined {
    const order = this.#branches.get(branch);
    return order?.filter((number) => number < count).map((number) => this.#messages[number] as Message);
  }

  /** How long a branch is, and its last message of some kind. */
  outline(branch: string, isWanted: (message: Message | undefined) => boolean): { length: number; last?: Message } {
    const order = this.#branches.get(branch) ?? [];
    return {
      length: order.length,
      last: this.#messages[order.findLast((number) => isWanted(this.#messages[number])) ?? -1],
    };
  }

  /** The newest branch that has the newest message with one of these ids. */
  otherBranchWith(ids: ReadonlySet<string>): string | undefined {
    if (this.#branches.size === 1 || ids.size === 0) return undefined;
    const number = this.#messages.findLastIndex((message) => message && ids.has(message.id));
    return number < 0 ? undefined : [...this.#branches].findLast(([, order]) => order.includes(number))?.[0];
  }

  /** Every message of every branch. */
  get all(): Message[] {
    return this.#messages.filter((message) => message !== undefined);
  }

  /** The entry that sets the current branch aside, and starts one with its first `keep` messages. */
  fork(keep: number): BranchEntry {
    return { type: "branch", id: String(this.#branches.size + 1), base: this.#branch, keep };
  }

  /** With `textFrom`, only what is not a call's result, from that number on, counts as sent. */
  markSent(textFrom?: number): void {
    for (const number of this.#unsent) {
      if (textFrom === undefined || (number >= textFrom && this.#messages[number]?.role !== "tool"))
        this.#unsent.delete(number);
    }
  }

  /** Has the current branch hold these messages. Where it has one already, unchanged or older than `count`, that one stays. */
  rewrite(messages: readonly Message[], count = 0): void {
    const { transcript } = this;
    const next = messages.map((message) => {
      const held = transcript.message(message.id);
      return held && (this.numberOf(held) < count || isDeepStrictEqual(held, message)) ? held : message;
    });
    const keep = sharedLength(transcript.messages, next);
    transcript.truncate(keep);
    for (const message of next.slice(keep)) transcript.insert(message);
  }

  apply(entry: HistoryEntry): void {
    if (entry.type === "branch") this.#switchTo(entry);
    else this.#record(entry);
    const from = entry.type === "messages" ? entry.from : this.#sharedWithTranscript();
    this.transcript.truncate(from);
    for (const number of this.#order.slice(from)) this.transcript.insert(this.#messages[number] as Message);
    this.transcript.forgetChanges();
  }

  /** The entries for what has been written to the transcript, by a turn or `fromClient`. */
  takeChanges(fromClient = false): HistoryEntry[] {
    const { changes, messages } = this.transcript;
    if (!changes) return [];
    const fork = changes.replaced ? this.#keepWhatWasReplaced() : [];
    let from = Math.min(changes.from, messages.length);
    const earlier = new Set(changes.edited);
    for (let index = messages.length - 1; earlier.size > 0 && index >= 0; index--)
      if (earlier.delete(messages[index] as Message)) from = Math.min(from, index);

    const entry: MessagesEntry = { type: "messages", from, order: [], put: [], sent: fromClient || undefined };
    let count = this.count;
    for (const message of messages.slice(from)) {
      const known = this.#numbers.get(message);
      const number = known ?? count++;
      entry.order.push(number);
      if (known === undefined || changes.edited.has(message)) entry.put.push([number, message]);
    }
    if (from < this.#order.length) {
      const kept = new Set(entry.order);
      entry.drop = this.#order.slice(from).filter((number) => !kept.has(number) && number >= this.#forkedAt);
    }
    this.transcript.forgetChanges();
    this.#record(entry);
    return [...fork, this.#shorten(entry)];
  }

  /** The entries that build this history from nothing. */
  toEntries(): HistoryEntry[] {
    const put = this.all.map((message): [number, Message] => [this.numberOf(message), message]);
    const entries: HistoryEntry[] = [true, false].map((isSent) => ({
      type: "messages",
      from: 0,
      order: [],
      put: put.filter(([number]) => this.#unsent.has(number) !== isSent),
      // Numbers are never used again, not even those of messages that were withdrawn.
      drop: isSent && this.count > 0 && !this.#messages.at(-1) ? [this.count - 1] : undefined,
      sent: isSent || undefined,
    }));
    let base: [id: string, order: number[]] | undefined;
    for (const [id, order] of this.#branches) {
      const keep = base ? sharedLength(base[1], order) : 0;
      if (base) entries.push({ type: "branch", id, base: base[0], keep });
      entries.push({ type: "messages", from: keep, order: order.slice(keep), put: [] });
      base = [id, order];
    }
    return [...entries, { type: "branch", id: this.#branch }];
  }

  /** The host has replaced the messages. If that leaves any out, they stay on a branch of their own. */
  #keepWhatWasReplaced(): BranchEntry[] {
    const { transcript } = this;
    const stored = this.messagesOf(this.#branch) ?? [];
    const kept = new Map(
      stored.filter((held) => isDeepStrictEqual(transcript.message(held.id), held)).map((held) => [held.id, held]),
    );
    const next = transcript.messages.map((message) => kept.get(message.id) ?? message);
    transcript.truncate(0);
    for (const message of next) transcript.insert(message);
    if (kept.size === stored.length) return [];
    const fork = this.fork(0);
    this.#switchTo(fork);
    return [fork];
  }

  #shorten(entry: MessagesEntry): MessagesEntry {
    const grown = this.#growing;
    const last = entry.put.at(-1)?.[1] as Message | undefined;
    const put = entry.put.map(([number, message]): MessagesEntry["put"][number] =>
      message === grown?.message && withoutContent(message) === grown.fields
        ? [number, (message.content as string).slice(grown.length)]
        : [number, message],
    );
    if (last) {
      const isLongText = last.role !== "tool" && typeof last.content === "string" && last.content.length > 1024;
      this.#growing = isLongText
        ? { message: last, length: (last.content as string).length, fields: withoutContent(last) }
        : undefined;
    }
    return { ...entry, put };
  }

  #sharedWithTranscript(): number {
    const { messages } = this.transcript;
    const differs = this.#order.findIndex((number, index) => this.#messages[number] !== messages[index]);
    return differs < 0 ? this.#order.length : differs;
  }

  #switchTo({ id, base, keep }: BranchEntry): void {
    if (base !== undefined) this.#branches.set(id, this.#branches.get(base)?.slice(0, keep) ?? []);
    if (base !== undefined) this.#bytes += this.#order.length * REFERENCE_BYTES;
    this.#branch = id;
    this.#order = this.#branches.get(id) as number[];
    this.#forkedAt = this.count;
  }

  #record({ from, order, put, drop = [], sent }: MessagesEntry): void {
    for (const [number, change] of put) {
      const held = this.#messages[number] as Message & { content: string };
      if (typeof change === "string") held.content += change;
      this.#put(number, typeof change === "string" ? held : change);
      if (!sent) this.#unsent.add(number);
    }
    for (const number of drop) {
      this.#put(number, undefined);
      if (!sent) this.#unsent.add(number);
    }
    this.#order.length = from;
    for (const number of order) this.#order.push(number);
  }

  #put(number: number, message: Message | undefined): void {
    const before = this.#messages[number];
    if (before) this.#numbers.delete(before);
    if (message) this.#numbers.set(message, number);
    const size = message ? INDEX_BYTES + estimateBytes(message) : 0;
    this.#bytes += size - (this.#sizes[number] ?? 0);
    this.#sizes[number] = size;
    this.#messages[number] = message;
  }
}
