import type { Claim } from "../../types/store.js";
import { Conversation, type ConversationRecord, FORMAT } from "../conversation/conversation.js";
import { Refusal } from "../errors.js";
import type { Holder } from "../store/holder.js";
import type { Home, TurnCore } from "../turns/core.js";
import { TURN_LOST } from "../turns/failures.js";
import type { Runtime, Turn } from "../turns/turn.js";
import type { Capacity } from "./capacity.js";

/** What a thread takes beside its messages and state, idle and with a turn. */
const THREAD_BYTES = 1024;
export const TURN_BYTES = 8 * 1024;

/** What the threads of one router share. */
export interface Keeper {
  readonly runtime: Runtime;
  readonly holder: Holder;
  readonly capacity: Capacity;
  /** The thread is no longer held. `stored` is whether the store now has it. */
  dropped(thread: Thread, stored: boolean): void;
}

/** A thread while this process holds it: for as long as it has a turn, or a request or a write is under way. */
export class Thread implements Home {
  readonly sessionId: string;
  readonly runtime: Runtime;
  account: string | undefined;
  conversation = new Conversation({ messages: [] });
  turn?: Turn;
  /** A turn whose input is still before the gate. Until it passes, the thread is unchanged. */
  candidate?: Turn;
  /** Whether there is such a thread, and not only a claim on its key. */
  exists = false;
  /** Whether the store is behind. */
  dirty = false;
  /** Whether this process has let go of the thread, or lost it. */
  dropped = false;
  bytes: number;

  readonly #keeper: Keeper;
  #claim?: Claim;
  #holds = 0;
  #saveQueued = false;
  #writing?: Promise<unknown>;
  #watchers?: (() => void)[];

  constructor(keeper: Keeper, sessionId: string) {
    this.#keeper = keeper;
    this.runtime = keeper.runtime;
    this.sessionId = sessionId;
    const idle = keeper.capacity.usageOf(sessionId);
    this.bytes = idle?.bytes ?? 0;
    this.account = idle?.account;
  }

  /** Whether a request or a write has the thread to itself. */
  get held(): boolean {
    return this.#holds > 0;
  }

  /** Whether a client is being streamed a run. */
  get streaming(): boolean {
    return this.candidate !== undefined || Boolean(this.turn?.audience.streams.length);
  }

  isOverdrawn(added: number): boolean {
    return this.#keeper.capacity.isOverdrawn(this.account, added);
  }

