import type { EventEmitter } from "node:events";
import { contentToText, type Message, type UserMessage } from "@ag-ui/core";
import type { Emit, InputEvent, LiveTurn } from "../../types/bus.js";
import type { ModelMessage, RunFacts } from "../../types/run.js";
import { callListener } from "../bus/deliver.js";
import { ownGetters } from "../bus/own-getters.js";
import { toModelView, trailingUserIndex } from "../conversation/model-view.js";
import { AguiError } from "../errors.js";
import { AGENT_ERROR, type Failure } from "./failures.js";
import type { Runtime, Turn } from "./turn.js";

/** The adapters' listeners. Each serves its own router alone, so none counts as another router's agent. */
export const adapterListeners = new WeakSet<object>();

const hostListeners = (bus: EventEmitter, name: string) =>
  bus.rawListeners(name).filter((listener) => !adapterListeners.has(listener));

export function canResume({ settings: { agent }, channel }: Runtime): boolean {
  return agent ? "resume" in agent && agent.resume !== undefined : hostListeners(channel.bus, "io.resume").length > 0;
}

export function hasAgent({ settings, channel }: Runtime): boolean {
  return settings.agent !== undefined || hostListeners(channel.bus, "io.input").length > 0;
}

/** What the client is told of an error from the host. The cause of any but an `AguiError` goes to the log alone. */
export function failureOf(turn: Turn, err: unknown): Failure {
  if (err instanceof AguiError) return { code: String(err.code), message: err.message };
  turn.runtime.log.error({ err, turnId: turn.id, threadId: turn.threadId, runId: turn.runId }, "the agent failed");
  return AGENT_ERROR;
}

class Input {
  readonly turnId: string;
  readonly threadId: string;
  readonly sessionId: string;
  readonly agent: string;
  readonly content: string;
  readonly emit: Emit;
  readonly live: LiveTurn;
  readonly #history: readonly Message[];
  readonly #earlier: number;
  #preloaded?: ModelMessage[];

  constructor({ id, threadId, thread, runtime, live }: Turn, history: readonly Message[], asked?: UserMessage) {
    const trailing = trailingUserIndex(history);
    this.turnId = id;
    this.threadId = threadId;
    this.sessionId = thread.sessionId;
    this.agent = runtime.settings.name;
    this.content = contentToText((asked ?? (history[trailing] as UserMessage | undefined))?.content);
    this.emit = runtime.channel.emitterFor(id);
    this.live = live;
    this.#history = history;
    this.#earlier = trailing < 0 ? history.length : trailing;
    ownInputGetters(this);
  }

  get preloadMessages() {
    return (this.#preloaded ??= toModelView(this.#history.slice(0, this.#earlier), () => undefined));
  }

  get signal() {
    return this.live.signal;
  }
}

const ownInputGetters = ownGetters(Input);

export function inputEventOf(
  turn: Turn,
  facts: RunFacts,
  history: readonly Message[],
  asked?: UserMessage,
): InputEvent {
  return Object.assign(new Input(turn, history, asked), facts);
}

/** How long a turn may stay silent after the listener that is most likely its agent has failed. */
const SUSPECT_SILENCE_MS = 1000;

/**
 * Hands a turn to the agent. A listener that fails may be the agent, whose turn would then never end, or only an
 * observer, which must not break it. It was the agent if it was alone or wrote as it was called. Otherwise the turn is
 * given up only if it then stays silent: briefly if that listener had taken `emit`, or else for `limits.detachedMs`.
 */
export function summon(turn: Turn, name: "io.input" | "io.resume", payload: InputEvent): void {
  const { channel, identities, settings, log } = turn.runtime;
  const { conversation } = turn;
  turn.begun = true;
  if (settings.agent) return channel.emit(name, payload);

  const giveUp = (failure: Failure) => {
    turn.fail(failure);
    identities.release(turn.id);
  };
  const { bus } = channel;
  const { emit } = payload;
  const isAlone = hostListeners(bus, name).length === 1;
  let called = { tookEmit: false };
  if (!isAlone) Object.defineProperty(payload, "emit", { get: () => ((called.tookEmit = true), emit) });
  for (const listener of bus.rawListeners(name)) {
    const call = (called = { tookEmit: false });
    const before = conversation.revision;
    let after: number | undefined = undefined;
    void callListener(bus, name, listener, [payload], (err) => {
      if (isAlone || (after ?? conversation.revision) !== before) return giveUp(failureOf(turn, err));
      log.error({ err, event: name }, "a bus listener failed");
      const { revision } = conversation;
      const isSilent = () => turn.phase === "running" && conversation.revision === revision;
      const silenceMs = Math.min(call.tookEmit ? SUSPECT_SILENCE_MS : Infinity, settings.limits.detachedMs);
      setTimeout(() => isSilent() && giveUp(AGENT_ERROR), silenceMs).unref();
    });
    after = conversation.revision;
  }
  called = { tookEmit: false };
}
