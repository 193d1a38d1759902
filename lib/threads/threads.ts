import { setImmediate as nextTurnOfLoop, setTimeout as sleep } from "node:timers/promises";
import { asRefusal, Refusal } from "../errors.js";
import { Holder, type Holdings, LEASE_MS, storeUnavailable } from "../store/holder.js";
import { createMemoryStore } from "../store/memory.js";
import { Relay } from "../store/relay.js";
import type { Sink } from "../streams/sink.js";
import { SHUTTING_DOWN, THREAD_BUSY } from "../turns/failures.js";
import type { ThreadRequest } from "../turns/request.js";
import type { Runtime } from "../turns/turn.js";
import { Capacity } from "./capacity.js";
import { Exchange } from "./exchange.js";
import { type RelayedRequest, sealToken, unsealToken } from "./relayed-token.js";
import { connect, erase, run, stop } from "./serve.js";
import { type Keeper, Thread } from "./thread.js";

/** How long a run waits for the one before it, which a stop or a disconnect may be about to end. */
const BUSY_GRACE_MS = 500;
/** How long a request waits for a thread whose holder has died or is handing it over. */
const HANDOVER_MS = 2 * LEASE_MS + 3000;
const RETRY_MS = 100;
/** A request costs its whole thread. If that is this much larger than the request, only one is served at a go. */
const AMPLIFIED_BYTES = 256 * 1024;

/** Brings each request to its thread, one at a time, here or on the replica that holds it. */
export class Threads implements Keeper, Holdings {
  readonly runtime: Runtime;
  readonly holder: Holder;
  readonly capacity: Capacity;
  readonly #memory;
  readonly #relay: Relay<RelayedRequest>;
  readonly #held = new Map<string, Thread>();

  constructor(runtime: Runtime) {
    const { settings, log } = runtime;
    this.runtime = runtime;
    this.#memory = createMemoryStore(settings.limits.memoryBytes);
    this.holder = new Holder(settings.store ?? this.#memory, settings.store && settings.name, this, log);
    this.capacity = new Capacity(settings.limits, (key, forget) => this.#evict(key, forget));
    this.#relay = new Relay(this.holder, runtime.streams.unread, async (request, sink) =>
      this.handle(await unsealToken(request, this.holder.seal), sink),
    );
  }

  get holdsAny(): boolean {
    return this.#held.size > 0;
  }

  /**
   * Resolves once the request has been dealt with, though its stream may go on; for a stop or a delete, to whether it
   * found anything. Rejects only with a `Refusal`, and only while nothing has been written to the sink.
   */
  async handle(request: ThreadRequest, sink?: Sink): Promise<boolean> {
    const exchange = sink && "input" in request ? new Exchange(this.runtime, request, sink) : undefined;
    const startedAt = Date.now();
    // A relayed stop has no stream, but it too is void once the replica that sent it has given up.
    const isOver = () => exchange?.over ?? sink?.closed ?? false;
    try {
      for (;;) {
        if (isOver()) return false;
        const result = await this.#attempt(request, exchange, isOver, Date.now() - startedAt);
        if (result !== undefined) return result;
      }
    } catch (err) {
      const refusal = asRefusal(err, this.runtime.log);
      if (!exchange?.started) throw refusal;
      exchange.stream.end([], { code: refusal.code, message: refusal.message });
      return false;
    }
  }

  /** Resolves `undefined` to be called again. */
  async #attempt(
    request: ThreadRequest,
    exchange: Exchange | undefined,
    isOver: () => boolean,
    waitedMs: number,
  ): Promise<boolean | undefined> {
    this.#refuseIfClosing(request);
    const key = request.sessionId;
    const known = this.#held.get(key);
    const gated = known?.candidate;
    if (gated && !("input" in request)) {
      if (request.runId !== undefined && !gated.hasRun(request.runId)) return false;
      gated.cancel("stop");
      if (request.kind === "stop") return true;
    }
    if (known && (known.held || (request.kind === "run" && known.streaming))) {
      if (exchange && request.kind === "run" && known.streaming && waitedMs >= BUSY_GRACE_MS) {
        exchange.stream.end([], THREAD_BUSY);
        return false;
      }
      if (waitedMs > HANDOVER_MS) throw new Refusal("overloaded", "The conversation is busy. Try again shortly.");
      await known.changed(RETRY_MS);
      return undefined;
    }

    const thread = known ?? new Thread(this, key);
    let heldBy: string | undefined;
    this.#held.set(key, thread);
    thread.enter();
    try {
      if (!known) heldBy = await thread.claim();
      // With the store down, a turn that lives here can still be followed and stopped.
      else
        await (request.kind === "connect" || request.kind === "stop"
          ? thread.confirm().catch(() => undefined)
          : thread.confirm());
      if (heldBy === undefined)
        return thread.dropped || isOver() ? undefined : await this.#serve(thread, request, exchange);
    } finally {
      if (thread.bytes - ("bytes" in request ? request.bytes.kept : 0) > AMPLIFIED_BYTES) await nextTurnOfLoop();
      await thread.leave();
    }

    if (exchange?.started || waitedMs > HANDOVER_MS) throw storeUnavailable();
    const relayed = await sealToken(request, heldBy);
    const result = isOver() ? false : await this.#relay.forward(heldBy, relayed, exchange?.sink);
    if (result === undefined) await sleep(RETRY_MS);
    return result;
  }

