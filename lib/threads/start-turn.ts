import type { Message } from "@ag-ui/core";
import type { RunFacts } from "../../types/run.js";
import { catchUp } from "../conversation/catch-up.js";
import { type Matches, matchInput } from "../conversation/match.js";
import { inputOf, isForModel } from "../conversation/model-view.js";
import { holdsInventedResult, type Plan, planHistory } from "../conversation/plan.js";
import { withoutClaims } from "../identity.js";
import { estimateBytes } from "../protocol/size.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import { factsOf, instructionsIn } from "../turns/facts.js";
import { NO_AGENT, NOT_STORED } from "../turns/failures.js";
import { Turn } from "../turns/turn.js";
import { newTurnId } from "../turns/turn-id.js";
import { abandonFailedTurn } from "../turns/waiting.js";
import { connect } from "./connect.js";
import type { Exchange } from "./exchange.js";
import { passInputGates, screenResults, withhold } from "./gates.js";
import { endTurnOf } from "./recover.js";
import { AGAIN, type RunRequest } from "./request.js";
import { announceScenes, seedingOf, syncState } from "./seed-state.js";
import { type Thread, TURN_BYTES } from "./thread.js";

export function factsFor(
  { shared }: Thread,
  { principal, headers, depth, input }: RunRequest,
  history: readonly Message[],
): RunFacts {
  const { runId, context } = input;
  const forwardedProps = input.forwardedProps as unknown;
  return factsOf(
    { runId, principal, headers, depth, context, forwardedProps, clientInstructions: instructionsIn(history) },
    shared.runtime.log,
  );
}

/** Makes room for a turn that adds `kept` bytes to its thread, or throws a 429 or a 503. */
function admit(thread: Thread, { account, bytes }: RunRequest, kept: number): void {
  const growth = kept + bytes.rest - (thread.front?.requestBytes ?? 0);
  if (!thread.front) thread.admit(account, growth + TURN_BYTES, 1);
  // A message that replaces a turn frees that turn's place, so one of ordinary size is not refused.
  else if (growth > TURN_BYTES || thread.shared.capacity.isOverdrawn(thread.account, thread.bytes))
    thread.admit(account, growth, 0);
}

/** Ends the turn if a gate refuses its input. Otherwise resolves to the error for each result that is withheld, by call. */
async function passGates(turn: Turn, added: Message[], messages: Message[]): Promise<Map<string, string> | undefined> {
  const { history, facts } = turn.work;
  const gone = new Promise<undefined>((resolve) => turn.abort.subscribe(() => resolve(undefined)));
  const veto = await passInputGates(turn, { added, history, facts, content: inputOf(history), gone });
  if (veto) turn.fail(veto);
  return turn.ended ? undefined : Promise.race([screenResults(turn, added, messages), gone]);
}

/** Gives the thread the history and the state that a client's input leads to. */
function applyPlan(log: ThreadLog, { forks, keep, tail }: Plan, state: unknown): void {
  const { conversation } = log;
  const { history } = conversation;
  log.collect();
  if (forks) log.append(history.fork(keep));
  else history.transcript.truncate(keep);
  for (const message of tail) history.transcript.add(message);
  if (state !== undefined) conversation.state.replace(state);
  log.collect(true);
}

