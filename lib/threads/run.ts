import { decide } from "../conversation/decide.js";
import { matchInput } from "../conversation/match.js";
import { interruptsAmong } from "../conversation/waits.js";
import { Refusal } from "../errors.js";
import { countRefusal } from "../telemetry/metrics.js";
import { reportQueued } from "../telemetry/waits.js";
import { THREAD_BUSY } from "../turns/failures.js";
import { connect, endAsLost, offerAgain } from "./connect.js";
import { continueTurn } from "./continue-turn.js";
import type { Exchange } from "./exchange.js";
import { isReplayable, replay } from "./recover.js";
import { AGAIN, LATER } from "./request.js";
import { startTurn } from "./start-turn.js";
import type { Thread } from "./thread.js";

/** How long a run waits for the one before it, which a stop or a disconnect may be about to end. */
const BUSY_GRACE_MS = 500;

/** Ends a run that has waited long enough for a thread on which another is being streamed, and returns whether it did. */
export function endIfBusy(exchange: Exchange): boolean {
  const isOver = !exchange.hasWaited && Date.now() - exchange.arrivedAt >= BUSY_GRACE_MS;
  if (!isOver) return false;
  countRefusal(THREAD_BUSY.code);
  exchange.subscription.end([], THREAD_BUSY);
  return true;
}

/** Has a message wait, with its stream open, for a turn that it may not cancel. */
function waitForTurn(thread: Thread, exchange: Exchange): typeof LATER {
  const { streamsPerTurn } = thread.shared.runtime.settings.limits;
  if (!exchange.hasWaited && thread.waiting.length >= streamsPerTurn)
    throw new Refusal(
      "too_many_requests",
      `As many messages are waiting for the turn as limits.streamsPerTurn, ${streamsPerTurn}.`,
    );
  if (!exchange.started) exchange.trace = exchange.request.trace = reportQueued(exchange.request.trace);
  exchange.hasWaited = true;
  thread.enqueue(exchange);
  exchange.subscription.hurry();
  return LATER;
}

/** Does what a run's input means for its thread. */
export async function run(thread: Thread, exchange: Exchange): Promise<typeof AGAIN | typeof LATER | void> {
  const { log, front } = thread;
  const { conversation } = log;
  const { runtime, host } = thread.shared;
  const { messages, resume = [] } = exchange.request.input;
  if (exchange.isRetryIn(conversation)) return connect(thread, exchange);
  const isRunning = front?.record.phase === "running";
  if (isRunning && !front.isProtected && front.subscribers.count > 0) return endIfBusy(exchange) ? undefined : LATER;

  const { current } = conversation;
  const isAsleep = !front && current !== undefined && isReplayable(thread, current);
  const matches = matchInput(conversation, messages);
  const interrupts = interruptsAmong(current?.open ?? [], runtime.oneWaitPerRun);
  const phase = front || isAsleep ? current?.phase : undefined;
  const decision = decide({ conversation, phase, interrupts, canResume: host.canResume, matches, resume });
  switch (decision.action) {
    case "start":
      if (
        (conversation.front ? thread.isTaken : conversation.hasReturning) ||
        (thread.waiting[0] ?? exchange) !== exchange
      )
        return waitForTurn(thread, exchange);
      return startTurn(thread, exchange, matches);
    case "continue":
      if (isAsleep) return (replay(thread, current), AGAIN);
      if (isRunning && front.subscribers.count > 0 && decision.replies.length === 0) return connect(thread, exchange);
      return continueTurn(thread, exchange, matches, decision.replies);
    case "snapshot":
      if (decision.offersCalls && current) offerAgain(log, current);
      return connect(thread, exchange, decision.problems);
    case "invalid":
      return exchange.subscription.end([], { code: "invalid_resume", message: decision.message });
    case "lost":
      return endAsLost(exchange);
  }
}
