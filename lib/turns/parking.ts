import type { AguiEvent } from "../../types/protocol.js";
import { isAtWork } from "../conversation/calls.js";
import type { Conversation } from "../conversation/conversation.js";
import { messagesSnapshot, stateSnapshot } from "../conversation/snapshots.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import { isForClient, isForInbox, isLong, type Wait } from "../conversation/waits.js";
import type { Input } from "./output.js";
import type { Runtime } from "./runtime.js";

/** The call that a wait holds up, if any. */
const heldUpBy = ({ calls }: TurnRecord, { toolCallId, spawnerId }: Wait) => calls.get(toolCallId)?.id ?? spawnerId;

/** What a running turn can do about its waits: end its run for the client to answer, give up the thread, or neither yet. */
export function restingPhase(turn: TurnRecord, isPiping: boolean, hasLoop: boolean): "parked" | "aside" | undefined {
  const waits = turn.open.filter(({ kind }) => kind !== "timer");
  if (waits.length === 0) return undefined;
  const heldUp = waits.map((wait) => heldUpBy(turn, wait));
  const blocked = turn.calls.withAncestors(heldUp);
  const isPutOff = new Set(hasLoop ? [] : turn.approvedCalls.map(([call]) => call));
  const isAllBlocked = turn.calls.pending.every((call) => !isAtWork(call) || blocked.has(call) || isPutOff.has(call));
  if (!waits.some(isForClient)) return isAllBlocked && !isPiping ? "aside" : undefined;
  // A question that the loop itself asks does not wait for running calls.
  return isAllBlocked || waits.some((wait, index) => isForClient(wait) && heldUp[index] === undefined)
    ? "parked"
    : undefined;
}

/** The calls that need a result for the meantime: those that wait for long, and if the turn steps aside, all. */
export function interimCalls(turn: TurnRecord, isAside: boolean): Extract<Input, { type: "pause" }>["interim"] {
  const long = turn.open.filter(isLong);
  if (long.length === 0) return [];
  const toApprove = new Set(long.flatMap(({ kind, toolCallId }) => (kind === "approval" ? toolCallId : [])));
  const blocked = turn.calls.withAncestors(long.map((wait) => heldUpBy(turn, wait)));
  return turn.calls.pending
    .filter((call) => !call.interim && (isAside || blocked.has(call)))
    .map((call) => [call.id, toApprove.has(call.id) ? "approval" : blocked.has(call) ? "inside" : "behind"]);
}

/** What goes before a run's interrupts, for streams that have seen everything and otherwise need only `repair`. */
export function beforeInterrupts(
  { oneWaitPerRun, settings }: Runtime,
  { history, state }: Conversation,
  repair: AguiEvent[],
): AguiEvent[] {
  const { messages } = history.transcript;
  // assistant-ui shows a subagent's work twice if it is sent again.
  const isSafe = oneWaitPerRun || messages.every(({ subagentRunId }) => subagentRunId === undefined);
  return [...stateSnapshot(state, settings.emitState), ...(isSafe ? messagesSnapshot(messages) : repair)];
}

export function warnOfHeldUpWait({ log }: Runtime, { id: turnId, calls, open }: TurnRecord): void {
  if (!open.some((wait) => isForClient(wait) || isForInbox(wait))) return;
  log.warnOnce(
    { turnId, calls: calls.pending.filter(isAtWork).map(({ name }) => name) },
    "running calls keep a wait from the user; a tool that calls another must use the turn in its context",
  );
}
