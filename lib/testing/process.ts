import { setImmediate as nextTurnOfLoop, setTimeout as sleep } from "node:timers/promises";
import type { ThreadStore } from "../../types/store.js";
import { Log } from "../log.js";
import type { Settings } from "../options/settings.js";
import { Service } from "../service.js";
import { ignore } from "../store/shared.js";
import type { Turn } from "../turns/turn.js";

/** Whether a turn will get further with no answer from anyone, and with the clock standing still. */
function isAtWork({ hasLoop, isCatchingUp, record, log, work }: Turn): boolean {
  if (!hasLoop || isCatchingUp || work.journal?.isQuiet === false) return true;
  if (record.phase === "running") return !record.open.some(({ kind }) => kind === "timer");
  if (record.phase !== "returning") return false;
  // An approved call does not wait for the thread to be free.
  const isRunningCall = record.calls.pending.some(({ stage, result }) => stage === "executing" && !result);
  return !log.conversation.front || (record.waits.size === 0 && isRunningCall);
}

/** A service that stands for one process, in that it can die. */
export class TestProcess {
  readonly service: Service;
  readonly log: Log;
  /** Resolves when it has crashed. */
  readonly crashed: Promise<void>;
  hasCrashed = false;
  readonly #store: ThreadStore;
  #onCrash!: () => void;
  #disconnect = ignore;
  #commits = 0;

  constructor(settings: Settings, store: ThreadStore, now: () => number) {
    const log = new Log(settings.logger);
    const unlessCrashed = (level: "debug" | "warn" | "error") => (fields: object, message: string) =>
      this.hasCrashed || log[level](fields, message);
    this.#store = store;
    this.crashed = new Promise((resolve) => (this.#onCrash = resolve));
    this.log = new Log({ debug: unlessCrashed("debug"), warn: unlessCrashed("warn"), error: unlessCrashed("error") });
    this.service = new Service({ ...settings, store: this.#storeUntilCrash() }, this.log, false, now);
  }

  /** From here on nothing that it does reaches the store, and the others see that it has gone. */
  crash(): void {
    this.hasCrashed = true;
    this.#disconnect();
    for (const turn of this.service.threads.turns.values()) turn.work.journal?.abandon();
    this.#onCrash();
    void this.service.close({ graceMs: 0 });
  }

  /** Resolves when all that is due has been done and stored. */
  async settle(): Promise<void> {
    const { turns, sweep } = this.service.threads;
    for (let before; before !== this.#commits && !this.hasCrashed;) {
      before = this.#commits;
      for (const turn of turns.values()) turn.checkTime();
      await sweep.run();
      while (!this.hasCrashed && [...turns.values()].some(isAtWork)) await sleep(1);
      // A turn parks in one turn of the event loop, and its thread is committed in the next.
      await nextTurnOfLoop();
      await nextTurnOfLoop();
    }
  }

  #storeUntilCrash(): ThreadStore {
    const store = this.#store;
    const refuseIfCrashed = () => {
      if (this.hasCrashed) throw new Error("the process has crashed");
    };
    const whileAlive =
      <Args extends unknown[], Result>(method: (...args: Args) => Promise<Result>) =>
      async (...args: Args) => {
        refuseIfCrashed();
        return method(...args).finally(refuseIfCrashed);
      };
    return {
      read: whileAlive((key, after) => store.read(key, after)),
      commit: whileAlive((commit) => (this.#commits++, store.commit(commit))),
      list: whileAlive((lists, range) => store.list(lists, range)),
      delete: whileAlive((key, tombstone) => store.delete(key, tombstone)),
      renew: whileAlive((holder, leaseMs) => store.renew(holder, leaseMs)),
      leases: whileAlive(() => store.leases()),
      send: whileAlive((holder, message) => store.send(holder, message)),
      listen: whileAlive(async (holder, receive, warn) => {
        const stop = await store.listen(holder, receive, warn);
        this.#disconnect = () => void Promise.all([stop(), store.renew(holder, 0)]);
        return stop;
      }),
    };
  }
}
