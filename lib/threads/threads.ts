import { setImmediate as nextTurnOfLoop, setTimeout as sleep } from "node:timers/promises";
import type { ThreadStore } from "../../types/store.js";
import { ByteBudget } from "../byte-budget.js";
import { inCleanContext } from "../clean-context.js";
import { LEASE_MS } from "../cluster/membership.js";
import { asRefusal, Refusal } from "../errors.js";
import { StoreConnection, storeUnavailable } from "../store/connection.js";
import { createMemoryStore } from "../store/memory.js";
import { ignore } from "../store/shared.js";
import type { Sink } from "../subscriptions/sink.js";
import { Subscriptions } from "../subscriptions/subscriptions.js";
import { countRefusal } from "../telemetry/metrics.js";
import { Lists } from "../thread-log/lists.js";
import { SHUTTING_DOWN } from "../turns/failures.js";
import type { Host } from "../turns/host.js";
import type { Runtime } from "../turns/runtime.js";
import type { Turn } from "../turns/turn.js";
import { newTurnId } from "../turns/turn-id.js";
import { ThreadCache } from "./cache.js";
import { deleteThread } from "./delete.js";
import { Exchange } from "./exchange.js";
import { Quota } from "./quota.js";
import { needsAttention } from "./recover.js";
import { Replicas } from "./replicas.js";
import { AGAIN, LATER, needsLoop, RETRY_MS, type ThreadRequest } from "./request.js";
import { endIfBusy } from "./run.js";
import { serve } from "./serve.js";
import { Sweep } from "./sweep.js";
import type { Thread } from "./thread.js";

/** How long a request waits for a thread whose holder has died or is handing it over. */
const HANDOVER_MS = 2 * LEASE_MS + 3000;
/** A reload costs its whole thread. If that is this much larger than the request, only one is served at a go. */
const AMPLIFIED_BYTES = 256 * 1024;

/** Brings each request to its thread, one at a time, here or on the replica that holds it. */
export class Threads {
  readonly store: StoreConnection;
  readonly lists: Lists;
  /** The budget for data in flight. */
  readonly inFlight: ByteBudget;
  readonly sweep: Sweep;
  /** Every turn that is in this process, by id. */
  readonly turns = new Map<string, Turn>();
  readonly #runtime: Runtime;
  readonly #subscriptions: Subscriptions;
  readonly #cache: ThreadCache;
  /** Absent when the store is the router's own memory. */
  readonly #replicas?: Replicas;
  readonly #waking = new Set<string>();
  #state: "open" | "closing" | "closed" = "open";

