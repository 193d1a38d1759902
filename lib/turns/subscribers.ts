import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { AguiEvent } from "../../types/protocol.js";
import type { Subscription } from "../subscriptions/subscription.js";
import { Waiters } from "../waiters.js";

const REMEMBERED_RUNS = 16;

const isCongested = (subscription: Subscription) => subscription.congested;

/** The subscriptions that follow a turn. The fastest sets the pace, so a slow tab holds up nobody else. */
export class Subscribers {
  #all: readonly Subscription[] = [];
  #runIds: string[] = [];
  /** The stream whose end cancels the turn; none on the route that outlives its socket. */
  #lifeline?: Subscription;
  readonly #onLost: (wasLifeline: boolean, cutOff: boolean) => void;
  readonly #producers = new Waiters();

  /** `onLost` is called when a stream has gone before its run ended. */
  constructor(onLost: (wasLifeline: boolean, cutOff: boolean) => void) {
    this.#onLost = onLost;
  }

  get all(): readonly Subscription[] {
    return this.#all;
  }

  get count(): number {
    return this.#all.length;
  }

  get congested(): boolean {
    return this.#all.length > 0 && this.#all.every(isCongested);
  }

  /** Whether one of the latest streams was of this run. */
  hasHad(runId: string): boolean {
    return this.#runIds.includes(runId);
  }

  add(subscription: Subscription, isLifeline: boolean): void {
    this.#runIds = [...this.#runIds, subscription.runId].slice(-REMEMBERED_RUNS);
    if (isLifeline) this.#lifeline = subscription;
    subscription.onDrained = () => this.#producers.wake();
    subscription.onClosed = (_, cutOff) => {
      this.#all = this.#all.filter((other) => other !== subscription);
      this.#onLost(subscription === this.#lifeline, cutOff);
      this.#producers.wake();
    };
    this.#all = this.#all.concat(subscription);
    this.#producers.wake();
    if (subscription.closed) subscription.onClosed(subscription, false);
  }

  /** Detaches them, for their run to be ended. */
  take(): readonly Subscription[] {
    const all = this.#all;
    this.#all = [];
    this.#lifeline = undefined;
    for (const subscription of all) subscription.onDrained = subscription.onClosed = undefined;
    this.#producers.wake();
    return all;
  }

  send(event: AguiEvent): void {
    const all = this.#all;
    for (const subscription of all) {
      subscription.send(event);
      if (subscription !== all[0]) subscription.countAsCopy();
    }
  }

  async drain(): Promise<void> {
    for (const subscription of this.#all) if (subscription.congested) subscription.hurry();
    await nextTurnOfLoop();
    while (this.#all.length > 0 && this.#all.every(({ blocked }) => blocked)) await this.#producers.wait();
  }
}
