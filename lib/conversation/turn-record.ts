import type { TokenUsage } from "@ag-ui/core";
import type { CancelReason } from "../../types/bus.js";
import type { Principal } from "../../types/principal.js";
import type { RecordedAnswer } from "../../types/waiting.js";
import { estimateBytes } from "../protocol/size.js";
import type { SpanRef } from "../telemetry/spans.js";
import { type Call, Calls, isAtWork } from "./calls.js";
import type { Range } from "./history.js";
import { NO_ENTRIES } from "./none.js";
import { ASK_USER, NOT_APPROVED, NOT_COMPLETED, NOT_STARTED, OUTCOME_UNKNOWN } from "./results.js";
import type { ResultContent } from "./results.js";
import { askUserResult, denial, toContent } from "./results.js";
import { isAsked, isForInbox, type Outcome, type Wait } from "./waits.js";

/** What a run that failed tells its client. */
export interface Failure {
  code: string;
  message: string;
}

export type Ending =
  { type: "success"; result?: unknown } | { type: "cancelled"; reason: CancelReason } | ({ type: "error" } & Failure);

/**
 *     queued ─▶ running ⇄ parked          in front: a thread has one such turn at most
 *                ▲   │
 *        returning ◀─ aside               waiting for someone else or a timer, and then for the thread
 */
export type Phase = "queued" | "running" | "parked" | "aside" | "returning";

/** The fields of a turn that an entry may set. */
export interface TurnFields {
  phase: Phase;
  /** Its latest run. */
  runId: string;
  /** Whose message began it. */
  principal?: Principal;
  /** The span of its first run, or while it is queued, of whoever started it. */
  trace?: SpanRef;
  /** Whether it has a journal. */
  durable?: boolean;
  /** Whether the server started it or brought it back, so that no client is expected to be there. */
  unattended?: boolean;
  /** Whether it may have work under way beside its waits, which must go on if its process goes. */
  working?: boolean;
  /** Why it cannot go on. It ends with this when the thread is free, so that a reload tells of it. */
  failure?: Failure;
  /** How many messages the thread had when the turn last came to the front. */
  firstMessage: number;
  /** Ranges of message numbers that its model is not shown, since the input left them out. */
  hidden?: Range[];
  /** The last message that it wrote before it stepped aside. */
  anchor?: string;
  /** The interrupts last delivered, which a `resume` must address. */
  delivered: string[];
  /** The calls that a client has been handed, by a run that ended with them unanswered. */
  offered: string[];
  /** How many of its waits had ended when a loop with no journal was last told of them. */
  outcomesGiven?: number;
  /** How often it has been taken over since it last got anywhere. */
  recoveries: number;
  usage: TokenUsage[];
  /** The part of `usage` that no `agui.run.end` has had. */
  unreported: TokenUsage[];
  /** How many of the entries in `usage` a durable loop made outside its operations. */
  loopUsages?: number;
}

/** A turn as the thread knows it, in whichever process it runs, or in none. */
export class TurnRecord {
  readonly fields: Readonly<TurnFields> = {
    phase: "queued",
    runId: "",
    firstMessage: 0,
    delivered: [],
    offered: [],
    recoveries: 0,
    usage: [],
    unreported: [],
  };
  calls = new Calls();
  ending?: Ending;
  #waits?: Map<string, Wait>;
  #outcomes?: Map<string, Outcome>;
  #waitBytes = 0;

  /** It takes over the calls and waits of a turn that `failed`, if one is given. */
  constructor(
    readonly id: string,
    failed?: TurnRecord,
  ) {
    if (!failed) return;
    Object.assign(this.fields, failed.fields, { durable: false, recoveries: 0, usage: [], unreported: [] });
    this.calls = failed.calls;
    this.#waits = failed.#waits;
    this.#outcomes = failed.#outcomes;
    this.#waitBytes = failed.#waitBytes;
  }

  /** The open waits, by id. */
  get waits(): ReadonlyMap<string, Wait> {
    return this.#waits ?? NO_ENTRIES;
  }

  /** The waits that have ended, by id. */
  get outcomes(): ReadonlyMap<string, Outcome> {
    return this.#outcomes ?? NO_ENTRIES;
  }

  /** The memory that those take. */
  get waitBytes(): number {
    return this.#waitBytes;
  }

  get phase(): Phase {
    return this.fields.phase;
  }

