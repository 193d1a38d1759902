import { EventEmitter } from "node:events";
import type { Bus, Gate } from "../../types/bus.js";
import type { Logger } from "../../types/logger.js";
import { Log } from "../log.js";
import { logger, optionsChecker, strictObject } from "../options/check.js";
import { deliver } from "./deliver.js";

const check = optionsChecker("createBus", strictObject({ logger }));

class ForgivingBus extends EventEmitter {
  readonly #log: Log;

  constructor(log: Log) {
    super();
    this.#log = log;
    this.setMaxListeners(0);
  }

  override emit(name: string | symbol, ...args: unknown[]): boolean {
    const heard = this.listenerCount(name) > 0;
    deliver(this, name, args, (err) => {
      this.#log.error({ err, event: String(name) }, "a bus listener failed");
      (args[0] as Partial<Gate> | undefined)?.veto?.();
    });
    return heard;
  }
}

/**
 * Creates a typed `EventEmitter` on which a listener that throws or rejects is logged, and harms neither the emitter
 * nor the other listeners.
 *
 * @example
 * const bus = createBus();
 * bus.on("agui.run.end", ({ runId, outcome, durationMs }) => console.log(runId, outcome, durationMs));
 */
export function createBus(options: { logger?: Logger } = {}): Bus {
  check(options);
  return new ForgivingBus(new Log(options.logger));
}
