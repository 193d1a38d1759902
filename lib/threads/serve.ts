import type { AguiEvent } from "../../types/protocol.js";
import { decide } from "../conversation/decide.js";
import { additionsIn } from "../conversation/history.js";
import { restate, stateSnapshot } from "../conversation/snapshots.js";
import { Refusal } from "../errors.js";
import { TURN_LOST } from "../turns/failures.js";
import { raise } from "../turns/raise.js";
import { canResume } from "../turns/summon.js";
import { continueTurn } from "./continue-turn.js";
import type { Exchange } from "./exchange.js";
import { startTurn } from "./start-turn.js";
import type { Thread } from "./thread.js";

/** Waits with no turn behind them count for as long as they are in date and something could resume them. */
function pruneOrphans({ turn, conversation, runtime }: Thread): void {
  if (turn || conversation.finished) return;
  if (canResume(runtime)) conversation.expireOrphans(Date.now());
  else conversation.forgetWaits();
}

function snapshotsFor({ conversation, runtime, turn }: Thread, { request }: Exchange): AguiEvent[] {
  const held = request.input.messages;
  const extra = additionsIn(conversation, held).messages;
  const open = turn?.phase === "running" ? turn.writer.ordering.open : [];
  const announce = turn !== undefined || conversation.waits.open.length > 0;
  return [
    ...stateSnapshot(conversation, runtime.settings.emitState || conversation.state !== undefined),
    ...restate(conversation, { held, extra, open, announce }),
  ];
}

/** A small request asks for a large answer, so one that would be dropped is refused before that is built. */
function checkRoom(thread: Thread, exchange: Exchange): void {
  const bytes = Math.max(thread.bytes || thread.conversation.bytes, exchange.request.bytes.kept);
  const refusal = exchange.sink.hold?.check(bytes);
  if (refusal) throw refusal;
  const { streamsPerTurn } = thread.runtime.settings.limits;
  if ((thread.turn?.audience.streams.length ?? 0) >= streamsPerTurn) {
    throw new Refusal("too_many_requests", `The turn has as many streams as limits.streamsPerTurn, ${streamsPerTurn}.`);
  }
}

/** Restates the thread, and follows its turn if that is running. It never calls the agent. */
export async function connect(
  thread: Thread,
  exchange: Exchange,
  problems?: ReadonlyMap<string, string>,
): Promise<void> {
  pruneOrphans(thread);
  if (!thread.exists) return exchange.sink.end("");
  checkRoom(thread, exchange);
  const events = snapshotsFor(thread, exchange);
  thread.dirty ||= thread.conversation.stateUnseen;
  thread.conversation.stateUnseen = false;
  if (thread.turn?.phase !== "running")
    return void (await raise(thread, [exchange.stream], () => events, { problems }));
  for (const event of events) exchange.stream.send(event);
  thread.turn.attach(exchange.stream);
  // The next tab's request must find this snapshot counted as unread.
  exchange.stream.flush();
}

/** Resolves `false` when the thread changed meanwhile, and the request has to be looked at afresh. */
export async function run(thread: Thread, exchange: Exchange): Promise<boolean> {
  pruneOrphans(thread);
  const { conversation, turn, runtime } = thread;
  const interrupts = conversation.waits.interrupts(runtime.oneWaitPerRun);
  const decision = decide({ conversation, phase: turn?.phase, interrupts }, exchange.request.input);
  switch (decision.action) {
    case "start":
      await startTurn(thread, exchange);
      break;
    case "continue":
      return continueTurn(thread, exchange, decision.replies);
    case "restate":
      if (decision.offersCalls) turn?.toolCalls.offerAgain();
      await connect(thread, exchange, decision.problems);
      break;
    case "invalid":
      exchange.stream.end([], { code: "invalid_resume", message: decision.message });
      break;
    case "lost":
      // The official client drops its pending interrupts only on RUN_FINISHED, and only RUN_ERROR tells the user.
      exchange.stream.end([], { outcome: { type: "cancelled" } }, TURN_LOST);
  }
  return true;
}

/** Returns whether there was anything to stop. A `runId` that the running turn never had is a late stop of another. */
export function stop(thread: Thread, runId?: string): boolean {
  pruneOrphans(thread);
  const { conversation, turn } = thread;
  if (turn?.phase === "running" && runId !== undefined && !turn.hasRun(runId)) return false;
  if (!turn && conversation.waits.open.length === 0) return false;
  turn?.cancel("stop");
  conversation.forgetWaits();
  thread.dirty = true;
  return true;
}

export function erase(thread: Thread): boolean {
  const { exists } = thread;
  thread.turn?.cancel("stop");
  thread.erase();
  return exists;
}
