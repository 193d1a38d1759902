import type { TokenUsage } from "@ag-ui/core";
import type { RunEvent } from "../../types/bus.js";
import type { Channel } from "../bus/channel.js";
import type { Terminal } from "../subscriptions/subscription.js";
import type { RunReport } from "../telemetry/turn-trace.js";

/** One stretch of a turn's work, from a request, a timer or a takeover until the turn waits or ends. It reports itself on the bus. */
export class Run {
  readonly startedAt: number;
  /** One that never starts stands for work that a lost process did. */
  hasStarted = false;
  readonly #channel: Channel;
  readonly #ids: RunEvent;
  readonly #now: () => number;
  readonly #endSpan?: (report: RunReport) => void;

  constructor(channel: Channel, ids: RunEvent, now: () => number, endSpan?: (report: RunReport) => void) {
    this.#channel = channel;
    this.#ids = ids;
    this.#now = now;
    this.#endSpan = endSpan;
    this.startedAt = now();
  }

  start(): void {
    this.hasStarted = true;
    if (this.#channel.isHeard("agui.run.start")) this.#channel.announce("agui.run.start", { ...this.#ids });
  }

  end(terminal: Terminal, usage: readonly TokenUsage[]): void {
    const how =
      "code" in terminal ? { outcome: "error" as const, code: terminal.code } : { outcome: terminal.outcome.type };
    const report = { durationMs: this.#now() - this.startedAt, usage, ...how };
    this.#endSpan?.(report);
    if (this.#channel.isHeard("agui.run.end")) this.#channel.announce("agui.run.end", { ...report, ...this.#ids });
  }
}
