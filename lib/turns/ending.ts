import type { Ending, TurnRecord } from "../conversation/turn-record.js";
import { isForClient, type Wait } from "../conversation/waits.js";
import type { Terminal } from "../subscriptions/subscription.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import type { Composer } from "./composer.js";
import { markSent } from "./finish-run.js";
import { amendResult } from "./tool-calls.js";

/** After a failure the user may still answer what they were shown, or repeat an answer, and `resume` takes over. */
export function waitsLeftForResume(turn: TurnRecord, ending: Ending): Wait[] {
  const isAnswerable = (wait: Wait) => turn.phase === "parked" || turn.fields.delivered.includes(wait.id);
  return ending.type === "error" && turn.isInFront ? turn.open.filter(isForClient).filter(isAnswerable) : [];
}

/** Gives a result to each call that ends with its turn: through `composer` if the turn has the thread, and else in place. */
export function finishCalls(
  log: ThreadLog,
  turn: TurnRecord,
  ending: Ending,
  kept: readonly Wait[],
  composer?: Composer,
): void {
  for (const [call, result] of turn.resultsOfUnfinished(kept)) {
    if (ending.type === "success" && !call.interim) continue;
    if (composer) composer.apply({ type: "result", id: call.id, result });
    else amendResult(log.conversation.history.transcript, call.id, result);
    turn.calls.finish(call);
  }
}

export function recordEnding(log: ThreadLog, turn: TurnRecord, ending: Ending, hasStreams: boolean): void {
  if (hasStreams) markSent(log, "run");
  else if (ending.type === "cancelled" && (ending.reason === "stop" || ending.reason === "disconnect"))
    log.append({ type: "sent", textFrom: turn.fields.firstMessage });
  log.append({ type: "end", turnId: turn.id, ending: ending.type === "success" ? { type: "success" } : ending });
}

export function terminalOf(ending: Ending): Terminal {
  if (ending.type === "error") return { code: ending.code, message: ending.message };
  return { outcome: { type: ending.type }, ...(ending.type === "success" && { result: ending.result }) };
}
