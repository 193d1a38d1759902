import { randomUUID } from "node:crypto";
import type { TokenUsage } from "@ag-ui/core";
import type { Tool } from "../../types/agent.js";
import type { BusEvents } from "../../types/bus.js";
import type { RecordedAnswer } from "../../types/waiting.js";
import { addUsage, textOf } from "../bridge/report.js";
import type { Channel } from "../bus/channel.js";
import type { Call } from "../conversation/calls.js";
import type { Around, Attempt } from "../durable/operation.js";
import { ignore } from "../store/shared.js";
import type { Output } from "../turns/output.js";
import type { Turn } from "../turns/turn.js";

/** With no journal there is one attempt, and its key need only be new. */
class OnlyAttempt implements Attempt {
  readonly isRepeat = false;
  #key?: string;

  get key(): string {
    return (this.#key ??= randomUUID());
  }
}

const directly: Around = (_, work) => work(new OnlyAttempt());

/** What the `turn` objects of one turn share: the loop's own, and one for each call. */
export class Scope {
  readonly turn: Turn;
  readonly channel: Channel;
  readonly input: string;
  readonly around: Around;
  tools: ReadonlyMap<string, Tool>;
  answers: readonly RecordedAnswer[] = [];
  /** How many steps of each name are open. */
  steps?: Map<string, number>;
  /** The call whose `execute` is on the stack. */
  executing?: string;
  /** Whether the last thing that the loop yielded was a chunk of a call. */
  yieldingCall = false;
  /** Whether a `state.update` is under way. */
  editing = false;
  #pending?: Set<(reason: Error) => void>;

  constructor(turn: Turn, tools: Scope["tools"] = new Map(), input = "") {
    this.turn = turn;
    this.channel = turn.runtime.channel;
    this.tools = tools;
    this.input = input;
    const around = turn.work.journal?.around ?? directly;
    this.around = turn.trace?.layerOn(around) ?? around;
  }

  /** Whether a question, a call or a pipe that the loop began has yet to settle. */
  get hasPending(): boolean {
    return Boolean(this.#pending?.size);
  }

  /** Lets observers on the bus hear of what the loop has done, unless it is doing that again in a replay. */
  announce<Name extends keyof BusEvents>(name: Name, payload: Omit<BusEvents[Name], "turnId">): void {
    if (this.channel.isHeard(name) && !this.turn.work.journal?.isRepeating)
      this.channel.announce(name, { turnId: this.turn.id, ...payload } as BusEvents[Name]);
  }

  /** Does something for the loop that must not throw at it. Returns whether it worked. */
  attempt(event: keyof BusEvents, act: () => void): boolean {
    try {
      act();
      return true;
    } catch (err) {
      this.#dropped(event, err);
      return false;
    }
  }

  /** Sends an AG-UI event. Returns nothing if it was dropped, and otherwise the call that it opened, if any. */
  emit(event: BusEvents["agui.event"]["event"]): { call?: Call } | undefined {
    let call: Call | undefined;
    const accepted =
      this.attempt("agui.event", () => (call = this.turn.write({ type: "event", event }))) && !this.turn.ended;
    this.announce("agui.event", { event, ...(accepted && { accepted }) });
    return accepted ? { call } : undefined;
  }

  text(content: string): void {
    try {
      this.turn.text(textOf(content));
    } catch (err) {
      this.#dropped("llm.stream.chunk", err);
    }
    if (this.channel.isHeard("llm.stream.chunk")) this.announce("llm.stream.chunk", { content });
  }

  usage(usage: TokenUsage): void {
    this.attempt("llm.usage", () => addUsage(this.turn, usage));
    this.announce("llm.usage", { usage });
  }

  endMessage(): void {
    this.write("llm.stream.end", {}, { type: "endMessage" });
  }

  write<Name extends keyof BusEvents>(name: Name, payload: Omit<BusEvents[Name], "turnId">, output: Output): void {
    this.attempt(name, () => this.turn.write(output));
    this.announce(name, payload);
  }

  /** Settles as `work` does, or rejects as soon as the turn is cancelled. A loop need not await the result. */
  track<T>(work: () => Promise<T>): Promise<T> {
    const tracked = new Promise<T>((resolve, reject) => {
      const pending = this.#watchSignal();
      pending.add(reject);
      work().then(
        (value) => (pending.delete(reject), resolve(value)),
        (error: Error) => (pending.delete(reject), reject(error)),
      );
    });
    tracked.catch(ignore);
    return tracked;
  }

  /** A dispatcher written inside the loop may use the loop's own `turn`. What it calls at once is still its child. */
  within<T>(callId: string, work: () => T): T {
    const outer = this.executing;
    this.executing = callId;
    try {
      return work();
    } finally {
      this.executing = outer;
    }
  }

  /** A generator that stops to wait has finished the call that it was yielding as chunks. */
  endYieldedCall(): void {
    if (this.yieldingCall) this.endMessage();
    this.yieldingCall = false;
  }

  #dropped(event: keyof BusEvents, err: unknown): void {
    this.channel.log.error({ err, turnId: this.turn.id, event }, "an event from the agent was dropped");
  }

  /** Throws if the turn has been cancelled already. A durable loop that has diverged hears of nothing, so nothing more runs. */
  #watchSignal(): Set<(reason: Error) => void> {
    const { abort, work } = this.turn;
    if (abort.reason && !work.journal?.hasLeft) throw abort.reason;
    if (!this.#pending) {
      const pending = (this.#pending = new Set<(reason: Error) => void>());
      abort.subscribe((reason) => work.journal?.hasLeft || pending.forEach((reject) => reject(reason)));
    }
    return this.#pending;
  }
}
