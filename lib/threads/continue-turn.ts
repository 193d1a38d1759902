import { randomUUID } from "node:crypto";
import { contentToText, type Message } from "@ag-ui/core";
import type { Reply } from "../conversation/interrupts.js";
import type { Matches } from "../conversation/match.js";
import { lastUserMessage } from "../conversation/model-view.js";
import { additionsIn, holdsInventedResult } from "../conversation/plan.js";
import { toContent } from "../conversation/results.js";
import { reopen, snapshotEvents } from "../conversation/snapshots.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import { estimateBytes } from "../protocol/size.js";
import { instructionsIn } from "../turns/facts.js";
import { Turn } from "../turns/turn.js";
import { newTurnId } from "../turns/turn-id.js";
import { callsToAnnounce, offerAgain } from "./connect.js";
import type { Exchange } from "./exchange.js";
import { passInputGates, screenResults, withhold } from "./gates.js";
import { prepareResume, reopenFailedTurn } from "./recover.js";
import { AGAIN } from "./request.js";
import { announceScenes, seedingOf, syncState } from "./seed-state.js";
import { factsFor } from "./start-turn.js";
import { type Thread, TURN_BYTES } from "./thread.js";

/** Results that came in `resume` entries, as messages. The client has them already, so they are not sent back. */
function resultsIn(replies: readonly Reply[]): Message[] {
  return replies.flatMap(({ wait: { toolCallId }, result }): Message[] => {
    if (!result || toolCallId === undefined) return [];
    const { error } = result;
    return [
      { id: randomUUID(), role: "tool", toolCallId, content: toContent(result).content, ...(error && { error }) },
    ];
  });
}

/** What rides on a continuation meets the same gates as an input. Resolves to whether the request may go on. */
async function passGates(thread: Thread, exchange: Exchange, turnId: string, added: Message[]): Promise<boolean> {
  const { runtime } = thread.shared;
  const history = [...thread.log.conversation.history.transcript.messages, ...added];
  const facts = factsFor(thread, exchange.request, history);
  const turn = thread.front ?? new Turn(runtime, thread.log, turnId, facts);
  const asked = lastUserMessage(added);
  const gone = new Promise((resolve) => (exchange.subscription.onClosed = resolve));
  const others = added.filter((message) => message !== asked);
  const veto = await passInputGates(turn, {
    added: others,
    history,
    facts,
    content: asked && contentToText(asked.content),
    gone,
  });
  if (veto) exchange.subscription.end([], veto);
  if (!exchange.over)
    withhold(added, await Promise.race([screenResults(turn, added, history), gone.then(() => undefined)]));
  return !exchange.over;
}

/** Continues the thread's turn with a request's answers, or has `resume` take it over if its loop is gone. */
export async function continueTurn(
  thread: Thread,
  exchange: Exchange,
  matches: Matches,
  replies: Reply[],
): Promise<typeof AGAIN | void> {
  const { log, front: resident } = thread;
  const { conversation } = log;
  const { runtime, capacity, quota } = thread.shared;
  const { request } = exchange;
  const { input, bytes } = request;
  const current = conversation.current as TurnRecord;
  exchange.trace = current.fields.trace;
  const added = additionsIn(conversation, matches, runtime.settings.history);
  const answered = new Set(added.map((message) => message.role === "tool" && message.toolCallId));
  added.push(...resultsIn(replies.filter(({ wait }) => !answered.has(wait.toolCallId ?? ""))));
  const seeding = seedingOf(runtime, conversation, matches, input.state);

  const kept =
    estimateBytes([added, replies.map(({ response }) => response)]) + conversation.state.growthTo(seeding.state);
  const growth = kept + Math.max(0, bytes.rest - (resident?.requestBytes ?? 0));
  // An answer is what frees a parked turn, so one of ordinary size is refused only after very many.
  const pilesUp =
    replies.some(({ response }) => response.status === "resolved") &&
    capacity.isOverdrawn(thread.account, current.waitBytes);
  if (growth > TURN_BYTES) await quota.check(request, kept);
  if (!resident || growth > TURN_BYTES || pilesUp) thread.admit(request.account, growth, resident ? 0 : 1);

  const turnId = current.ending ? newTurnId(runtime, log.key) : current.id;
  const isGated =
    added.length > 0 && (runtime.channel.isHeard("before:io.input") || runtime.channel.isHeard("before:tool.result"));
  if (isGated && !(await passGates(thread, exchange, turnId, added))) return undefined;
  if (log.lost || thread.front !== resident || conversation.current !== current) return AGAIN;

  const instructions =
    input.messages.length > 0
      ? instructionsIn(input.messages)
      : instructionsIn(conversation.history.transcript.messages);
  const facts = factsFor(thread, request, instructions);
  const turn =
    resident ?? prepareResume(thread, current.ending ? reopenFailedTurn(thread, turnId) : current, facts, true);
  if (!resident && !(await log.storedWithin())) return AGAIN;
  if (turn.ended) return AGAIN;

  const { record, work } = turn;
  const isInvented = holdsInventedResult(conversation, matches);
  // A client that answers an interrupt may not have run the frontend calls beside it: some run those only after a success.
  const isOfferedAgain = replies.length > 0 && turn.hasLoop && !runtime.oneWaitPerRun && offerAgain(log, record, added);
  const unanswered = runtime.oneWaitPerRun
    ? []
    : record.calls.pending.flatMap(({ id, frontend }) => (frontend && record.fields.offered.includes(id) ? id : []));
  turn.hear({ type: "heard", messages: added, state: seeding.state, unanswered }, true);
  turn.requestBytes = bytes.rest;
  thread.touch(request, true);
  log.append({ type: "request", runId: input.runId, digest: exchange.digest, turnId: turn.id });

  const { subscription } = exchange;
  const { open } = work.composer.writer.ordering;
  const { history } = conversation;
  const announce = turn.hasLoop ? callsToAnnounce(conversation, record) : undefined;
  // A client that answers for a call has it, if only from the thread's routes.
  for (const { wait } of replies) announce?.delete(wait.toolCallId ?? "");
  const isBehind = history.hasUnsent || isOfferedAgain || !turn.hasLoop;
  syncState(turn, exchange, seeding);
  for (const event of isBehind
    ? snapshotEvents(history.transcript, { held: input.messages, open, announce })
    : reopen(open))
    subscription.send(event);
  turn.beginRun(
    { facts, tools: request.quirks?.keepsTools ? work.catalog.advertised : input.tools },
    subscription,
    request.detachable,
  );
  work.composer.revised ||= isInvented;
  announceScenes(turn, seeding);
  if (turn.ended) return undefined;
  for (const reply of replies) turn.waits.answer(reply, request.principal);
  turn.waits.settleFinishedCalls();
  void log.stored();
  return undefined;
}