  async #serve(thread: Thread, request: ThreadRequest, exchange: Exchange | undefined): Promise<boolean | undefined> {
    this.#refuseIfClosing(request);
    if (exchange && request.kind === "run") return (await run(thread, exchange)) || undefined;
    if (exchange) return connect(thread, exchange).then(() => true);
    const found = request.kind === "stop" ? stop(thread, request.runId) : erase(thread);
    if (thread.dirty && !(await thread.save()) && request.kind === "delete") throw storeUnavailable();
    return found;
  }

  #refuseIfClosing({ kind }: ThreadRequest): void {
    const { closing, closed } = this.runtime;
    if (closed || (closing && kind === "run")) throw new Refusal(SHUTTING_DOWN.code, SHUTTING_DOWN.message);
  }

  dropped(thread: Thread, stored: boolean): void {
    const { sessionId: key, account, bytes } = thread;
    this.#held.delete(key);
    this.capacity.record(
      key,
      stored && !this.runtime.settings.store ? { account, bytes, turns: 0, tier: "idle" } : undefined,
    );
    if (stored) this.capacity.trim(account);
  }

  renewed(lapsed: boolean): void {
    for (const thread of this.#held.values()) {
      if (lapsed) thread.confirm().catch(() => undefined);
      // Whatever the store missed while it was down.
      if (!thread.held && !thread.turn) thread.background();
      else if (!thread.held && thread.dirty) thread.saveSoon();
    }
  }

  receive(message: string): void {
    try {
      this.#relay.receive(message);
    } catch (err) {
      this.runtime.log.error({ err }, "a message from another replica could not be read");
    }
  }

  #evict(key: string, forget: boolean): void {
    const thread = this.#held.get(key);
    if (!thread) {
      this.#memory.evict(key);
      return this.capacity.record(key);
    }
    if (forget && !this.runtime.settings.store) thread.exists = false;
    thread.turn?.cancel("evicted");
    if (forget) this.capacity.record(key);
  }

  /** Hands parked turns over at once, gives the others `graceMs` to finish or park, and ends what is left. */
  async close(graceMs: number): Promise<void> {
    const { runtime } = this;
    const deadline = Date.now() + graceMs;
    runtime.closing = true;
    for (const { turn, held } of [...this.#held.values()])
      if (turn?.phase === "parked" && !held) turn.fail(SHUTTING_DOWN);
    while ((runtime.turns.size > 0 || !this.#relay.idle) && Date.now() < deadline) await sleep(Math.min(20, graceMs));

    runtime.closed = true;
    for (const turn of [...runtime.turns.values()]) turn.fail(SHUTTING_DOWN);
    const lastWrites = Date.now() + LEASE_MS;
    for (const thread of [...this.#held.values()]) {
      if (!thread.held) thread.background();
      while (thread.held && Date.now() < lastWrites) await thread.changed(RETRY_MS);
    }
    // The streams of the turns that have just ended are closed right after their threads are released.
    await sleep(0);
    runtime.streams.close(SHUTTING_DOWN);
    this.#relay.close(SHUTTING_DOWN);
    await this.holder.close();
  }
}