/** Starts a new turn from the input's history. The thread is unchanged unless the input passes the gates. */
export async function startTurn(thread: Thread, exchange: Exchange, matches: Matches): Promise<typeof AGAIN | void> {
  const { log } = thread;
  const { conversation } = log;
  const { runtime, host, quota } = thread.shared;
  const { request } = exchange;
  const { input, bytes, detachable } = request;
  const mode = exchange.hasWaited ? "server" : runtime.settings.history;
  const { transcript } = conversation.history;

  let plan = planHistory(conversation, matches, mode);
  const planned = () => [...transcript.messages.slice(0, plan.keep), ...plan.tail];
  // A regenerate of an answer that its client never got is answered by that answer.
  if (plan.restores && plan.added.length === 0 && planned().findLast(isForModel)?.role === "assistant")
    return connect(thread, exchange);
  const seeding = seedingOf(runtime, conversation, matches, input.state);
  const kept = estimateBytes(plan.added) + conversation.state.growthTo(seeding.state);
  const counting = quota.check(request, kept);
  if (counting) await counting;
  if (thread.isTaken) return AGAIN;
  admit(thread, request, kept);

  const details = { facts: factsFor(thread, request, input.messages), tools: input.tools };
  const turn = thread.propose(new Turn(runtime, log, newTurnId(runtime, log.key), details.facts));
  exchange.trace = turn.beginTrace(request.trace);
  turn.requestBytes = bytes.rest + kept;
  turn.work.catalog.advertised = input.tools;
  const isGated =
    runtime.channel.isHeard("before:io.input") ||
    (runtime.channel.isHeard("before:tool.result") && plan.added.some(({ role }) => role === "tool"));
  let withheld: Map<string, string> | undefined;
  let length = 0;
  if (isGated || !host.isPresent) {
    const messages = planned();
    length = messages.length;
    turn.work.useCopy(messages, seeding.state ?? conversation.state.value, plan.hidden);
    turn.beginRun(details, exchange.subscription, detachable);
    if (!host.isPresent) return turn.fail(NO_AGENT);
    withheld = await passGates(turn, plan.added, messages);
    if (turn.ended) return undefined;
    if (log.lost || thread.isTaken) return (turn.withdraw(), AGAIN);
  }

  let isInvented = holdsInventedResult(conversation, matches);
  const superseded = conversation.front;
  if (superseded) endTurnOf(thread, superseded).cancel("superseded");
  // A turn that was waiting for the thread has an outcome to tell, which the new one's model has to know.
  if (superseded && conversation.hasReturning) return (turn.withdraw(), AGAIN);
  if (abandonFailedTurn(runtime, log) || superseded) {
    // Their calls have results now.
    log.collect();
    matches = matchInput(conversation, input.messages);
    plan = planHistory(conversation, matches, mode);
    isInvented = holdsInventedResult(conversation, matches);
  }
  if (plan.forks && matches.lastKnown < 0 && mode === "client")
    runtime.log.warnOnce(
      {},
      'an input shared no message with its thread, and so began a new branch; if clients send only their newest message, set history: "server"',
    );
  withhold(plan.added, withheld);
  applyPlan(log, plan, seeding.state);
  const content = inputOf(
    plan.hidden.size > 0 ? transcript.messages.filter((message) => !plan.hidden.has(message)) : transcript.messages,
  );
  const events = catchUp(conversation.history, plan, matches, input.messages);
  if (isGated) turn.work.adoptCopy(length);
  turn.requestBytes = bytes.rest;
  thread.touch(request, true);
  thread.keep(turn).open(content, {
    principal: withoutClaims(request.principal),
    durable: host.isDurable || undefined,
    hidden: conversation.history.rangesOf(plan.hidden),
  });
  log.append({ type: "request", runId: input.runId, digest: exchange.digest, turnId: turn.id });

  // Whichever replica stores its turn first has the thread.
  const isStored = await log.storedWithin().catch((refusal: unknown) => {
    turn.fail(NOT_STORED);
    throw refusal;
  });
  if (!isStored) return log.lost === "deleted" && isGated ? undefined : AGAIN;
  if (turn.ended) return isGated ? undefined : connect(thread, exchange);
  syncState(turn, exchange, seeding);
  for (const event of events) exchange.subscription.send(event);
  if (!isGated) turn.beginRun(details, exchange.subscription, detachable);
  turn.work.composer.revised ||= isInvented;
  announceScenes(turn, seeding);
  thread.launch(turn, () => (turn.noteLoop(), host.start(turn)), true);
  return undefined;
}
