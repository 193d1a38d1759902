import { randomBytes } from "node:crypto";
import { setImmediate as nextTurnOfLoop, setTimeout as sleep } from "node:timers/promises";
import type { Commit, Listing, StoredRecord, StoredThread } from "../../types/store.js";
import { Conversation, type Entry } from "../conversation/conversation.js";
import { Refusal } from "../errors.js";
import type { Log } from "../log.js";
import { STORE_TIMEOUT_MS, type StoreConnection, storeUnavailable } from "../store/connection.js";
import { withinTime } from "../time-limit.js";
import { type FormatOne, migrateFormatOne } from "./format-1.js";
import { type Description, firstSequence, FORMAT, type Head } from "./head.js";
import { Journals } from "./journals.js";
import type { Lists } from "./lists.js";

/** What the logs of one router share. */
export interface LogSettings {
  readonly agent: string;
  readonly store: StoreConnection;
  readonly lists: Lists;
  readonly log: Log;
  /** This process, as a thread's holder. */
  readonly holder: string;
  /** How far a thread may grow before its head says so. */
  readonly sizeStep: number;
  readonly onWritten: (owner: string, bytes: number) => void;
}

/** A record's body. `by` lets a log tell whether a commit whose answer it never got is there. */
interface Body {
  by: string;
  entries: unknown[];
}

const RETRY_MS = 200;
const STUCK_MS = 30_000;
/** A log is written afresh when it is this much longer than twice what it holds. */
const SLACK_BYTES = 64 * 1024;
const STORED = Promise.resolve(true);

const PROCESS_ID = randomBytes(6).toString("base64url");
let logCount = 0;

/** What a log has yet to commit. */
class Pending {
  readonly parts = new Map<string, string[]>();
  readonly erase: string[] = [];
  readonly listings = new Map<string, Listing>();
}

/**
 * A thread's one writer in this process. An entry takes effect in memory at once, and whoever must not act before it is
 * stored awaits {@link stored}. Commits go one at a time, each on the sequence number of the last, and are tried until
 * the store answers. If another process has written first, the log is `lost`, with everything that it had not stored.
 */
export class ThreadLog {
  readonly sessionId: string;
  readonly key: string;
  readonly conversation = new Conversation();
  readonly journals = new Journals();
  lost?: "taken" | "deleted";
  /** Counts what has been given to it to store. */
  changeCount = 0;
  /** How far that count had got by the last commit that landed. */
  storedCount = 0;
  onLost?: () => void;
  /** Called when a commit is over. */
  onWritten?: () => void;
  /** Called each time that a commit fails, once it has been failing for long. */
  onStuck?: () => void;

  readonly #settings: LogSettings;
  readonly #id = PROCESS_ID + (++logCount).toString(36);
  #description: Description = {};
  #held = false;
  #sequence = 0;
  /** The head as of the latest commit. */
  #head?: Head;
  #pending?: Pending;
  /** Whether the next commit must hold the whole thread, since the store has no log that it could continue. */
  #writesWhole = true;
  #size = 0;
  #writing?: Promise<boolean>;
  #next?: Promise<boolean>;

  constructor(settings: LogSettings, sessionId: string) {
    this.#settings = settings;
    this.sessionId = sessionId;
    this.key = `${settings.agent}:${sessionId}`;
  }

  get description(): Readonly<Description> {
    return this.#description;
  }

  get exists(): boolean {
    return this.#description.createdAt !== undefined;
  }

  get sequence(): number {
    return this.#sequence;
  }

  /** The other process that has the thread's turns, if one does. */
  get otherHolder(): string | undefined {
    const holder = this.#held ? undefined : this.#head?.holder;
    return holder === this.#settings.holder ? undefined : holder;
  }

  get isWriting(): boolean {
    return this.#writing !== undefined || this.#next !== undefined;
  }

  get bytes(): number {
    return this.conversation.bytes + this.journals.bytes;
  }

