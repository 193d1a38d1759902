import type { Message } from "@ag-ui/core";
import type { Decision } from "../../types/inbox.js";
import { estimateBytes } from "../protocol/size.js";
import { type Call, Calls } from "./calls.js";
import type { SentState } from "./client-state.js";
import { History, type HistoryEntry } from "./history.js";
import { NO_ENTRIES, NO_MEMBERS } from "./none.js";
import { saysNotRun } from "./results.js";
import { SharedState, type StateEntry } from "./state.js";
import { type Ending, type TurnFields, TurnRecord } from "./turn-record.js";
import { type Audience, audienceOf, isAsked, isForInbox, type Outcome, toDecision, type Wait } from "./waits.js";

/** What is remembered of a wait that has ended, so that a late or repeated answer gets the right reply. */
interface ClosedWait extends Audience {
  turnId: string;
  /** Whether it went with its turn, so that nobody heard any answer. */
  dropped?: boolean;
}

/** A run that took effect. */
interface Request {
  runId: string;
  digest: string;
  turnId: string;
}

/** Starts a thread afresh, with what it keeps beside its messages, state and turns. */
interface ResetEntry {
  type: "reset";
  forgotten?: string[];
  pinned?: string[];
  closed?: [string, ClosedWait][];
  decisions?: Decision[];
  requests?: Request[];
  sentStates?: SentState[];
  sentCount?: number;
  /** The state, if clients have been sent it. */
  state?: unknown;
}

/** One change to a thread. Any change to this layout needs a new stored format, and a migration from each older one. */
export type Entry =
  | HistoryEntry
  | StateEntry
  | ResetEntry
  /** A client has been sent the thread. With `textFrom`, it left before the end: see {@link History.markSent}. */
  | { type: "sent"; state?: SentState; textFrom?: number }
  | ({ type: "request" } & Request)
  /** Opens a turn or changes it. One that `inherits` takes over the calls and waits of the last, which failed. */
  | { type: "turn"; turnId: string; fields: Partial<TurnFields>; inherits?: boolean }
  | { type: "calls"; turnId: string; calls: Call[]; replace?: boolean }
  | { type: "wait"; turnId: string; wait: Wait }
  | ({ type: "answer"; turnId: string; waitId: string; dropped?: boolean } & Omit<Outcome, "wait">)
  | { type: "outcomes"; turnId: string; outcomes: Outcome[] }
  /** An approved call has run, so no fork may leave it out. */
  | { type: "pin"; callId: string }
  | { type: "end"; turnId: string; ending: Ending };

const REMEMBERED_REQUESTS = 64;
const REMEMBERED_STATES = 16;
/** What the objects of a thread take with no messages in it, as measured on Node 24. */
const BASE_BYTES = 6 * 1024;
const ID_BYTES = 160;

/** What a thread holds, as data: its entries, applied in order. */
export class Conversation {
  history = new History();
  state = new SharedState();
  /** The turns that have not ended, oldest first. */
  turns = new Map<string, TurnRecord>();
  /** The turn that was in front last, if it has ended. If it failed, it may have waits that `resume` can still take up. */
  last?: TurnRecord;
  decisions: Decision[] = [];
  requests: Request[] = [];
  /** The ids of the messages that the thread had when it was deleted. */
  forgotten: ReadonlySet<string> = NO_MEMBERS;
  sentStates: SentState[] = [];
  /** How many messages the thread had, and the state's revision, when a client was last sent them. */
  sent = { count: 0, stateRevision: 0 };
  #closed?: Map<string, ClosedWait>;
  /** The approved calls that have run. */
  #pinned?: Set<string>;
  #keptBytes = 0;

  get closed(): ReadonlyMap<string, ClosedWait> {
    return this.#closed ?? NO_ENTRIES;
  }

  get front(): TurnRecord | undefined {
    for (const turn of this.turns.values()) if (turn.isInFront) return turn;
    return undefined;
  }

  /** The turn that a client's answers are for. */
  get current(): TurnRecord | undefined {
    return this.front ?? this.last;
  }

  /** Whether a turn is waiting for the thread with an outcome to tell. It goes before any that has not begun. */
  get hasReturning(): boolean {
    for (const { phase } of this.turns.values()) if (phase === "returning") return true;
    return false;
  }

  /** Whether {@link takeChanges} has any. */
  get hasChanges(): boolean {
    if (this.history.transcript.changes || this.state.hasChanges || this.last?.calls.hasChanges) return true;
    for (const { calls } of this.turns.values()) if (calls.hasChanges) return true;
    return false;
  }

  get isStateUnsent(): boolean {
    return this.state.revision !== this.sent.stateRevision;
  }

  get bytes(): number {
    let bytes = BASE_BYTES + this.history.bytes + this.state.bytes + this.#keptBytes + (this.last?.waitBytes ?? 0);
    for (const turn of this.turns.values()) bytes += turn.waitBytes;
    return bytes + (this.sentStates.length > 0 ? estimateBytes(this.sentStates) : 0);
  }

  /** The open turns, and the last. */
  get known(): TurnRecord[] {
    const open = [...this.turns.values()];
    return this.last ? [this.last, ...open] : open;
  }

  turn(id: string): TurnRecord | undefined {
    return this.turns.get(id) ?? (this.last?.id === id ? this.last : undefined);
  }

  /** Whether an open turn could get further, if it were in a process. */
  canProceed({ phase, isResting, fields }: TurnRecord): boolean {
    if (phase === "queued") return !this.front && !this.hasReturning;
    return fields.failure ? !this.front : !isResting || fields.working === true;
  }

