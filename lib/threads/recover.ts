import { randomUUID } from "node:crypto";
import { contentToText } from "@ag-ui/core";
import type { RunFacts } from "../../types/run.js";
import { type Reply, unanswered } from "../conversation/interrupts.js";
import { lastUserMessage } from "../conversation/model-view.js";
import type { Failure, TurnRecord } from "../conversation/turn-record.js";
import { isAsked, isForClient, isForInbox, isLong, type Outcome } from "../conversation/waits.js";
import { factsOf } from "../turns/facts.js";
import { NO_AGENT, TURN_LOST } from "../turns/failures.js";
import type { Input } from "../turns/output.js";
import { Turn } from "../turns/turn.js";
import { newTurnId } from "../turns/turn-id.js";
import { abandonFailedTurn, announceResponse, closeWait } from "../turns/waiting.js";
import { type Thread, TURN_BYTES } from "./thread.js";

// An orphan is an open turn that is in no process: its process has gone, or it has left memory, or it has yet to start.

/** A turn that has been taken over this often with nothing to show for it is what brings its processes down. */
const MAX_RECOVERIES = 3;

/** What a turn that the server started was started with. It is the first line of its journal. */
function startOf({ log }: Thread, { id }: TurnRecord): Extract<Input, { type: "queued" }> | undefined {
  const { item } = JSON.parse(log.journals.get(id)?.[0] ?? "{}") as { item?: Input };
  return item?.type === "queued" ? item : undefined;
}

function adopt(thread: Thread, record: TurnRecord, given?: RunFacts): Turn {
  const { runtime } = thread.shared;
  const facts =
    given ??
    factsOf(
      {
        principal: record.fields.principal,
        ...startOf(thread, record)?.facts,
        runId: record.phase === "queued" ? record.fields.runId : randomUUID(),
      },
      runtime.log,
    );
  return thread.keep(new Turn(runtime, thread.log, record.id, facts));
}

/** The turn for a record, to be ended: the one that is here, or else one with no loop. */
export function endTurnOf(thread: Thread, record: TurnRecord): Turn {
  return thread.turns.get(record.id) ?? adopt(thread, record);
}

export const isReplayable = ({ shared }: Thread, { fields, ending }: TurnRecord): boolean =>
  Boolean(fields.durable) && !ending && shared.host.isDurable;

/** Whether the user has a question or an approval open whose loop no replay can bring back. */
const asksUserWithoutLoop = (thread: Thread, record: TurnRecord): boolean =>
  !isReplayable(thread, record) && record.open.some((wait) => isAsked(wait) && isForClient(wait));

/** Has a durable turn's loop run again, against its journal. */
export function replay(thread: Thread, record: TurnRecord): Turn {
  thread.admit(thread.account, TURN_BYTES, 1);
  const turn = adopt(thread, record);
  turn.expectReplay();
  thread.launch(turn, () => {
    turn.startReplay();
    turn.noteLoop();
    thread.shared.host.start(turn);
  });
  return turn;
}

/** Gives the turn that failed last a successor, which has its calls and waits. */
export function reopenFailedTurn(
  thread: Thread,
  turnId = newTurnId(thread.shared.runtime, thread.log.key),
): TurnRecord {
  thread.log.append({ type: "turn", turnId, fields: { phase: "parked" }, inherits: true });
  return thread.log.conversation.turns.get(turnId) as TurnRecord;
}

/** Has the host's `resume` take a turn over, unless it turns out to be still waiting for its client. */
export function prepareResume(thread: Thread, record: TurnRecord, facts?: RunFacts, inRequest = false): Turn {
  const turn = adopt(thread, record, facts);
  if (record.fields.durable) turn.set({ durable: false });
  function resume(): void {
    if (record.phase === "parked") return turn.leave();
    if (record.phase === "running") turn.beginStreamlessRun();
    turn.noteLoop();
    thread.shared.host.resume(turn, contentToText(lastUserMessage(turn.work.history)?.content));
  }
  thread.launch(turn, resume, inRequest);
  return turn;
}

/** Ends an orphan's wait, which may give the turn something to do. */
export function answerOrphan(
  thread: Thread,
  record: TurnRecord,
  reply: Reply,
  by?: Outcome["by"],
  announce = true,
): void {
  const { log } = thread;
  const { runtime } = thread.shared;
  const outcome = closeWait(runtime, log, record.id, reply, by);
  if (announce && runtime.settings.agent)
    void log.stored().then((isStored) => isStored && announceResponse(runtime, record.id, outcome));
  // `resume` starts from its first line, so it waits for all that the user was asked, unless that would hold up someone else's approval.
  const isApproved = isForInbox(reply.wait) && reply.response.approved === true;
  const isWaiting = !isApproved && asksUserWithoutLoop(thread, record);
  const phase =
    record.phase === "aside" ? "returning" : record.phase === "parked" && !isWaiting ? "running" : record.phase;
  log.append({ type: "turn", turnId: record.id, fields: { phase, ...(isLong(reply.wait) && { unattended: true }) } });
}

