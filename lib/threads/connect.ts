import type { Message } from "@ag-ui/core";
import type { AguiEvent } from "../../types/protocol.js";
import type { Conversation } from "../conversation/conversation.js";
import { matchInput } from "../conversation/match.js";
import { additionsIn } from "../conversation/plan.js";
import { snapshotEvents, stateSnapshot } from "../conversation/snapshots.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import { Refusal } from "../errors.js";
import type { Terminal } from "../subscriptions/subscription.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import { HANDED_OVER } from "../turns/failures.js";
import { finishWithInterrupts, markSent, onceStored } from "../turns/finish-run.js";
import type { Exchange } from "./exchange.js";
import { AGAIN } from "./request.js";
import type { Thread } from "./thread.js";

const CANCELLED: Terminal = { outcome: { type: "cancelled" } };

/** A turn's calls that no client has been handed. */
export function callsToAnnounce({ history: { transcript } }: Conversation, { calls, fields }: TurnRecord): Set<string> {
  const offered = new Set(fields.offered);
  return new Set(calls.pending.flatMap(({ id }) => (offered.has(id) || transcript.resultOf(id) ? [] : id)));
}

/** Has the frontend calls that a client passed over announced to it afresh. Returns whether there were any. */
export function offerAgain(
  log: ThreadLog,
  { id: turnId, calls, fields }: TurnRecord,
  added: readonly Message[] = [],
): boolean {
  const { transcript } = log.conversation.history;
  const answered = new Set(added.map((message) => message.role === "tool" && message.toolCallId));
  const isPassedOver = (id: string) =>
    calls.get(id)?.frontend && calls.get(id)?.stage !== "done" && !transcript.resultOf(id) && !answered.has(id);
  const offered = fields.offered.filter((id) => !isPassedOver(id));
  if (offered.length === fields.offered.length) return false;
  log.append({ type: "turn", turnId, fields: { offered } });
  return true;
}

function snapshotsFor({ log: { conversation }, front, shared }: Thread, { request }: Exchange): AguiEvent[] {
  const { state, history, current } = conversation;
  const { emitState, history: mode } = shared.runtime.settings;
  const held = request.input.messages;
  const extra = held.length > 0 ? additionsIn(conversation, matchInput(conversation, held), mode) : [];
  const open = front?.record.phase === "running" ? front.work.composer.writer.ordering.open : [];
  const announce =
    current && (!current.ending || current.waits.size > 0) ? callsToAnnounce(conversation, current) : undefined;
  return [
    ...stateSnapshot(state, emitState || state.value !== undefined),
    ...snapshotEvents(history.transcript, { held, extra, open, announce }),
  ];
}

/** A small request asks for a large answer, so one that would be dropped is refused before that is built. */
function checkRoom(thread: Thread, exchange: Exchange): void {
  const { streamsPerTurn, bodyBytes } = thread.shared.runtime.settings.limits;
  const refusal = exchange.sink.hold?.check(Math.min(bodyBytes, Math.max(thread.bytes, exchange.request.bytes.kept)));
  if (refusal) throw refusal;
  if ((thread.front?.subscribers.count ?? 0) >= streamsPerTurn)
    throw new Refusal("too_many_requests", `The turn has as many streams as limits.streamsPerTurn, ${streamsPerTurn}.`);
}

/** What a reload says of the last turn. The official client drops its interrupts only on `RUN_FINISHED`, and only `RUN_ERROR` tells the user. */
function terminalsFor({ ending }: TurnRecord): Terminal[] | undefined {
  if (ending?.type === "error") return [CANCELLED, { code: ending.code, message: ending.message }];
  return ending?.type === "cancelled" ? [CANCELLED] : undefined;
}

/** Sends the thread as it stands, and follows its turn if that is running. It never calls the agent. */
export async function connect(
  thread: Thread,
  exchange: Exchange,
  problems?: ReadonlyMap<string, string>,
): Promise<typeof AGAIN | void> {
  const { log, front } = thread;
  const { kind, detachable } = exchange.request;
  if (!log.exists) return exchange.started ? exchange.subscription.end([], CANCELLED) : exchange.sink.end();
  checkRoom(thread, exchange);
  exchange.trace = log.conversation.current?.fields.trace;
  const events = snapshotsFor(thread, exchange);
  const { subscription } = exchange;
  const { current } = log.conversation;
  if (front?.record.phase === "running") {
    for (const event of events) subscription.send(event);
    front.attach(subscription, kind === "run" && !detachable && front.subscribers.count === 0 && !front.isProtected);
    markSent(log, "reload");
    // The next tab's request must find this snapshot counted as unread.
    return subscription.flush();
  }
  // This process is closing, and takes up no turn.
  if (current?.phase === "running" && !current.ending) return subscription.end(events, HANDED_OVER);
  if (current && current.waits.size > 0) {
    const singly = thread.shared.runtime.oneWaitPerRun;
    const end = await finishWithInterrupts(log, current, { streams: "reload", singly, lead: () => events, problems });
    return "code" in end.terminal && log.lost ? AGAIN : subscription.end(end.events, end.terminal);
  }
  // What is shown must be stored. That it was shown is worth storing, but not waiting for: a full store can still be read.
  const success: Terminal = { outcome: { type: "success" } };
  const terminals = (current && terminalsFor(current)) ?? [log.isWriting ? await onceStored(log, success) : success];
  if (log.lost === "taken") return AGAIN;
  subscription.end(events, ...terminals);
  markSent(log, "reload");
  log.storeIfPossible();
}

export function endAsLost({ subscription }: Exchange): void {
  subscription.end([], CANCELLED, {
    code: "turn_lost",
    message: "The work that was waiting for this answer is gone, and nothing was run. Send your request again.",
  });
}
