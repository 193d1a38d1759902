import { Refusal } from "../errors.js";
import { answer, respond } from "./answer.js";
import { notice, queueTurn, recordLateResult, stop, update } from "./commands.js";
import { connect } from "./connect.js";
import { detailsOf } from "./details.js";
import type { Exchange } from "./exchange.js";
import { attend } from "./recover.js";
import { AGAIN, type Address, type Command, needsLoop, type ThreadRequest } from "./request.js";
import { run } from "./run.js";
import type { Thread } from "./thread.js";

function carryOut(thread: Thread, request: Address & Command): unknown {
  switch (request.kind) {
    case "stop":
      return stop(thread, request);
    case "update":
      return update(thread, request);
    case "notice":
      return notice(thread, request);
    case "start":
      return queueTurn(thread, request);
    case "answer":
      return answer(thread, request);
    case "respond":
      return respond(thread, request.response);
    case "result":
      return recordLateResult(thread, request);
    default:
      return true;
  }
}

/** Serves a request that has its thread to itself, in the process that may write it. A process that is closing takes up no turn. */
export async function serve(
  thread: Thread,
  request: ThreadRequest,
  exchange: Exchange | undefined,
  takesUpTurns: boolean,
): Promise<unknown> {
  const { log } = thread;
  if (request.kind === "read") return detailsOf(thread, request);
  const { threadId, owner, account } = request;
  if (threadId !== undefined && log.description.threadId === undefined) log.describe({ threadId, owner, account });

  // A stop must not first set a lost turn going.
  if (takesUpTurns && request.kind !== "stop") {
    const before = log.changeCount;
    attend(thread);
    if (log.changeCount !== before && !(await log.storedWithin())) return AGAIN;
  }
  if (needsLoop(request) && thread.front?.isCatchingUp) return AGAIN;
  if (exchange) return request.kind === "run" ? run(thread, exchange) : connect(thread, exchange);

  const isLive = thread.turns.size > 0;
  const result = await carryOut(thread, request as Address & Command);
  try {
    return (await log.storedWithin(request.kind === "stop" && isLive ? 1000 : undefined)) ? result : AGAIN;
  } catch (error) {
    // The turn has been stopped all the same.
    if (request.kind === "stop" && isLive && error instanceof Refusal) return result;
    throw error;
  }
}