function expire(thread: Thread, record: TurnRecord): void {
  const now = thread.shared.runtime.now();
  for (let wait; !record.ending && (wait = record.nextToExpire) && wait.expiresAt <= now;) {
    if (wait.timesOut) answerOrphan(thread, record, unanswered(wait, "expired"));
    else endTurnOf(thread, record).cancel("expired");
  }
}

function startQueued(thread: Thread, record: TurnRecord): void {
  const { log } = thread;
  const { host, runtime } = thread.shared;
  const { message } = startOf(thread, record) as NonNullable<ReturnType<typeof startOf>>;
  thread.admit(thread.account, TURN_BYTES, 1);
  abandonFailedTurn(runtime, log);
  const turn = adopt(thread, record);
  log.conversation.history.transcript.add(message);
  thread.touch({ sessionId: log.sessionId }, true);
  turn.beginTrace(record.fields.trace);
  turn.open(contentToText(message.content), { durable: host.isDurable || undefined });
  thread.launch(turn, () => {
    turn.beginStreamlessRun(turn.facts.runId);
    if (!host.isPresent) return turn.fail(NO_AGENT);
    turn.noteLoop();
    host.start(turn);
  });
}

/** Whether anything can be done for a turn that has neither its loop nor a journal. */
function canTakeOver({ shared: { host } }: Thread, record: TurnRecord): boolean {
  const waits = [...record.open, ...[...record.outcomes.values()].map(({ wait }) => wait)];
  const isOwed = (id: string | undefined) => (record.calls.get(id)?.stage ?? "done") !== "done";
  return (
    host.canResume ||
    (host.runsCalls && waits.some((wait) => wait.kind === "approval" && isForInbox(wait) && isOwed(wait.toolCallId)))
  );
}

function giveUp(thread: Thread, record: TurnRecord, failure: Failure = TURN_LOST): void {
  const turn = adopt(thread, record);
  if (!thread.log.conversation.front) turn.comeToFront();
  turn.giveUp(failure);
}

function recover(thread: Thread, record: TurnRecord): void {
  const { recoveries, failure } = record.fields;
  if (failure) return giveUp(thread, record, failure);
  const isDurable = isReplayable(thread, record);
  if (!isDurable && !canTakeOver(thread, record)) return giveUp(thread, record);
  if (recoveries >= MAX_RECOVERIES) {
    thread.shared.runtime.log.error(
      { turnId: record.id, recoveries },
      "a turn was given up: each process that took it over went before it got any further",
    );
    return giveUp(thread, record);
  }
  if (!isDurable) thread.admit(thread.account, TURN_BYTES, 1);
  (isDurable ? replay(thread, record) : prepareResume(thread, record)).set({ recoveries: recoveries + 1 });
}

/** Does what is due for the thread's orphans: ends their waits that have run out, and takes up those that have work. */
export function attend(thread: Thread): void {
  const { log } = thread;
  const { conversation } = log;
  const { runtime, host } = thread.shared;
  const failed = conversation.last?.nextToExpire;
  if (failed && failed.expiresAt <= runtime.now()) {
    if (failed.timesOut && host.canResume) reopenFailedTurn(thread);
    else abandonFailedTurn(runtime, log);
  }
  if (conversation.turns.size === thread.turns.size) return;
  for (const record of thread.orphans) {
    expire(thread, record);
    const { phase, ending } = record;
    if (ending) continue;
    if (phase !== "queued" && conversation.canProceed(record)) recover(thread, record);
    else if (phase === "parked" && !host.canResume && asksUserWithoutLoop(thread, record)) {
      // No loop is left to hear the user, but a call that waits for someone else can still run.
      if (canTakeOver(thread, record)) log.append({ type: "turn", turnId: record.id, fields: { phase: "running" } });
      recover(thread, record);
    }
  }
  const queued = thread.orphans.find((record) => record.phase === "queued" && conversation.canProceed(record));
  if (queued) startQueued(thread, queued);
}

/** Whether {@link attend} has a turn to take up. */
export function needsAttention(thread: Thread): boolean {
  const { log, turns } = thread;
  const { conversation } = log;
  if (conversation.turns.size === turns.size || log.otherHolder !== undefined) return false;
  return thread.orphans.some((record) => conversation.canProceed(record));
}
