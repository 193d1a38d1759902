import { setTimeout as sleep } from "node:timers/promises";
import type { ByteBudget } from "../byte-budget.js";
import type { Packet } from "../cluster/link.js";
import { Membership } from "../cluster/membership.js";
import { Relay } from "../cluster/relay.js";
import type { Log } from "../log.js";
import type { StoreConnection } from "../store/connection.js";
import type { Sink } from "../subscriptions/sink.js";
import { SHUTTING_DOWN } from "../turns/failures.js";
import type { Exchange } from "./exchange.js";
import { type RelayedRequest, sealToken, unsealToken } from "./relayed-token.js";
import { AGAIN, RETRY_MS, type ThreadRequest } from "./request.js";
import type { Thread } from "./thread.js";

/** The other processes on a shared store: which of them holds a thread, and the way to it. */
export class Replicas {
  readonly membership: Membership;
  readonly #relay: Relay<RelayedRequest>;

  /** `handle` serves a request that another process has passed on. */
  constructor(
    store: StoreConnection,
    log: Log,
    inFlight: ByteBudget,
    handle: (request: ThreadRequest, sink: Sink) => Promise<unknown>,
  ) {
    this.membership = new Membership(store, log, (message) => {
      try {
        // An empty one only asks whether this process is listening.
        if (message !== "") this.#relay.receive(JSON.parse(message) as Packet);
      } catch (err) {
        log.error({ err }, "a message from another replica could not be read");
      }
    });
    this.#relay = new Relay(this.membership, inFlight, async (request, sink) => {
      const result = await handle(await unsealToken(request, this.membership.seal), sink);
      return "input" in request ? undefined : (result ?? null);
    });
  }

  get isRelaying(): boolean {
    return !this.#relay.idle;
  }

  /** Brings the thread up to date. Resolves to the other process that has its turns, if the request has to go there. */
  async findHolder(thread: Thread, { kind }: ThreadRequest, exchange?: Exchange): Promise<string | undefined> {
    const { membership } = this;
    const { log } = thread;
    const needsNoLease = kind === "read" || kind === "delete";
    // These look at the thread before they go anywhere. Any other need not read what it is only going to pass on.
    const readsFirst = needsNoLease || kind === "wake" || kind === "stop";
    let liveHolder: string | undefined;
    try {
      if (!needsNoLease) await membership.ready();
      await log.refresh(({ holder = membership.id, bytes, account }) => {
        if (!readsFirst && holder !== membership.id && membership.isKnownAlive(holder)) liveHolder = holder;
        else thread.admitStored(account, bytes);
        return liveHolder === undefined;
      });
    } catch (error) {
      // With the store down, a turn that lives here can still be followed and stopped.
      // And with it full, a thread that is waiting to be written can still be read and deleted.
      const isOurs = needsNoLease ? log.isWriting : thread.turns.size > 0 && (kind === "connect" || kind === "stop");
      if (!isOurs) throw error;
    }
    if (liveHolder) return liveHolder;
    thread.measure();
    const holder = log.otherHolder;
    if (holder === undefined || needsNoLease || log.lost) return undefined;
    const presence = await membership.presenceOf(holder);
    // A process that is only held up keeps its turns from whatever merely looks, or has been sent to it already.
    const isPatient = kind === "wake" || kind === "connect" || exchange?.isRetryIn(log.conversation);
    return presence === "alive" || (presence === "stalled" && isPatient) ? holder : undefined;
  }

  /** Resolves to the holder's result, or to `AGAIN` if nothing came back. */
  async forward(holder: string, request: ThreadRequest, exchange?: Exchange): Promise<unknown> {
    const relayed = await sealToken(request, holder);
    if (exchange?.over) return undefined;
    exchange?.release();
    const answer = await this.#relay.forward(holder, relayed, exchange?.sink, exchange?.started);
    return answer ? answer.result : sleep(RETRY_MS, AGAIN);
  }

  close(): Promise<void> {
    this.#relay.close(SHUTTING_DOWN);
    return this.membership.close();
  }
}