  /** Whether no fork may leave this message out: it is unsent, an approved call's, or where a turn stepped aside. */
  isPinned(message: Message): boolean {
    if (message.role === "tool" && this.#pinned?.has(message.toolCallId)) return true;
    // Nothing is lost with the news that a call did not run.
    if (this.history.isUnsent(message) && !saysNotRun(message)) return true;
    if (message.role === "assistant" && message.toolCalls?.some(({ id }) => this.#pinned?.has(id))) return true;
    for (const { fields } of this.turns.values()) if (fields.anchor === message.id) return true;
    return false;
  }

  apply(entry: Entry): void {
    switch (entry.type) {
      case "messages":
      case "branch":
        return this.history.apply(entry);
      case "state":
        return this.state.apply(entry);
      case "reset":
        return this.#reset(entry);
      case "sent":
        this.history.markSent(entry.textFrom);
        if (entry.textFrom === undefined) this.sent.count = this.history.count;
        if (!entry.state) return;
        this.sentStates = [...this.sentStates, entry.state].slice(-REMEMBERED_STATES);
        return void (this.sent.stateRevision = this.state.revision);
      case "request":
        if (this.requests.push(entry) > REMEMBERED_REQUESTS) this.requests.shift();
        return;
      case "pin":
        return void (this.#pinned ??= new Set()).add(entry.callId);
      case "turn":
        Object.assign((this.turn(entry.turnId) ?? this.#open(entry.turnId, entry.inherits)).fields, entry.fields);
        if (entry.fields.phase === "running") this.last = undefined;
        return;
      default:
        return this.#applyToTurn(this.turn(entry.turnId) as TurnRecord, entry);
    }
  }

  /** The entries for what turns have written to the transcript, the state and their calls. They are applied already. */
  takeChanges(fromClient = false): Entry[] {
    const entries: Entry[] = this.history.takeChanges(fromClient);
    if (this.state.hasChanges) entries.push(this.state.takeChanges());
    for (const { id: turnId, calls } of this.known)
      if (calls.hasChanges) entries.push({ type: "calls", turnId, calls: calls.takeChanges() });
    return entries;
  }

  /** The entries that build this conversation from nothing. */
  toEntries(): Entry[] {
    const { decisions, requests, sentStates, isStateUnsent } = this;
    const sentCount = this.sent.count;
    const kept = { forgotten: [...this.forgotten], pinned: [...(this.#pinned ?? [])], closed: [...this.closed] };
    const { value } = this.state;
    return [
      { type: "reset", ...kept, decisions, requests, sentStates, sentCount, state: isStateUnsent ? undefined : value },
      ...(isStateUnsent ? [{ type: "state", snapshot: value } as const] : []),
      ...this.history.toEntries(),
      ...this.known.flatMap(({ id: turnId, fields, calls, open, outcomes, ending }): Entry[] => [
        { type: "turn", turnId, fields },
        { type: "calls", turnId, calls: calls.all },
        { type: "outcomes", turnId, outcomes: [...outcomes.values()] },
        ...open.map((wait): Entry => ({ type: "wait", turnId, wait })),
        ...(ending ? [{ type: "end", turnId, ending } as const] : []),
      ]),
    ];
  }

  #reset({ forgotten, pinned, closed, decisions = [], requests = [], sentStates = [], ...sent }: ResetEntry): void {
    Object.assign(this, new Conversation(), { decisions, requests, sentStates, last: undefined });
    this.state = new SharedState(sent.state);
    this.sent.count = sent.sentCount ?? 0;
    this.forgotten = new Set(forgotten);
    this.#pinned = new Set(pinned);
    this.#closed = new Map(closed);
    this.#keptBytes = estimateBytes(decisions) + ID_BYTES * (this.closed.size + this.forgotten.size);
  }

  #open(id: string, inherits = false): TurnRecord {
    const turn = new TurnRecord(id, inherits ? this.last : undefined);
    if (inherits) {
      for (const { wait } of turn.outcomes.values()) Object.assign(this.closed.get(wait.id) ?? {}, { turnId: id });
      this.last = undefined;
    }
    this.turns.set(id, turn);
    return turn;
  }

  #applyToTurn(
    turn: TurnRecord,
    entry: Extract<Entry, { type: "calls" | "wait" | "answer" | "outcomes" | "end" }>,
  ): void {
    switch (entry.type) {
      case "calls":
        if (entry.replace) turn.calls = new Calls();
        for (const call of entry.calls) turn.calls.put(call);
        return void turn.calls.takeChanges();
      case "wait":
        return turn.putWait(entry.wait);
      case "answer":
        return this.#close(turn, entry);
      case "outcomes":
        for (const outcome of entry.outcomes) turn.closeWait(outcome);
        return;
      case "end":
        turn.ending = entry.ending;
        this.turns.delete(turn.id);
        if (turn.isInFront) this.last = turn;
    }
  }

  #close(turn: TurnRecord, { waitId, response, by, at, dropped }: Extract<Entry, { type: "answer" }>): void {
    const wait = turn.waits.get(waitId) as Wait;
    const outcome = { wait, response, by, at };
    turn.closeWait(outcome, dropped);
    if (!isAsked(wait) && !turn.fields.delivered.includes(waitId)) return;
    const audience = isForInbox(wait) && audienceOf(wait);
    (this.#closed ??= new Map()).set(waitId, { turnId: turn.id, dropped, ...audience });
    this.#keptBytes += ID_BYTES;
    if (wait.kind !== "approval" && !audience) return;
    this.decisions.push(toDecision(turn.id, outcome));
    this.#keptBytes += estimateBytes(this.decisions.at(-1));
  }
}