  constructor(runtime: Runtime, host: Host) {
    const { settings, log } = runtime;
    const { limits, name: agent } = settings;
    const memory = settings.store ? undefined : createMemoryStore();
    const isPrivate = memory !== undefined;
    const store = (this.store = new StoreConnection(settings.store ?? (memory as ThreadStore), isPrivate, log));
    const lists = (this.lists = new Lists(agent));
    const quota = new Quota(limits.storedBytes, store, lists);
    this.#runtime = runtime;
    this.#subscriptions = new Subscriptions(settings, log);
    this.inFlight = new ByteBudget(4 * Math.max(limits.bodyBytes, limits.bufferedBytes), limits.memoryBytes / 2);
    if (!isPrivate) {
      this.#replicas = new Replicas(store, log, this.inFlight, (request, sink) => this.handle(request, sink));
      this.#replicas.membership.onLapse = () => {
        for (const { turns, log } of this.#cache.all) if (turns.size > 0) this.#wakeSoon(log.sessionId);
      };
    }
    const holder = this.#replicas?.membership.id ?? "";
    const logSettings = { agent, store, lists, log, holder, sizeStep: quota.step, onWritten: quota.spend.bind(quota) };
    this.#cache = new ThreadCache(
      { runtime, host, quota, lists, isPrivate, turns: this.turns },
      logSettings,
      memory?.evict.bind(memory),
    );
    this.#cache.onChange = (thread) =>
      void (this.#state === "open" && needsAttention(thread) && this.#wakeSoon(thread.log.sessionId));
    const wake = (key: string) => this.handle({ kind: "wake", sessionId: key.slice(agent.length + 1) });
    this.sweep = new Sweep(store, lists, this.#replicas?.membership, runtime.now, wake);
  }

  /**
   * Resolves to a command's result, or once a run has been dealt with, though its stream may go on. Rejects only with a
   * `Refusal`, and only while nothing has been written to the sink.
   */
  async handle(request: ThreadRequest, sink?: Sink): Promise<unknown> {
    const exchange = sink && "input" in request ? new Exchange(this.#subscriptions, request, sink) : undefined;
    // A relayed command has no stream, but it too is void once the replica that sent it has given up.
    const isOver = () => exchange?.over ?? sink?.closed ?? false;
    try {
      for (let since = Date.now(); !isOver();) {
        const thread = this.#cache.get(request.sessionId);
        const result = await this.#attempt(thread, request, exchange, isOver, Date.now() - since > HANDOVER_MS);
        if (result !== AGAIN && result !== LATER) return result;
        if (result === LATER) await this.#waitForFront(thread, exchange as Exchange);
        if (result === LATER) since = Date.now();
      }
      return undefined;
    } catch (err) {
      const refusal = asRefusal(err, this.#runtime.log);
      if (request.kind === "wake" && refusal.code !== "store_unavailable" && this.#state === "open")
        this.#runtime.log.warnOnce(
          { sessionId: request.sessionId, err: refusal },
          "a turn that is due has to wait for room",
        );
      if (!exchange?.started) throw refusal;
      countRefusal(refusal.code);
      return exchange.subscription.end([], { code: refusal.code, message: refusal.message });
    } finally {
      if (exchange?.hasWaited) this.#cache.get(request.sessionId).dequeue(exchange);
    }
  }

  /** The thread of a turn that is open in this process. */
  withTurn(turnId: string): Thread | undefined {
    const turn = this.turns.get(turnId);
    return turn?.isOpen ? this.#cache.get(turn.log.sessionId) : undefined;
  }

  /** Hands waiting turns over at once, gives the others `graceMs` to finish or reach a place to be handed over, and ends what is left. */
  async close(graceMs: number): Promise<void> {
    const until = async (isDone: () => boolean, ms: number) => {
      for (const deadline = Date.now() + ms; !isDone() && Date.now() < deadline;) await sleep(Math.min(10, ms));
    };
    const handOver = (now: boolean) => [...this.turns.values()].forEach((turn) => turn.handOver(now));
    this.#state = "closing";
    this.sweep.stop();
    const storing = this.#cache.all
      .filter(({ waiting }) => waiting.length > 0)
      .map((thread) => this.#storeWaiting(thread));
    if (storing.length > 0) await Promise.all(storing);
    await until(() => (handOver(false), this.turns.size === 0 && !this.#replicas?.isRelaying), graceMs);
    this.#state = "closed";
    handOver(true);
    await until(
      () => (
        handOver(true),
        this.store.isFailing || this.#cache.all.every(({ isBusy, log }) => !isBusy && !log.isWriting)
      ),
      LEASE_MS,
    );
    this.store.closed = true;
    // The streams of the turns that have just ended are closed right after their threads are stored.
    await sleep(0);
    this.#subscriptions.close(SHUTTING_DOWN);
    await this.#replicas?.close();
  }

  async #attempt(
    thread: Thread,
    request: ThreadRequest,
    exchange: Exchange | undefined,
    isOver: () => boolean,
    isLate: boolean,
  ): Promise<unknown> {
    const { kind } = request;
    const { log, candidate, front } = thread;
    this.#refuseIfClosing(thread, request);
    if (
      candidate &&
      (kind === "delete" ||
        (kind === "stop" && (request.runId === undefined || candidate.subscribers.hasHad(request.runId))))
    ) {
      candidate.cancel("stop");
      if (kind === "stop") return true;
    }
    if (candidate && kind === "stop") return false;
    // Whoever has read a thread may show it while another request is at its gate.
    if (candidate && kind === "read") return serve(thread, request, exchange, false);
    if (thread.isBusy || (needsLoop(request) && front?.isCatchingUp)) {
      if (exchange && kind === "run" && candidate && endIfBusy(exchange)) return undefined;
      if (isLate) throw new Refusal("overloaded", "The conversation is busy. Try again shortly.");
      return thread.changed(RETRY_MS).then(() => AGAIN);
    }

    let holder: string | undefined;
    thread.enter();
    try {
      if (this.#replicas) holder = await this.#replicas.findHolder(thread, request, exchange);
      if (log.lost || isOver()) return AGAIN;
      this.#refuseIfClosing(thread, request);
      if (kind === "delete") return await deleteThread(thread, this.store, this.#cache, this.#replicas);
      if (holder === undefined) return await serve(thread, request, exchange, this.#state === "open");
    } finally {
      const isAmplified =
        (kind === "connect" || kind === "read") && thread.bytes - (exchange?.request.bytes.kept ?? 0) > AMPLIFIED_BYTES;
      if (isAmplified) await nextTurnOfLoop();
      thread.leave();
    }
    if (kind === "wake") return true;
    if (isLate) throw storeUnavailable();
    if (kind === "stop" && request.runId === undefined) request.turnId ??= log.conversation.front?.id;
    return this.#replicas?.forward(holder, request, exchange);
  }

  /** Messages whose clients have gone cannot be told to try again, so they are stored for another process to run. */
  async #storeWaiting({ waiting, log }: Thread): Promise<void> {
    for (const exchange of waiting.filter(({ sink, over }) => sink.closed && !over)) {
      const command = exchange.asCommand(newTurnId(this.#runtime, log.key));
      exchange.cancel();
      if (command)
        await this.handle(command).catch((err: unknown) =>
          this.#runtime.log.warn({ err }, "a waiting message was dropped"),
        );
    }
  }

  async #waitForFront(thread: Thread, exchange: Exchange): Promise<void> {
    const { front } = thread;
    do await thread.changed(RETRY_MS);
    while (
      exchange.hasWaited &&
      !exchange.over &&
      this.#state !== "closed" &&
      thread.front === front &&
      front?.record.phase === "running"
    );
  }

  #wakeSoon(sessionId: string): void {
    if (this.#waking.has(sessionId)) return;
    this.#waking.add(sessionId);
    inCleanContext(async () => {
      await Promise.resolve();
      // With no room or no store, it is tried again in a while.
      await this.handle({ kind: "wake", sessionId }).catch(() => sleep(10 * RETRY_MS, undefined, { ref: false }));
      this.#waking.delete(sessionId);
      if (this.#state === "open") this.#cache.get(sessionId).onChange?.();
    }).catch(ignore);
  }

  #refuseIfClosing(thread: Thread, { kind }: ThreadRequest): void {
    if (this.#state === "open" || (this.#state === "closing" && kind !== "run")) return;
    thread.onChange?.();
    throw new Refusal(SHUTTING_DOWN.code, SHUTTING_DOWN.message);
  }
}
