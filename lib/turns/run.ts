import type { RunEvent } from "../../types/bus.js";
import type { Channel } from "../bus/channel.js";
import type { Stream, Terminal } from "../streams/stream.js";

/** One request's share of a turn, from its start until the turn parks or ends. */
export class Run {
  readonly startedAt = Date.now();
  /** The stream whose death cancels the turn; none on the route that outlives its socket. */
  readonly lifeline: Stream | undefined;
  readonly #channel: Channel;
  readonly #ids: RunEvent;

  constructor(channel: Channel, ids: RunEvent, lifeline: Stream | undefined) {
    this.#channel = channel;
    this.#ids = ids;
    this.lifeline = lifeline;
  }

  start(): void {
    if (this.#channel.isHeard("agui.run.start")) this.#channel.emit("agui.run.start", { ...this.#ids });
  }

  end(terminal: Terminal): void {
    if (!this.#channel.isHeard("agui.run.end")) return;
    const how =
      "code" in terminal ? { outcome: "error" as const, code: terminal.code } : { outcome: terminal.outcome.type };
    const durationMs = Date.now() - this.startedAt;
    this.#channel.emit("agui.run.end", { durationMs, usage: terminal.usage ?? [], ...this.#ids, ...how });
  }
}
