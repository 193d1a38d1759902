import type { EventEmitter } from "node:events";
import type { BusEvents, Emit, Gate } from "../../types/bus.js";
import type { ToolResult } from "../../types/run.js";
import type { Log } from "../log.js";
import { callListener, deliver } from "./deliver.js";

type GateName = "before:io.input" | "before:tool.result";

/** One party's use of a bus: what it emits cannot throw back at it, and its listeners can be removed together. */
export class Channel {
  readonly bus: EventEmitter;
  readonly log: Log;
  readonly #listening: [string, (payload: never) => void][] = [];
  readonly #own = new WeakSet<object>();
  readonly #failed = (err: unknown, event: string | symbol): void =>
    this.log.error({ err, event: String(event) }, "a bus listener failed");

  constructor(bus: EventEmitter, log: Log) {
    this.bus = bus;
    this.log = log;
  }

  emit<Name extends keyof BusEvents>(name: Name, payload: BusEvents[Name]): void {
    deliver(this.bus, name, [payload], this.#failed);
  }

  /** Emits an event that this party also listens for, marked so that it can tell its own. */
  emitOwn<Name extends keyof BusEvents>(name: Name, payload: BusEvents[Name]): void {
    this.#own.add(payload);
    this.emit(name, payload);
  }

  isOwn(payload: object): boolean {
    return this.#own.has(payload);
  }

  emitterFor(turnId: string): Emit {
    return (name: string, given?: object) => {
      // V8 copies into a literal many times faster than it adds to a copy.
      const payload = { turnId, ...given };
      payload.turnId = turnId;
      deliver(this.bus, name, [payload], this.#failed);
    };
  }

  /** Listens ahead of the host, whose own listener may answer an event before it returns. */
  on<Name extends keyof BusEvents>(name: Name, listener: (payload: BusEvents[Name]) => void): void {
    this.bus.prependListener(name, listener);
    this.#listening.push([name, listener]);
  }

  /** Moves this party's latest listener for an event behind those that the host has added since. */
  listenLast(name: keyof BusEvents): void {
    const listener = this.#listening.findLast(([other]) => other === name)?.[1] as (() => void) | undefined;
    if (listener) this.bus.off(name, listener).on(name, listener);
  }

  close(): void {
    for (const [name, listener] of this.#listening.splice(0)) this.bus.off(name, listener as () => void);
  }

  isHeard(name: keyof BusEvents): boolean {
    return this.bus.listenerCount(name) > 0;
  }

  /** Resolves to the reason for a veto, or to `undefined` once every gate has let the payload pass. */
  gate<Name extends GateName>(name: Name, payload: Omit<BusEvents[Name], keyof Gate>): Promise<string | undefined> {
    return new Promise((resolve) => {
      let undecided = 1;
      const passed = () => --undecided === 0 && resolve(undefined);
      const veto = (reason?: unknown) => resolve(typeof reason === "string" && reason ? reason : "Refused by policy.");
      const failed = (error: unknown) => (this.#failed(error, name), veto());
      const waitUntil = (work: unknown) => (undecided++, void Promise.resolve(work).then(passed, failed));
      const gated = Object.assign(payload, { veto, waitUntil });
      for (const listener of this.bus.rawListeners(name))
        waitUntil(callListener(this.bus, name, listener, [gated], failed));
      passed();
    });
  }

  /** Passes a result through `before:tool.result`. Resolves to the same object, or to an error if it was vetoed. */
  async screen(
    call: Omit<BusEvents["before:tool.result"], keyof Gate | keyof ToolResult>,
    result: ToolResult,
  ): Promise<ToolResult> {
    const veto = await this.gate("before:tool.result", { ...call, ...result });
    return veto === undefined ? result : { error: `The result was withheld: ${veto}` };
  }
}
