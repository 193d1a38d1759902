import type { LiveTurn } from "../../types/bus.js";
import type { ModelMessage, RunFacts } from "../../types/run.js";
import { toModelView } from "../conversation/model-view.js";
import { BATCH_BYTES } from "../streams/stream.js";
import type { TurnCore } from "./core.js";
import type { ToolCalls } from "./tool-calls.js";

type Turn = TurnCore & { readonly toolCalls: ToolCalls };

/** What the far side of the bus may read of a turn. Everything that changes one is an event. */
export class Live implements LiveTurn {
  readonly #turn: Turn;
  #messages?: ModelMessage[];
  #revision = -1;
  #runListeners?: ((facts: RunFacts) => void)[];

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
    if (this.#runListeners) this.#runListeners.push(listener);
    else this.#runListeners = [listener];
  }

  announce(facts: RunFacts): void {
    for (const listener of this.#runListeners ?? []) listener(facts);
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
