import { inCleanContext } from "../clean-context.js";
import { contentToText } from "@ag-ui/core";
import { isUsers } from "../conversation/match.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import { identityOf } from "../identity.js";
import { BATCH_BYTES } from "../subscriptions/subscription.js";
import type { Lists } from "../thread-log/lists.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import { NOT_STORED, OUTPUT_TOO_LARGE, TURN_LOST } from "../turns/failures.js";
import type { Host } from "../turns/host.js";
import type { Runtime } from "../turns/runtime.js";
import type { Turn } from "../turns/turn.js";
import type { Capacity, Usage } from "./capacity.js";
import type { Exchange } from "./exchange.js";
import type { Quota } from "./quota.js";
import { type Address, ownerOf } from "./request.js";

/** What a turn takes beside its thread's messages and state. */
export const TURN_BYTES = 8 * 1024;
const NOBODY: readonly Exchange[] = [];
const NAME_LENGTH = 80;
const NAME = new RegExp(`^.{1,${NAME_LENGTH}}`, "su");

/** What the threads of one router share. */
export interface ThreadSettings {
  readonly runtime: Runtime;
  readonly host: Host;
  readonly capacity: Capacity;
  readonly quota: Quota;
  readonly lists: Lists;
  /** Whether threads are in this process's memory alone. */
  readonly isPrivate: boolean;
  /** Every turn that is in this process, by id. */
  readonly turns: Map<string, Turn>;
}

/** The start of a user message, on one line. */
export function nameFrom(content: Parameters<typeof contentToText>[0]): string | undefined {
  const words = contentToText(content)
    .slice(0, 8 * NAME_LENGTH)
    .replace(/\s+/g, " ")
    .trim();
  return NAME.exec(words)?.[0];
}

/** Whether a turn is waiting, and loses little by leaving memory. */
const givesWay = ({ canLeave, record, work }: Turn) =>
  canLeave || (record.phase === "parked" && !work.journal && record.open.every(({ kind }) => kind === "tool"));

/** A thread in this process: its log, those of its turns that are here, and whose go it is. */
export class Thread {
  readonly log: ThreadLog;
  readonly shared: ThreadSettings;
  /** The turns that are here and open. */
  readonly turns = new Map<string, Turn>();
  /** A turn that is about to come to the front, unless its gate refuses it. Until then the thread is unchanged. */
  candidate?: Turn;
  account?: string;
  /** What it takes in memory, without its turns. */
  bytes = 0;
  /** Whether a request has the thread to itself. */
  isBusy = false;
  /** Whether it is to be dropped from memory as soon as nothing needs it. */
  isUnwanted = false;
  /** The messages that are waiting for the turn in front to end, oldest first. */
  waiting: readonly Exchange[] = NOBODY;
  /** Called after anything that may have changed what it takes or needs. */
  onChange?: () => void;
  #launches?: (() => void)[];
  #watchers?: Set<() => void>;
  #uncounted = 0;

  constructor(shared: ThreadSettings, log: ThreadLog) {
    this.shared = shared;
    this.log = log;
    log.onWritten = () => this.#changed();
    log.onLost = () => this.#lose();
    log.onStuck = () => this.front?.endStreams(NOT_STORED);
  }

  /** The turn in front, if it is in this process. */
  get front(): Turn | undefined {
    const record = this.log.conversation.front;
    return record && this.turns.get(record.id);
  }

  /** Whether a turn is running that a new message has to wait for. */
  get isTaken(): boolean {
    const { front } = this;
    return front?.record.phase === "running" && front.isProtected;
  }

  /** The open turns that are in no process. */
  get orphans(): TurnRecord[] {
    return [...this.log.conversation.turns.values()].filter(({ id }) => !this.turns.has(id));
  }

  /** Whether nothing in this process needs it. */
  get isIdle(): boolean {
    return !this.isBusy && this.turns.size === 0 && this.waiting.length === 0 && !this.log.isWriting;
  }

  get usage(): Usage {
    const turns = [...this.turns.values()];
    if (this.candidate) turns.push(this.candidate);
    const bytes = turns.reduce((sum, turn) => sum + TURN_BYTES + turn.requestBytes, this.bytes);
    const isOnlyCopy = this.shared.isPrivate && this.log.conversation.turns.size > this.turns.size;
    const isWaiting = !this.isBusy && turns.length > 0 && turns.every(givesWay);
    return {
      account: this.account,
      bytes,
      turns: turns.length,
      tier: this.isIdle && !isOnlyCopy ? "idle" : isWaiting ? "waiting" : undefined,
    };
  }