  append(entry: Entry): void {
    const { conversation } = this;
    const { lists } = this.#settings;
    this.collect();
    if (entry.type === "wait") this.list(lists.forOpenWait(entry.wait));
    const closed = entry.type === "answer" && conversation.turn(entry.turnId)?.waits.get(entry.waitId);
    if (closed) this.list(lists.forClosedWait(closed));
    this.#keep("", entry);
    conversation.apply(entry);
    if (entry.type === "end" && this.journals.delete(entry.turnId)) {
      this.#changes.parts.delete(entry.turnId);
      this.#changes.erase.push(entry.turnId);
    }
  }

  /** Turns what has been written to the transcript, the state and the calls into entries. */
  collect(fromClient = false): void {
    if (this.conversation.hasChanges)
      for (const entry of this.conversation.takeChanges(fromClient)) this.#keep("", entry);
  }

  /** Adds to a turn's journal. */
  note(turnId: string, text: string): void {
    this.journals.add(turnId, text);
    this.#keep(turnId, text);
  }

  list(listings: Listing[]): void {
    for (const listing of listings) this.#changes.listings.set(`${listing.list} ${listing.id}`, listing);
  }

  describe(changes: Description): void {
    Object.assign(this.#description, changes);
    void this.#changes;
  }

  /** Says whether any of the thread's turns is in this process, so that others send their requests here. */
  hold(held: boolean): void {
    if (held !== this.#held) void this.#changes;
    this.#held = held;
  }

  /** Resolves `true` once everything so far is stored, however long the store is down, and `false` if the log is lost. */
  stored(): Promise<boolean> {
    if (this.lost) return Promise.resolve(false);
    this.collect();
    if (!this.#pending || !this.exists) return this.#writing ?? STORED;
    if (!this.#settings.store.isPrivate) return (this.#next ??= this.#commitNext());
    const commit = this.#takeCommit();
    this.#sequence = commit.sequence;
    this.storedCount = this.changeCount;
    return this.#settings.store.call((store) => store.commit(commit));
  }

  /** As {@link stored}, but it rejects with a 503 after `ms`. The commit is still tried after that. */
  storedWithin(ms = STORE_TIMEOUT_MS): Promise<boolean> {
    const stored = this.stored();
    if (!this.isWriting) return stored;
    return withinTime(ms, "", () => stored).catch(() => Promise.reject(storeUnavailable()));
  }

  /** Commits what is not worth holding the thread up for. If the store does not take it at once, the log is given up. */
  storeIfPossible(): void {
    const { store } = this.#settings;
    if (store.isPrivate || this.#held || this.isWriting) return void this.stored();
    if (!this.#pending || !this.exists) return;
    const commit = this.#takeCommit();
    const landed = (isStored: boolean) => {
      this.#sequence = commit.sequence;
      this.#writing = undefined;
      if (!isStored) this.lose();
      this.onWritten?.();
      return isStored;
    };
    this.#writing = store.call((storage) => storage.commit(commit)).then(landed, () => landed(false));
  }

  /** Reads what other processes have written, if any have and `isWanted` says so on seeing the head. That may throw. */
  async refresh(isWanted: (head: Head & { bytes: number }) => boolean): Promise<void> {
    const { store } = this.#settings;
    if (store.isPrivate) return;
    if (this.isWriting) await this.storedWithin();
    if (this.lost || (this.#held && this.isWriting)) return;
    const before = this.#sequence;
    const latest = await store.call((storage) => storage.read(this.key));
    const head = latest && (JSON.parse(latest.head) as Head);
    // A turn here may have written since the read was sent, so the answer can be ahead of this log's commits, or behind.
    const sequence = latest?.sequence ?? 0;
    if (sequence === before || (head?.writer === this.#id && (this.#held || sequence > before))) return;
    // A store that has lost the thread has given it to nobody, so a turn that is under way here may as well finish.
    if (!latest && this.#held && this.conversation.front?.phase === "running") return;
    if (!latest || !head || this.#held || this.#pending || latest.sequence < this.#sequence) return this.lose(head);
    if (!isWanted({ bytes: latest.head.length, ...head })) return;
    const found =
      head.bytes === undefined ? latest : await store.call((storage) => storage.read(this.key, this.#sequence));
    if (found) this.#load(found);
    else this.lose();
  }

  /** Gives the log up, since the store has something else: `head`, or nothing. */
  lose(head?: Head): void {
    if (this.lost) return;
    this.lost = head?.forgotten ? "deleted" : "taken";
    this.onLost?.();
  }

  get #changes(): Pending {
    this.changeCount++;
    return (this.#pending ??= new Pending());
  }

  #keep(part: string, entry: Entry | string): void {
    const { parts } = this.#changes;
    if (this.#settings.store.isPrivate || (part === "" && this.#writesWhole)) return;
    const texts = parts.get(part) ?? [];
    parts.set(part, texts);
    texts.push(typeof entry === "string" ? entry : JSON.stringify(entry));
  }

  #load({ sequence, head: text, records }: StoredThread): void {
    const { conversation, sessionId } = this;
    const head = JSON.parse(text) as Head;
    this.#sequence = sequence;
    if (head.format === 1) return this.#migrate(head as unknown as FormatOne);
    if (head.format !== FORMAT) {
      this.#settings.log.error(
        { sessionId, format: head.format },
        "a stored thread has a format that this release cannot read",
      );
      this.lose();
      throw new Refusal("store_unavailable", "The conversation was stored by a newer release. Try again shortly.");
    }
    const { threadId, owner, account, name, archived, createdAt, updatedAt, lastRunAt, forgotten } = (this.#head =
      head);
    this.#description = { threadId, owner, account, name, archived, createdAt, updatedAt, lastRunAt };
    this.#writesWhole = forgotten !== undefined;
    if (forgotten) conversation.apply({ type: "reset", forgotten });
    for (const { part, body } of records.sort((one, other) => one.sequence - other.sequence)) {
      const { entries } = JSON.parse(body) as Body;
      if (part !== "") for (const note of entries) this.journals.add(part, JSON.stringify(note));
      else {
        this.#size = body.length + ((entries[0] as Entry).type === "reset" ? 0 : this.#size);
        for (const entry of entries as Entry[]) conversation.apply(entry);
      }
    }
    for (const turnId of this.journals.turnIds) if (!conversation.turns.has(turnId)) this.journals.delete(turnId);
  }

  /** Only in memory: the thread is stored in this format when it is next written. */
  #migrate(record: FormatOne): void {
    if (record.held) {
      this.lose();
      throw new Refusal("store_unavailable", "An earlier release still has the conversation. Try again shortly.");
    }
    const now = Date.now();
    for (const entry of migrateFormatOne(record, `${this.key}:1`, now)) this.conversation.apply(entry);
    this.#description = { createdAt: now, updatedAt: now };
  }

  async #commitNext(): Promise<boolean> {
    await this.#writing;
    // What is written in the same turn of the event loop goes with it.
    await nextTurnOfLoop();
    this.#next = undefined;
    if (this.lost) return false;
    return (this.#writing = this.#commit(this.#takeCommit()).finally(() => {
      this.#writing = undefined;
      this.onWritten?.();
    }));
  }

  #takeCommit(): Commit {
    const { conversation, key } = this;
    const { lists, store } = this.#settings;
    this.collect();
    if (this.#writesWhole)
      for (const { open } of conversation.known) for (const wait of open) this.list(lists.forOpenWait(wait));
    const { parts, erase, listings } = this.#changes;
    this.#pending = undefined;
    const expected = this.#sequence;
    const bytes = store.isPrivate || !(this.#writesWhole || parts.has("")) ? undefined : conversation.bytes;
    if (bytes !== undefined && (this.#writesWhole || this.#size > 2 * bytes + SLACK_BYTES)) {
      parts.set(
        "",
        conversation.toEntries().map((entry) => JSON.stringify(entry)),
      );
      if (expected > 0) erase.push("");
      this.#size = 0;
    }
    const records = [...parts].map(([part, texts]) => ({
      part,
      body: `{"by":"${this.#id}","entries":[${texts.join(",")}]}`,
    }));
    const written = records.find(({ part }) => part === "")?.body.length ?? 0;
    this.#size += written;
    if (written > 0) this.#settings.onWritten(this.#description.owner ?? "", written);

    const before = this.#head;
    const head = (this.#head = this.#headNow(bytes));
    const text = store.isPrivate ? undefined : JSON.stringify(head);
    const isSame = before !== undefined && text !== undefined && text === JSON.stringify(before);
    const sequence = this.#writesWhole ? Math.max(expected + 1, firstSequence()) : expected + 1;
    this.#writesWhole = false;
    let keepUntil = 0;
    for (const { waits } of conversation.turns.values())
      for (const wait of waits.values()) keepUntil = Math.max(keepUntil, Math.ceil(wait.expiresAt));
    return {
      key,
      expected,
      sequence,
      head: isSame ? undefined : text,
      erase,
      records,
      listings: [...(isSame ? [] : lists.forHead(this.sessionId, before, head)), ...listings.values()],
      keepUntil,
    };
  }

  #headNow(conversationBytes: number | undefined): Head {
    const { holder, sizeStep, store } = this.#settings;
    const before = this.#head;
    const { conversation } = this;
    const hasWork = !store.isPrivate && [...conversation.turns.values()].some((turn) => conversation.canProceed(turn));
    let wakeAt = hasWork && !this.#held ? 0 : Infinity;
    for (const turn of this.conversation.turns.values())
      wakeAt = Math.min(wakeAt, turn.nextToExpire?.expiresAt ?? Infinity);
    // Kept as they were while they are near enough, so that most commits leave the head and the lists alone.
    const roughly = (last: number | undefined, now: number, step: number) =>
      last !== undefined && Math.abs(now - last) <= Math.max(step, last / 8) ? last : now;
    const bytes = conversationBytes === undefined ? (before?.bytes ?? 0) : conversationBytes + this.journals.bytes;
    return {
      format: FORMAT,
      ...this.#description,
      writer: this.#id,
      holder: this.#held ? holder : undefined,
      working: (hasWork && this.#held) || undefined,
      wakeAt: wakeAt < Infinity ? wakeAt : undefined,
      bytes: roughly(before?.bytes, Math.max(bytes, this.journals.bytes), SLACK_BYTES),
      size: roughly(before?.updatedAt === this.#description.updatedAt ? before?.size : undefined, this.#size, sizeStep),
    };
  }

  async #commit(commit: Commit): Promise<boolean> {
    const { store } = this.#settings;
    const { changeCount } = this;
    const startedAt = Date.now();
    for (let isInDoubt = false; !this.lost;) {
      try {
        if (await store.call((storage) => storage.commit(commit))) break;
        const after = isInDoubt ? commit.expected : undefined;
        const found = await store.call((storage) => storage.read(this.key, after));
        if (found && this.#wrote(found, commit)) break;
        if (found || commit.expected === 0 || this.conversation.turns.size > 0)
          this.lose(found && (JSON.parse(found.head) as Head));
        else commit = this.#restoration();
      } catch {
        isInDoubt = true;
        if (Date.now() - startedAt > STUCK_MS) this.onStuck?.();
        if (store.closed) this.lose();
        else await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
    this.#sequence = commit.sequence;
    if (!this.lost) this.storedCount = changeCount;
    return !this.lost;
  }

  #wrote({ sequence, head, records }: StoredThread, commit: Commit): boolean {
    const isOurs = (record: StoredRecord) =>
      record.sequence === commit.sequence && record.body.startsWith(`{"by":"${this.#id}"`);
    return sequence === commit.sequence ? (JSON.parse(head) as Head).writer === this.#id : records.some(isOurs);
  }

  /** The store has lost the thread, which a deletion would not do. With no turn left to run twice, it is safe to write it again. */
  #restoration(): Commit {
    this.#sequence = 0;
    this.#head = undefined;
    this.#writesWhole = true;
    return this.#takeCommit();
  }
}
