import type { LiveTurn } from "../../types/bus.js";
import type { ModelMessage, RunFacts } from "../../types/run.js";
import { GrowingView } from "../conversation/growing-view.js";
import { toModelView } from "../conversation/model-view.js";
import { pushed } from "../lean.js";
import { BATCH_BYTES } from "../streams/stream.js";
import type { TurnCore } from "./core.js";
import type { ToolCalls } from "./tool-calls.js";

type Turn = TurnCore & { readonly toolCalls: ToolCalls };

/** What the far side of the bus may read of a turn. Everything that changes one is an event. */
export class Live implements LiveTurn {
  readonly #turn: Turn;
  #messages?: ModelMessage[];
  #view?: GrowingView;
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
    this.#runListeners = pushed(this.#runListeners, listener);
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
    const { transcript, calls, revision } = this.#turn.conversation;
    if (this.#messages && this.#revision === revision) return this.#messages;
    this.#revision = revision;
    const errorOf = (id: string) => calls.get(id)?.error;
    // Most loops read once, and need no more than this. The slice drops the room that pushing left spare.
    if (!this.#messages) return (this.#messages = toModelView(transcript.messages, errorOf).slice());
    const view = (this.#view ??= new GrowingView()).update(transcript, errorOf);
    // The loop may have added to its array, or taken from it.
    const held = this.#messages;
    held.length = Math.min(held.length, view.length);
    for (let index = 0; index < view.length; index++)
      if (held[index] !== view[index]) held[index] = view[index] as ModelMessage;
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
