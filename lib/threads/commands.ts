import type { Message } from "@ag-ui/core";
import type { ThreadChanges, ThreadSummary } from "../../types/threads.js";
import { inputOf } from "../conversation/model-view.js";
import { foreignNote } from "../durable/journal.js";
import { Refusal } from "../errors.js";
import { withoutClaims } from "../identity.js";
import { estimateBytes } from "../protocol/size.js";
import { quote } from "../protocol/violation.js";
import { summaryOf } from "../thread-log/head.js";
import { factsOf } from "../turns/facts.js";
import { markStateSent } from "../turns/finish-run.js";
import type { Input } from "../turns/output.js";
import { amendResult, idLackingOutcome } from "../turns/tool-calls.js";
import { Turn } from "../turns/turn.js";
import { abandonFailedTurn } from "../turns/waiting.js";
import { noSuchBranch } from "./details.js";
import { passInputGates } from "./gates.js";
import { endTurnOf } from "./recover.js";
import type { RequestOf } from "./request.js";
import { type Thread, TURN_BYTES } from "./thread.js";

/** Returns whether there was anything to stop. A `runId` that the running turn never had is a late stop of another. */
export function stop(thread: Thread, { runId, turnId: meant }: RequestOf<"stop">): boolean {
  const { conversation } = thread.log;
  const { front, turns, requests } = conversation;
  if (meant !== undefined && meant !== front?.id) return conversation.turn(meant)?.ending?.type === "cancelled";
  const waiting = thread.waiting.find(({ request }) => request.input.runId === runId);
  if (waiting) return (waiting.cancel(), true);
  const named = requests.findLast((request) => request.runId === runId || request.turnId === runId)?.turnId;
  if (named !== undefined && !conversation.turn(named)) return false;
  const turnId = named ?? runId ?? "";
  // A turn that is not in front is stopped only by name: its user may be stopping something else.
  const record = turns.get(turnId) ?? front;
  if (!record) return abandonFailedTurn(thread.shared.runtime, thread.log);
  if (
    record.phase === "running" &&
    runId !== undefined &&
    record.id !== turnId &&
    !thread.front?.subscribers.hasHad(runId)
  )
    return false;
  endTurnOf(thread, record).cancel("stop");
  return true;
}

/** Changes the thread's messages or state from outside, so that a turn in front sees it, on a replay too. */
function tell(thread: Thread, input: Extract<Input, { type: "heard" }>): void {
  const { log } = thread;
  const { front, history, state } = log.conversation;
  if (thread.front?.hasLoop) return thread.front.hear(input, false);
  if (front?.fields.durable) log.note(front.id, foreignNote(input));
  for (const message of input.messages ?? []) history.transcript.add(message);
  if (input.state !== undefined) state.replace(input.state);
}

function switchBranch({ log }: Thread, branch: string): void {
  const { conversation } = log;
  const { history, front } = conversation;
  if (branch === history.branch) return;
  const messages = new Set(history.messagesOf(branch));
  if (!history.branchIds.includes(branch)) throw noSuchBranch(branch);
  if (front)
    throw new Refusal("thread_busy", "The branch cannot be changed while a turn is running or waiting for the user.");
  if (history.transcript.messages.some((message) => !messages.has(message) && conversation.isPinned(message)))
    throw new Refusal(
      "invalid_input",
      `branch ${quote(branch)} lacks an approved call, an open request or a message that has not been seen`,
    );
  log.append({ type: "branch", id: branch });
}

export async function update(thread: Thread, request: RequestOf<"update">): Promise<ThreadSummary | null> {
  const { log, shared } = thread;
  const { branch, state, name, archived }: ThreadChanges = request.changes;
  if (!log.exists) return null;
  if (state !== undefined) {
    const growth = log.conversation.state.growthTo(state);
    await shared.quota.check(request, growth);
    if (log.conversation.front?.phase === "running")
      throw new Refusal("thread_busy", "The state cannot be changed while a turn is running.");
    thread.admit(thread.account, growth, 0);
  }
  if (branch !== undefined) switchBranch(thread, branch);
  if (state !== undefined) {
    tell(thread, { type: "heard", state });
    markStateSent(log, log.conversation.history.count);
  }
  log.describe({ ...(name !== undefined && { name }), ...(archived !== undefined && { archived }) });
  thread.touch(request, false);
  return summaryOf(shared.runtime.settings.name, log.description);
}

async function makeRoom(
  thread: Thread,
  request: RequestOf<"notice" | "start">,
  bytes: number,
  turns: 0 | 1,
): Promise<void> {
  const { log, shared } = thread;
  if (!log.exists && request.threadId === undefined) throw new Refusal("not_found", "There is no such thread.");
  await shared.quota.check(log.description, bytes);
  thread.admit(request.account ?? thread.account, bytes, turns);
}

export async function notice(thread: Thread, request: RequestOf<"notice">): Promise<true> {
  const { message } = request;
  if (thread.log.conversation.history.transcript.message(message.id)) return true;
  await makeRoom(thread, request, estimateBytes(message), 0);
  tell(thread, { type: "heard", messages: [message] });
  thread.touch(request, false);
  return true;
}

/** Stores a turn for the server to run when the thread is free. Its input meets the gates now, while its caller can be told. */
export async function queueTurn(thread: Thread, request: RequestOf<"start">): Promise<true> {
  const { log } = thread;
  const { conversation } = log;
  const { runtime } = thread.shared;
  const { turnId, message, principal, forwardedProps } = request;
  const { turnsPerPrincipal } = runtime.settings.limits;
  const runId = message.id;
  if (conversation.requests.some((earlier) => earlier.turnId === turnId)) return true;
  if (conversation.turns.size >= turnsPerPrincipal)
    throw new Refusal(
      "too_many_requests",
      `The thread has as many open turns as limits.turnsPerPrincipal, ${turnsPerPrincipal}.`,
    );
  await makeRoom(thread, request, estimateBytes([message, forwardedProps]) + TURN_BYTES, conversation.front ? 0 : 1);

  const facts = factsOf({ runId, principal, forwardedProps }, runtime.log);
  if (runtime.channel.isHeard("before:io.input")) {
    const history: Message[] = [...conversation.history.transcript.messages, message];
    const turn = thread.propose(new Turn(runtime, log, turnId, facts));
    const gone = new Promise((resolve) => turn.abort.subscribe(resolve));
    turn.work.useCopy(history, conversation.state.value);
    runtime.identities.bind({ turnId, sessionId: log.sessionId, tags: facts.tags });
    const veto = await passInputGates(turn, { added: [], history, facts, content: inputOf(history), gone });
    const refusal = turn.abort.reason ?? veto;
    turn.withdraw();
    if (refusal) throw new Refusal("vetoed", refusal.message);
  }
  log.append({
    type: "turn",
    turnId,
    fields: { phase: "queued", runId, principal: withoutClaims(principal), unattended: true, trace: request.trace },
  });
  log.note(turnId, foreignNote<Input>({ type: "queued", message, facts }));
  log.append({ type: "request", runId, digest: "", turnId });
  thread.touch(request, false);
  return true;
}

export function recordLateResult({ log }: Thread, { callId, result }: RequestOf<"result">): true {
  const { transcript } = log.conversation.history;
  const isAwaited = [...log.conversation.turns.values()].some(({ calls }) => calls.named(callId).length > 0);
  const id = isAwaited ? undefined : idLackingOutcome(transcript, callId);
  if (id !== undefined) amendResult(transcript, id, result);
  return true;
}
