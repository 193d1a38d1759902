import type { EventEmitter } from "node:events";

type Listener = (...args: unknown[]) => unknown;

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === "function";
}

type Failed = (error: unknown, name: string | symbol) => void;

/** Calls one listener of an event, and reports its failure whether it throws or rejects. */
export function callListener(
  bus: EventEmitter,
  name: string | symbol,
  listener: unknown,
  args: unknown[],
  failed: Failed,
): PromiseLike<unknown> | undefined {
  try {
    const result =
      args.length === 1 ? (listener as Listener).call(bus, args[0]) : (listener as Listener).apply(bus, args);
    if (result !== undefined && isThenable(result)) return watch(result, name, failed);
  } catch (error) {
    failed(error, name);
  }
  return undefined;
}

/** Apart from its caller, which runs for every token and would otherwise pay for this closure each time. */
function watch(work: PromiseLike<unknown>, name: string | symbol, failed: Failed): PromiseLike<unknown> {
  return work.then(undefined, (error) => failed(error, name));
}

/**
 * Emits an event so that every listener hears it. A plain `emit` would stop at a listener that throws, and leave a
 * rejection unhandled, which ends the process.
 */
export function deliver(bus: EventEmitter, name: string | symbol, args: unknown[], failed: Failed): void {
  for (const listener of bus.rawListeners(name)) void callListener(bus, name, listener, args, failed);
}
