import type { ResumeEvent } from "../../types/bus.js";
import { verdictOn } from "../conversation/calls.js";
import { type Additions, additionsIn } from "../conversation/history.js";
import type { Reply } from "../conversation/interrupts.js";
import { lastUserMessage } from "../conversation/model-view.js";
import { ASK_USER, askUserResult, denial, parseArguments, toContent } from "../conversation/results.js";
import { reopen, restate } from "../conversation/snapshots.js";
import { seedState } from "../conversation/state.js";
import { weigh } from "../protocol/weight.js";
import { storeUnavailable } from "../store/holder.js";
import { factsOf } from "../turns/facts.js";
import { inputEventOf, summon } from "../turns/summon.js";
import { Turn } from "../turns/turn.js";
import type { Exchange } from "./exchange.js";
import { announceScenes, passGate, syncState } from "./start-turn.js";
import { type Thread, TURN_BYTES } from "./thread.js";

/** A user message that rides on a continuation meets the same gate as one that starts a turn. */
async function isVetoed(turn: Turn, exchange: Exchange, { messages }: Additions): Promise<boolean> {
  const { runtime, conversation } = turn;
  const asked = lastUserMessage(messages);
  if (!asked || !runtime.channel.isHeard("before:io.input")) return false;
  const history = [...conversation.messages, ...messages];
  const gone = new Promise<unknown>((lost) => (exchange.stream.listener = { lost }));
  const veto = await passGate(
    turn,
    inputEventOf(turn, factsOf(exchange.request, history, runtime.log), history, asked),
    gone,
  );
  if (veto) exchange.stream.end([], veto);
  return exchange.over;
}

/** Settles every call that the lost turn left, but for those just approved, which the agent is to run. */
function takeOver(turn: Turn, replies: Reply[]): ResumeEvent["approvedCalls"] {
  const { conversation, writer } = turn;
  const { calls, transcript, waits } = conversation;
  const approved: ResumeEvent["approvedCalls"][number][] = [];
  waits.open = [];
  for (const call of calls.pending) {
    const { id, name, requestedBy } = call;
    const reply = replies.find(({ wait }) => wait.kind === "approval" && wait.toolCallId === id)?.response;
    const answer = name === ASK_USER ? waits.answers.findLast(({ toolCallId }) => toolCallId === id) : undefined;
    if (reply?.approved) {
      call.started = false;
      approved.push({ id, name, arguments: parseArguments(transcript.call(id)?.function.arguments), requestedBy });
      continue;
    }
    calls.finish(call);
    if (call.frontend || !(call.started || call.asked)) continue;
    const result = reply
      ? denial(reply.status, reply.reason)
      : answer
        ? askUserResult(answer)
        : { error: verdictOn(call) };
    writer.result(id, toContent(result));
  }
  return approved;
}

function proceed(turn: Turn, exchange: Exchange, additions: Additions, replies: Reply[]): void {
  const { conversation, runtime, questions, writer, thread } = turn;
  const { request, stream } = exchange;
  const { input } = request;
  const takesOver = !turn.begun;
  // A client that is repeating itself after a failure may have missed the last changes.
  if (takesOver && replies.length === 0) conversation.stateUnseen = true;

  for (const message of additions.messages) conversation.transcript.add(message);
  conversation.revision++;
  if (request.quirks?.defersTools && replies.length > 0) turn.toolCalls.offerAgain();
  const scenes = conversation.stateUnseen
    ? []
    : seedState(conversation, input.state, runtime.settings.emitState, runtime.log);
  const settled = replies.filter((reply) => questions.record(reply));
  turn.needsRepair ||= additions.overreached;

  syncState(turn, exchange);
  const { open } = writer.ordering;
  const catchUp =
    conversation.unseen || takesOver
      ? restate(conversation, { held: input.messages, open, announce: !takesOver })
      : reopen(open);
  for (const event of catchUp) stream.send(event);
  const facts = factsOf(request, conversation.messages, runtime.log);
  turn.beginRun(request, facts, stream);
  announceScenes(turn, scenes);

  if (takesOver) {
    const approvedCalls = takeOver(turn, settled);
    const event = inputEventOf(turn, facts, conversation.messages, lastUserMessage(conversation.messages));
    conversation.finished = false;
    summon(
      turn,
      "io.resume",
      Object.assign(event, { answers: structuredClone(conversation.waits.answers), approvedCalls }),
    );
  } else {
    turn.toolCalls.collect(!runtime.oneWaitPerRun);
    for (const reply of settled) questions.tell(reply, facts.principal);
    turn.reconsider();
  }
  if (additions.messages.length > 0 || takesOver) thread.saveSoon();
}

/**
 * Continues the thread's turn with a request's answers, or has a new turn take over if that one is gone. Resolves
 * `false` when the thread changed meanwhile, and the request has to be looked at afresh.
 */
export async function continueTurn(thread: Thread, exchange: Exchange, replies: Reply[]): Promise<boolean> {
  const { conversation, runtime, turn: existing } = thread;
  const { request } = exchange;
  const additions = additionsIn(conversation, request.input.messages);
  const { kept, rest } = request.bytes;
  // Unlike the rest of a request, its answers are not replaced by the next one's.
  const answers = replies.reduce((sum, { response }) => sum + weigh(response), 0);
  const growth =
    Math.max(weigh(additions.messages), kept - thread.bytes) +
    Math.max(0, rest - (existing?.requestBytes ?? 0)) +
    answers;
  // An answer is what frees a parked turn, so one of ordinary size is refused only after very many.
  const pilesUp =
    replies.some(({ response }) => response.status === "resolved") &&
    thread.isOverdrawn(weigh(conversation.waits.answers));
  if (!existing || growth > TURN_BYTES || pilesUp) thread.admit(request.account, growth, existing ? 0 : 1);

  const turn = existing ?? new Turn(thread, conversation, request.input.threadId, factsOf(request, [], runtime.log));
  try {
    if (await isVetoed(turn, exchange, additions)) return true;
    // Replies are stored before they take effect, so that no crash leaves an approved call free to run again.
    conversation.answering = replies;
    const stored = replies.length === 0 || (await thread.save());
    conversation.answering = undefined;
    if (!stored || exchange.over || thread.turn !== existing || runtime.closed) {
      thread.saveSoon();
      if (!stored && !thread.dropped) throw storeUnavailable();
      return false;
    }
    thread.turn = turn;
    proceed(turn, exchange, additions, replies);

    return true;
  } finally {
    if (!turn.begun) runtime.turns.delete(turn.id);
  }
}