  /** Resolves when the thread may have become free, or after `timeoutMs`. */
  changed(timeoutMs: number): Promise<void> {
    const watchers = (this.#watchers ??= new Set());
    return new Promise((resolve) => {
      const wake = () => (clearTimeout(timer), watchers.delete(wake), resolve());
      const timer = setTimeout(wake, timeoutMs);
      watchers.add(wake);
    });
  }

  enter(): void {
    this.isBusy = true;
    this.isUnwanted = false;
    this.onChange?.();
  }

  /** Lets the next request in, and starts the loops that this one has made ready. */
  leave(): void {
    this.isBusy = false;
    this.measure();
    this.#changed();
    const launches = this.#launches ?? [];
    this.#launches = undefined;
    for (const launch of launches) launch();
  }

  enqueue(exchange: Exchange): void {
    if (!this.waiting.includes(exchange)) this.waiting = [...this.waiting, exchange];
  }

  dequeue(exchange: Exchange): void {
    this.waiting = this.waiting.filter((other) => other !== exchange);
    this.#changed();
  }

  /** Calls the agent for a turn when the request is done with the thread, and what it did is stored. */
  launch(turn: Turn, start: () => void, inRequest = false): void {
    const launch = () =>
      void this.log.stored().then((isStored) => {
        if (isStored && !turn.ended) return turn.trace ? turn.trace.within(start) : start();
      });
    (this.#launches ??= []).push(inRequest ? launch : () => inCleanContext(launch));
  }

  /** Has a turn that the thread has no record of yet keep any other from the front. */
  propose(turn: Turn): Turn {
    this.#watch((this.candidate = turn));
    return turn;
  }

  /** Keeps a turn in this process, which makes it the thread's holder. */
  keep(turn: Turn): Turn {
    if (turn !== this.candidate) this.#watch(turn);
    else this.candidate = undefined;
    this.turns.set(turn.id, turn);
    this.log.hold(true);
    return turn;
  }

  /** Makes room for this much more, and perhaps a turn, or throws a 429 or a 503. */
  admit(account: string | undefined, bytes: number, turns: 0 | 1): void {
    this.shared.capacity.admit(account, bytes, turns);
    this.account = account;
  }

  /** The same, for the whole of what the store has, before it is read. */
  admitStored(account: string | undefined, bytes: number): void {
    this.shared.capacity.admitStored(account, Math.max(0, bytes - this.bytes));
    this.account = account;
    this.bytes = Math.max(bytes, this.bytes);
    this.onChange?.();
  }

  /** Notes that someone has just written to the thread, which exists from here on. */
  touch({ principal, owner }: Address, isRun: boolean): void {
    const { log } = this;
    const { runtime, lists } = this.shared;
    const now = Math.floor(runtime.now());
    const { createdAt = now, name = nameFrom(log.conversation.history.transcript.messages.find(isUsers)?.content) } =
      log.description;
    log.describe({ createdAt, name, updatedAt: now, ...(isRun && { lastRunAt: now }) });
    const isShared =
      runtime.settings.threadScope !== undefined &&
      principal &&
      identityOf(principal) &&
      owner !== ownerOf(undefined, principal);
    if (isShared) log.list([{ list: lists.writtenBy(principal), id: "", position: log.sessionId }]);
  }

  /** Counts the thread as it is now. */
  measure(): void {
    this.#uncounted = 0;
    this.bytes = this.log.exists || this.log.conversation.forgotten.size > 0 ? this.log.bytes : 0;
  }

  #watch(turn: Turn): void {
    const { turns, capacity, runtime } = this.shared;
    let startBytes: number | undefined;
    turns.set(turn.id, turn);
    turn.onChange = () => this.#turnChanged(turn);
    turn.outflow.onGrowth = (bytes) => {
      startBytes ??= this.bytes;
      // Not all that is written adds to the thread, so it is measured afresh: ever more rarely as it grows, to keep that linear.
      if ((this.#uncounted += bytes) < Math.max(BATCH_BYTES, this.bytes / 8)) return;
      this.measure();
      this.onChange?.();
      if (!capacity.isOverdrawn(this.account, this.bytes - startBytes)) return;
      // Not at once, since an event is on its way. If the turn has parked by then, its question stands.
      queueMicrotask(() => {
        if (turn.ended || turn.record.phase !== "running") return;
        runtime.log.warn({ turnId: turn.id, bytes: this.bytes }, "a turn has outgrown limits.memoryBytes");
        turn.fail(OUTPUT_TOO_LARGE);
      });
    };
  }

  #turnChanged(turn: Turn): void {
    if (turn.ended) {
      if (this.shared.turns.get(turn.id) === turn) this.shared.turns.delete(turn.id);
      if (this.candidate === turn) this.candidate = undefined;
      if (this.turns.get(turn.id) === turn) this.turns.delete(turn.id);
      if (turn.hasLeft && !this.shared.isPrivate) this.isUnwanted = true;
      this.log.hold(this.turns.size > 0);
      turn.onChange = turn.outflow.onGrowth = undefined;
    }
    if (turn.ended || turn.record.phase !== "running") this.measure();
    if (turn.ended) void this.log.stored();
    this.#changed();
  }

  #changed(): void {
    if (!this.candidate && !this.log.lost && !this.log.conversation.front) {
      const isBack = (turn: Turn) => turn.record.phase === "returning" && turn.hasLoop && !turn.work.journal?.replaying;
      for (const turn of this.turns.values()) if (isBack(turn)) return inCleanContext(() => turn.comeToFront());
    }
    this.onChange?.();
    if (!this.isBusy) for (const wake of this.#watchers ?? []) wake();
  }

  #lose(): void {
    const turns = [...this.turns.values()];
    const isDeleted = this.log.lost === "deleted";
    if (!isDeleted && turns.some((turn) => turn.hasLoop))
      this.shared.runtime.log.warn(
        { sessionId: this.log.sessionId },
        "this process lost its claim on a thread, and stopped work on it",
      );
    if (isDeleted) for (const exchange of this.waiting) exchange.cancel();
    for (const turn of turns) {
      if (isDeleted) turn.cancel("stop");
      else if (turn.hasLoop) turn.leave(TURN_LOST);
      else turn.withdraw();
    }
    this.#changed();
  }
}