  /** Resolves when the thread may have become free, or after `timeoutMs`. */
  changed(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, timeoutMs);
      (this.#watchers ??= []).push(() => (clearTimeout(timer), resolve()));
    });
  }

  /** Claims the thread and loads it. Resolves to the holder, if that is another process. */
  async claim(): Promise<string | undefined> {
    const answer = await this.#keeper.holder.claim(this.sessionId);
    if ("heldBy" in answer) return answer.heldBy;
    this.#claim = answer.claim;
    const { record } = answer;
    if (!record) return undefined;
    this.exists = true;
    if (record.format !== FORMAT) {
      this.runtime.log.error(
        { sessionId: this.sessionId, format: record.format },
        "a stored thread has a format that this release cannot read",
      );
      throw new Refusal("store_unavailable", "The conversation was stored by a newer release. Try again shortly.");
    }
    this.conversation = new Conversation(record as ConversationRecord);
    return undefined;
  }

  /** Checks that no other process has taken the thread over. If one has, the thread is `dropped`. */
  async confirm(): Promise<void> {
    await this.#write(() => ({}));
  }

  /** Keeps other requests out until {@link leave}. */
  enter(): void {
    this.#holds++;
    this.#count();
  }

  /** Resolves once the thread has been stored and released, if nothing else needs it. */
  async leave(): Promise<void> {
    if (this.#holds === 1 && !this.turn && !this.dropped) await this.#release();
    this.#holds--;
    this.#count();
    this.#watchers?.splice(0).forEach((watcher) => watcher());
  }

  background(work?: () => Promise<unknown>): void {
    this.enter();
    void (work?.() ?? Promise.resolve())
      .catch(
        (err: unknown) => err instanceof Refusal || this.runtime.log.error({ err }, "a thread could not be updated"),
      )
      .then(() => this.leave());
  }

  /** Resolves to whether the store has the thread as it is now. */
  save(): Promise<boolean> {
    this.reweigh();
    return this.#write(() => this.#change(false)).catch(() => ((this.dirty = true), false));
  }

  /** Many changes in one go, such as a batch of approved calls finishing, share one write. */
  saveSoon(): void {
    this.dirty = true;
    if (this.#saveQueued) return;
    this.#saveQueued = true;
    void Promise.allSettled([this.#writing]).then(() => {
      this.#saveQueued = false;
      if (this.dirty) void this.save();
    });
  }

  /** The turn has ended. `then` runs once that is stored, so that the client's next request finds it so anywhere. */
  retire(turn: TurnCore, then: () => void): void {
    if (turn !== this.turn) return then();
    this.turn = undefined;
    this.dirty = true;
    this.reweigh();
    this.enter();
    const stored = this.#holds === 1 ? this.leave() : this.save().then(() => this.leave());
    stored.then(then).catch((err: unknown) => this.runtime.log.error({ err }, "a run could not be ended"));
  }

  /** Empties the thread, so that releasing it deletes it. */
  erase(): void {
    this.conversation = new Conversation({ messages: [] });
    this.exists = false;
    this.dirty = true;
    this.reweigh();
  }

  /** Counts the thread against the limits as it is now. */
  reweigh(): void {
    this.grow((this.exists ? THREAD_BYTES + this.conversation.bytes : 0) - this.bytes);
  }

  /** Makes room for this much more, and perhaps a turn, or throws a 429 or a 503. */
  admit(account: string | undefined, bytes: number, turns: 0 | 1): void {
    this.#keeper.capacity.admit(account, bytes, turns);
    this.account = account;
  }

  /** Counts this much more against the limits, without weighing the whole thread again. */
  grow(bytes: number): void {
    this.bytes += bytes;
    this.#count();
    if (bytes > 0) this.#keeper.capacity.trim(this.account);
  }

  #count(): void {
    if (this.dropped) return;
    const { account, held } = this;
    const turn = this.turn ?? this.candidate;
    const awaitsTools =
      !held && turn?.phase === "parked" && turn.conversation.waits.open.every(({ kind }) => kind === "tool");
    const bytes = this.bytes + (turn ? TURN_BYTES + turn.requestBytes : 0);
    this.#keeper.capacity.record(this.sessionId, {
      account,
      bytes,
      turns: turn ? 1 : 0,
      tier: awaitsTools ? "frontend" : undefined,
    });
  }

  /** A release of a thread that has not changed leaves its record alone. */
  #change(release: boolean) {
    const record = release && !this.dirty ? undefined : this.exists ? this.conversation.toRecord() : null;
    this.dirty = false;
    return { record, release };
  }

  /** If the store is down the thread stays held, and this is tried again when the lease is next renewed. */
  async #release(): Promise<void> {
    const wasDirty = this.dirty;
    try {
      if (this.#claim) await this.#write(() => this.#change(true));
      this.#drop(this.#claim !== undefined && this.exists);
    } catch {
      this.dirty ||= wasDirty;
    }
  }

  /** Writes go one at a time, each with the thread as it is by then. */
  #write(change: () => Parameters<Holder["write"]>[2]): Promise<boolean> {
    const write = async () => {
      const written =
        !this.dropped &&
        this.#claim !== undefined &&
        (await this.#keeper.holder.write(this.sessionId, this.#claim, change()));
      if (!written) this.#lose();
      return written;
    };
    const writing = this.#writing ? this.#writing.then(write, write) : write();
    this.#writing = writing;
    return writing;
  }

  #lose(): void {
    if (this.dropped) return;
    this.runtime.log.warn(
      { sessionId: this.sessionId },
      "this process lost its claim on a thread, and stopped work on it",
    );
    this.#drop(false);
    this.candidate?.fail(TURN_LOST);
    this.turn?.fail(TURN_LOST);
  }

  #drop(stored: boolean): void {
    if (this.dropped) return;
    this.dropped = true;
    this.#keeper.dropped(this, stored);
  }
}
