import type { ModelMessage, RunFacts } from "../../types/agent.js";
import type { LiveTurn } from "../../types/bus.js";

import { BATCH_BYTES } from "../streams/stream.js";
import { toModelView } from "./model-view.js";

import type { Turn } from "./turn.js";

/** What the far side of the bus may read of a turn. Everything that changes one is an event. */
export class Live implements LiveTurn {
  readonly #turn: Turn;
  #messages?: ModelMessage[];
  #revision = -1;

  constructor(turn: Turn) {
    this.#turn = turn;
  }

  get turnId() {
    return this.#turn.id;
  }

  get threadId() {
    return this.#turn.threadId;
  }

  get sessionId() {
    return this.#turn.thread.sessionId;
  }

  get facts() {
    return this.#turn.facts;
  }

  onRun(listener: (facts: RunFacts) => void) {
    if (this.#turn.runListeners) this.#turn.runListeners.push(listener);
    else this.#turn.runListeners = [listener];
  }

  get signal() {
    return this.#turn.abort.signal;
  }

  onAbort(listener: (reason: Error) => void) {
    return this.#turn.abort.subscribe(listener);
  }

  get ended() {
    return this.#turn.phase === "ended";
  }

  get messages() {
    this.#turn.writer.settle();
    const { messages, calls, revision } = this.#turn.conversation;
    if (this.#messages && this.#revision === revision) return this.#messages;
    const view = toModelView(messages, (id) => calls.get(id)?.error);
    const held = (this.#messages ??= view.slice());
    held.length = view.length;
    view.forEach((message, index) => (held[index] = message));
    this.#revision = revision;
    return held;
  }

  get state() {
    const { state } = this.#turn.conversation;
    return state === undefined ? {} : state;
  }

  get frontendTools() {
    return this.#turn.toolCalls.frontendTools;
  }

  get congested() {
    // Without a pause now and then, a source that is always ready would starve the host.
    return this.#turn.writer.produced > BATCH_BYTES || this.#turn.audience.congested;
  }

  drain() {
    this.#turn.writer.produced = 0;
    return this.#turn.audience.drain();
  }

  save() {
    return this.#turn.thread.save();
  }
}
