import type { AguiEvent } from "../../types/protocol.js";
import { fingerprintOf } from "../conversation/client-state.js";
import { toInterrupt } from "../conversation/interrupts.js";
import { messagesSnapshot } from "../conversation/snapshots.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import { interruptsAmong, isForClient } from "../conversation/waits.js";
import type { Subscription, Terminal } from "../subscriptions/subscription.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import { NOT_STORED, TURN_LOST } from "./failures.js";

/** How long a run's end waits for the store. Shorter outages cost its client only time. */
const PATIENCE_MS = 8000;

/** Notes that a client has the state as it is now. `from` is as in a `SentState`. */
export function markStateSent(log: ThreadLog, from: number): void {
  log.collect();
  const { history, state, isStateUnsent } = log.conversation;
  if (isStateUnsent)
    log.append({ type: "sent", state: { from, fingerprint: fingerprintOf(state.document) }, textFrom: history.count });
}

/** Notes that a client has the messages and the state. Whoever has a run's last message has its state; a reload leaves no such sign. */
export function markSent(log: ThreadLog, by: "run" | "reload"): void {
  log.collect();
  const { history, sent } = log.conversation;
  markStateSent(log, by === "run" ? Math.min(sent.count, history.count - 1) : sent.count);
  if (history.hasUnsent || sent.count !== history.count) log.append({ type: "sent" });
}

/** Resolves to `terminal` once the thread is stored, since a client must not be told what may not be so, or else to an error. */
export async function onceStored(log: ThreadLog, terminal: Terminal): Promise<Terminal> {
  const isClaim = "outcome" in terminal && terminal.outcome.type !== "cancelled";
  try {
    const stored = await log.storedWithin(isClaim ? PATIENCE_MS : 1000);
    if (stored || !isClaim) return terminal;
    return log.lost === "deleted" ? { outcome: { type: "cancelled" } } : { ...TURN_LOST, usage: terminal.usage };
  } catch {
    return isClaim ? { ...NOT_STORED, usage: terminal.usage } : terminal;
  }
}

/** The snapshot that a client needs before its run ends: if what it holds was `revised`, or has grown too large. */
export function repairFor(log: ThreadLog, subscriptions: readonly Subscription[], revised: boolean): AguiEvent[] {
  const isNeeded = subscriptions.length > 0 && (revised || subscriptions.some(({ isOverfull }) => isOverfull));
  return isNeeded ? messagesSnapshot(log.conversation.history.transcript.messages) : [];
}

interface Finish {
  /** What the streams are, if there are any. */
  streams?: "run" | "reload";
  /** Whether a wait is raised only when it is the oldest. */
  singly: boolean;
  /** The events that go just before the terminal one. */
  lead: (interrupted: boolean) => AguiEvent[];
  usage?: Terminal["usage"];
  /** By interrupt, what was wrong with its answer. */
  problems?: ReadonlyMap<string, string>;
}

/**
 * Resolves to the end of a run: what its turn is waiting for from the client, if anything. An interrupt is stored before it is sent, so one
 * that a user sees can be answered on any replica.
 */
export async function finishWithInterrupts(
  log: ThreadLog,
  turn: TurnRecord,
  { streams, singly, lead, usage, problems }: Finish,
): Promise<{ events: AguiEvent[]; terminal: Terminal }> {
  const raised = interruptsAmong(turn.open, singly);
  const events = lead(raised.length > 0);
  const { delivered, offered } = turn.fields;
  const fields = { delivered: raised.map(({ id }) => id), offered: turn.calls.pending.map(({ id }) => id) };
  const isNews =
    streams && turn.open.some(isForClient) && JSON.stringify(fields) !== JSON.stringify({ delivered, offered });
  if (isNews) log.append({ type: "turn", turnId: turn.id, fields });
  if (streams) markSent(log, streams);

  const interrupts = raised.map((wait) => {
    const interrupt = toInterrupt(wait);
    const error = problems?.get(wait.id);
    return error ? { ...interrupt, metadata: { ...interrupt.metadata, error } } : interrupt;
  });
  const outcome = interrupts.length > 0 ? { type: "interrupt" as const, interrupts } : { type: "success" as const };
  // Another agent that has called this one must not take a turn that has stepped aside for one that is done.
  const metadata = turn.phase === "aside" ? { waiting: true } : undefined;
  const terminal = await onceStored(log, { outcome, usage, metadata });
  if (!("code" in terminal)) return { events, terminal };
  if (isNews && !log.lost && log.conversation.turn(turn.id)) {
    log.append({ type: "turn", turnId: turn.id, fields: { delivered, offered } });
    void log.stored();
  }
  return { events: [], terminal };
}
