import type { InputEvent } from "../../types/bus.js";
import { Conversation } from "../conversation/conversation.js";
import { historyFor } from "../conversation/history.js";
import { stateSnapshot } from "../conversation/snapshots.js";
import { seedState } from "../conversation/state.js";
import { toJson } from "../protocol/json.js";
import { factsOf } from "../turns/facts.js";
import { type Failure, NO_AGENT } from "../turns/failures.js";
import { hasAgent, inputEventOf, summon } from "../turns/summon.js";
import { Turn } from "../turns/turn.js";
import type { Exchange } from "./exchange.js";
import { type Thread, TURN_BYTES } from "./thread.js";

/** Runs the `before:io.input` gates, until nobody is left to answer. Resolves to a veto, if any. */
export async function passGate(turn: Turn, input: InputEvent, gone: Promise<unknown>): Promise<Failure | undefined> {
  const message = await Promise.race([turn.runtime.channel.gate("before:io.input", input), gone]);
  return typeof message === "string" ? { code: "vetoed", message } : undefined;
}

/** Tells the client the state when its copy differs, and always with `emitState`. */
export function syncState({ conversation, runtime }: Turn, { request, stream }: Exchange): void {
  const always = runtime.settings.emitState || request.quirks?.staleState === true;
  if (!always && conversation.state === request.input.state) return;
  const wasEmptied = conversation.stateUnseen && conversation.state !== undefined;
  for (const event of stateSnapshot(conversation, always || wasEmptied)) stream.send(event);
}

export function announceScenes({ runtime, id: turnId, thread }: Turn, scenes: [string, unknown][]): void {
  for (const [sceneId, content] of scenes) {
    runtime.channel.emit("scene.seeded", { turnId, sessionId: thread.sessionId, sceneId, content: toJson(content) });
  }
}

/** Starts a new turn from the input's history. The thread is unchanged unless the input passes the gate. */
export async function startTurn(thread: Thread, exchange: Exchange): Promise<void> {
  const { runtime } = thread;
  const { request } = exchange;
  const { input, bytes } = request;
  const growth = Math.max(0, bytes.kept + bytes.rest + TURN_BYTES - thread.bytes);
  thread.admit(request.account, growth, thread.turn ? 0 : 1);

  const history = historyFor(thread.conversation, input.messages);
  const conversation = new Conversation({ messages: history.messages, state: thread.conversation.state });
  conversation.waits = thread.conversation.waits.successor();
  const scenes = seedState(conversation, input.state, runtime.settings.emitState, runtime.log);
  const facts = factsOf(request, history.messages, runtime.log);
  const turn = (thread.candidate = new Turn(thread, conversation, input.threadId, facts));
  syncState(turn, exchange);
  turn.beginRun(request, facts, exchange.stream);
  thread.grow(Math.max(0, bytes.kept - thread.bytes));

  if (!hasAgent(runtime)) turn.fail(NO_AGENT);
  else if (runtime.channel.isHeard("before:io.input")) {
    const gone = new Promise<void>((resolve) => (turn.onEnd = resolve));
    const veto = await passGate(turn, inputEventOf(turn, facts, conversation.messages), gone);
    if (veto) turn.fail(veto);
  }
  thread.candidate = undefined;
  if (turn.phase === "ended") return thread.reweigh();

  const superseded = thread.turn;
  Object.assign(thread, { turn, conversation, exists: true });
  superseded?.cancel("superseded");
  for (const [callId, result] of history.results) turn.writer.result(callId, result);
  turn.needsRepair = history.overreached;
  if (runtime.settings.store) thread.saveSoon();
  announceScenes(turn, scenes);
  summon(turn, "io.input", inputEventOf(turn, facts, conversation.messages));
}
