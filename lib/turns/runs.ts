import type { RunFacts } from "../../types/run.js";
import { personOf } from "../identity.js";
import type { Subscription, Terminal } from "../subscriptions/subscription.js";
import type { TurnTrace } from "../telemetry/turn-trace.js";
import { Run } from "./run.js";
import type { Runtime } from "./runtime.js";
import type { TurnLog } from "./turn-log.js";
import { Usage } from "./usage.js";
import { idsOf } from "./waiting.js";

/** A run that has been taken from its turn. */
export interface ClosedRun {
  /** For its streams. With none to tell, the usage waits for the next run. */
  usage: Terminal["usage"];
  /** Reports it on the bus, which is for when the thread has been written. */
  report: (terminal: Terminal) => void;
}

/** A turn's runs, one after another. Each is reported with the usage that no earlier one had. */
export class Runs {
  /** The run that is under way. */
  current?: Run;
  readonly usage: Usage;
  readonly #runtime: Runtime;
  readonly #log: TurnLog;

  constructor(runtime: Runtime, log: TurnLog) {
    this.#runtime = runtime;
    this.#log = log;
    this.usage = new Usage(log);
  }

  /** Makes the next run, which has yet to be started. */
  open(runId: string, { principal }: RunFacts, trace: TurnTrace | undefined): Run {
    const runtime = this.#runtime;
    const { thread, record } = this.#log;
    const caller = { principalId: principal?.id, ...(principal && { principal: personOf(principal) }) };
    const ids = { ...idsOf(runtime, thread, record.id), runId, ...caller };
    return (this.current = new Run(runtime.channel, ids, runtime.now, trace?.startRun(runId)));
  }

  /** Whether there is work that its own process never reported, and that no run stands for. */
  get hasUnreported(): boolean {
    const { record, presence, isNew } = this.#log;
    const wasLost = presence === "here" && record.phase === "running" && !isNew;
    return !this.current && (wasLost || record.fields.unreported.length > 0);
  }

  close(subscriptions: readonly Subscription[]): ClosedRun {
    const run = this.current;
    const usage = subscriptions.length > 0 ? this.usage.takeForClient() : undefined;
    const settle = this.usage.takeUnreported();
    this.current = undefined;
    function report(terminal: Terminal): void {
      const { usage, isOvertaken } = settle();
      // Of the processes that find a lost turn, the one whose commit lands reports it.
      if (!isOvertaken || run?.hasStarted) run?.end(terminal, usage);
    }
    return { usage, report };
  }
}
