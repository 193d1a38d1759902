import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { RequestEvent } from "../../types/bus.js";
import type { Principal } from "../../types/principal.js";
import { inCleanContext } from "../clean-context.js";
import type { Conversation } from "../conversation/conversation.js";
import { type Reply, unanswered } from "../conversation/interrupts.js";
import { questionIn } from "../conversation/question.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import { isAsked, isForInbox, type Outcome, toDecision, type Wait } from "../conversation/waits.js";
import { identityOf, personOf, withoutClaims } from "../identity.js";
import { validatorFor } from "../options/host-schema.js";
import { isObject } from "../protocol/json.js";
import { Violation } from "../protocol/violation.js";
import { instruments } from "../telemetry/metrics.js";
import { reportWait } from "../telemetry/waits.js";
import { inboxRequestOf } from "../thread-log/lists.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import { parseArguments } from "../tools/arguments.js";
import type { Runtime } from "./runtime.js";
import { amendResult } from "./tool-calls.js";

export type Request = Omit<RequestEvent, "turnId">;

type Details = Pick<Wait, "kind" | "requestId"> & Partial<Wait>;

export const sameArguments = (one: string | undefined, other: string | undefined): boolean =>
  isDeepStrictEqual(parseArguments(one), parseArguments(other));

export function newWait({ now }: Runtime, lastsMs: number, details: Details): Wait {
  const createdAt = Math.floor(now());
  return {
    id: `int-${randomUUID()}`,
    question: { prompt: "" },
    createdAt,
    expiresAt: createdAt + Math.ceil(lastsMs),
    ...details,
  };
}

/** The wait for a question or an approval. Throws for a request that cannot be put to anyone. */
export function waitFor(
  runtime: Runtime,
  turn: TurnRecord,
  request: Request,
  caller: Principal | undefined,
  details: Partial<Wait>,
): Wait {
  const { id: requestId, kind = "question", argsSchema, subagentRunId } = request;
  if (typeof requestId !== "string") throw new Violation("id must be a string");
  if (kind !== "question" && kind !== "approval") throw new Violation('kind must be "question" or "approval"');
  const question = questionIn(request);
  if (argsSchema) validatorFor(argsSchema);
  const { limits, givenLimits } = runtime.settings;
  const { timeoutMs = Infinity, to, relay } = question;
  // A default stands in for a timeout, and does not cut the agent's own short. A remote agent has no such say.
  const { questionMs = Infinity, inboxMs = Infinity } = timeoutMs < Infinity && !relay ? givenLimits : limits;
  const { principal: starter } = turn.fields;
  return newWait(runtime, Math.min(timeoutMs, to ? inboxMs : questionMs), {
    kind,
    requestId,
    question,
    subagentRunId: question.relay?.subagentRunId ?? subagentRunId,
    argsSchema,
    requestedBy: withoutClaims(caller),
    startedBy: starter && identityOf(starter) !== identityOf(caller) ? personOf(starter) : undefined,
    timesOut: to !== undefined || timeoutMs <= questionMs,
    ...details,
  });
}

const filings = new WeakMap<Wait, string>();

/** The same for the same person's same call, however its arguments are written. */
function filingOf(wait: Wait): string {
  const sorted = (_: string, value: unknown) =>
    isObject(value)
      ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
      : value;
  const { call, requestedBy } = wait;
  if (!filings.has(wait))
    filings.set(wait, JSON.stringify([call?.name, identityOf(requestedBy), parseArguments(call?.arguments)], sorted));
  return filings.get(wait) as string;
}

/** Whether the same person's same call is waiting for approval already. */
export function isFiled({ turns }: Conversation, wait: Wait): boolean {
  const filing = wait.call && filingOf(wait);
  const isSame = (other: Wait) => isForInbox(other) && filingOf(other) === filing;
  return filing !== undefined && [...turns.values()].some(({ open }) => open.some(isSame));
}

export function idsOf({ settings }: Runtime, log: ThreadLog, turnId: string) {
  return { turnId, agent: settings.name, threadId: log.description.threadId ?? "", sessionId: log.sessionId };
}

/** A notification is nobody's request, and must not be sent for what a crash could undo. */
function notifyOnceStored(log: ThreadLog, notify: () => void): void {
  inCleanContext(() => void log.stored().then((stored) => stored && notify()));
}

export function openWait(runtime: Runtime, log: ThreadLog, turnId: string, wait: Wait): void {
  const { to } = wait.question;
  log.append({ type: "wait", turnId, wait });
  if (!wait.requestedBy && (to?.ids?.length || to?.scopes?.length))
    runtime.log.warnOnce(
      { turnId },
      'the turn has no principal, as with auth: false, so nobody has an inbox and only answer(id, { by: "host" }) can decide a request',
    );
  if (!runtime.settings.store && log.conversation.turn(turnId)?.fields.durable)
    runtime.log.warnOnce(
      { turnId },
      "a durable turn is waiting in memory, and will not survive a restart; give the router a store",
    );
  if (to)
    notifyOnceStored(log, () =>
      runtime.channel.announce("inbox.opened", {
        ...idsOf(runtime, log, turnId),
        request: inboxRequestOf(wait),
        to: structuredClone(to),
      }),
    );
}

export function announceClosed(runtime: Runtime, log: ThreadLog, turnId: string, outcome: Outcome): void {
  const decision = structuredClone(toDecision(turnId, outcome));
  runtime.channel.announce("inbox.closed", { ...idsOf(runtime, log, turnId), decision });
}

export function announceResponse({ channel }: Runtime, turnId: string, { wait, response, by }: Outcome): void {
  if (!isAsked(wait) || !channel.isHeard("hitl.responded")) return;
  // A copy, since the thread keeps the original.
  channel.announce("hitl.responded", {
    ...structuredClone(response),
    turnId,
    id: wait.requestId,
    ...(typeof by === "object" && { principal: by }),
  });
}

/** Ends a wait, wherever its turn is. One that is `dropped` goes with its turn, and no loop hears of it. */
export function closeWait(
  runtime: Runtime,
  log: ThreadLog,
  turnId: string,
  { wait, response }: Reply,
  by?: Outcome["by"],
  dropped?: true,
): Outcome {
  const outcome = { wait, response, by, at: runtime.now() };
  log.append({
    type: "answer",
    turnId,
    waitId: wait.id,
    response,
    by: by === "host" ? by : withoutClaims(by),
    at: outcome.at,
    dropped,
  });
  const trace = log.conversation.turn(turnId)?.fields.trace;
  if (trace || instruments()) notifyOnceStored(log, () => reportWait(idsOf(runtime, log, turnId), trace, outcome));
  if (isForInbox(wait)) notifyOnceStored(log, () => announceClosed(runtime, log, turnId, outcome));
  return outcome;
}

export function dropWaits(runtime: Runtime, log: ThreadLog, turn: TurnRecord, waits: readonly Wait[]): Outcome[] {
  return waits.map((wait) => closeWait(runtime, log, turn.id, unanswered(wait, "cancelled"), undefined, true));
}

/** Gives up what the last turn left for `resume` when it failed. Returns whether there was anything. */
export function abandonFailedTurn(runtime: Runtime, log: ThreadLog): boolean {
  const { last, history } = log.conversation;
  if (!last?.waits.size) return false;
  for (const [call, result] of last.resultsOfUnfinished()) {
    amendResult(history.transcript, call.id, result);
    last.calls.finish(call);
  }
  dropWaits(runtime, log, last, last.open);
  return true;
}