  get isInFront(): boolean {
    return this.phase === "running" || this.phase === "parked";
  }

  /** Whether it has nothing to do but wait. */
  get isResting(): boolean {
    return this.phase === "parked" || this.phase === "aside";
  }

  get open(): Wait[] {
    return this.#waits ? [...this.#waits.values()] : [];
  }

  /** The answers to its questions, for a loop that starts again from its first line. */
  get answers(): RecordedAnswer[] {
    const outcomes = [...this.outcomes.values()];
    const given = new Set(outcomes.slice(0, this.fields.outcomesGiven ?? 0).map(({ wait }) => wait.requestId));
    return outcomes
      .filter(({ wait }) => wait.kind === "question" || (wait.kind === "approval" && !this.calls.get(wait.toolCallId)))
      .map(({ wait: { requestId: id, question, toolCallId }, response }) => ({
        ...structuredClone(response),
        id,
        prompt: question.prompt,
        toolCallId,
        ...(given.has(id) && { alreadyGiven: true as const }),
        ...(question.checkpoint !== undefined && { checkpoint: question.checkpoint }),
      }));
  }

  /** The wait that runs out first. A frontend call has no limit of its own while the user has a question, or work goes on. */
  get nextToExpire(): Wait | undefined {
    if (this.waits.size === 0) return undefined;
    const { open } = this;
    const timed = this.phase === "running" || open.some(isAsked) ? open.filter(({ kind }) => kind !== "tool") : open;
    return timed.reduce<Wait | undefined>(
      (next, wait) => (next && next.expiresAt <= wait.expiresAt ? next : wait),
      undefined,
    );
  }

  /** How each call's latest approval or question ended. */
  get outcomesByCall(): Map<string | undefined, Outcome> {
    return new Map([...this.outcomes.values()].map((outcome) => [outcome.wait.toolCallId, outcome]));
  }

  /** The calls that have been approved, and have yet to begin. */
  get approvedCalls(): [Call, Outcome][] {
    const outcomes = this.outcomesByCall;
    return this.calls.pending.flatMap((call): [Call, Outcome][] => {
      const outcome = outcomes.get(call.id);
      return outcome?.wait.kind === "approval" && outcome.response.approved && call.stage !== "executing"
        ? [[call, outcome]]
        : [];
    });
  }

  /** Opens a wait, or replaces the one that has its id. */
  putWait(wait: Wait): void {
    if (!this.waits.has(wait.id)) this.#waitBytes += estimateBytes(wait);
    (this.#waits ??= new Map()).set(wait.id, wait);
  }

  /** Ends a wait, if it is open. Its outcome is kept only if a loop could need to be told of it. */
  closeWait(outcome: Outcome, dropped = false): void {
    const { wait, response } = outcome;
    this.#waitBytes += estimateBytes(this.#waits?.delete(wait.id) ? response : outcome);
    if (!dropped && wait.kind !== "tool") (this.#outcomes ??= new Map()).set(wait.id, outcome);
  }

  /** The results of the server calls that nothing is working on any more, but for those that `waits` hold up. */
  resultsOfUnfinished(waits: readonly Wait[] = []): [Call, ResultContent][] {
    const { pending } = this.calls;
    if (pending.length === 0) return [];
    const spared = this.calls.withAncestors(waits.map(({ toolCallId, spawnerId }) => toolCallId ?? spawnerId));
    const unfinished = pending.filter((call) => (isAtWork(call) || call.interim) && !spared.has(call));
    const outcomes = this.outcomesByCall;
    const unapproved = new Set(this.open.flatMap(({ kind, toolCallId }) => (kind === "approval" ? toolCallId : [])));
    return unfinished.map((call) => {
      const { wait, response } = outcomes.get(call.id) ?? {};
      if (call.result) return [call, call.result];
      if (call.name === ASK_USER)
        return [call, toContent(response ? askUserResult(response) : { error: NOT_COMPLETED })];
      if (unapproved.has(call.id)) return [call, toContent({ error: NOT_APPROVED })];
      if (wait?.kind === "approval" && response && !response.approved)
        return [call, toContent(denial(response, isForInbox(wait) ? "the approver" : undefined))];
      return [call, toContent({ error: call.stage === "executing" ? OUTCOME_UNKNOWN : NOT_STARTED })];
    });
  }
}
