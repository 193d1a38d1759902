import type { EventEmitter } from "node:events";

type Listener = (...args: unknown[]) => unknown;

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === "function";
}

/** Calls one listener, and reports its failure whether it throws or rejects. */
export function callListener(
  bus: EventEmitter,
  listener: unknown,
  args: unknown[],
  failed: (error: unknown) => void,
): PromiseLike<unknown> | undefined {
  try {
    const result = (listener as Listener).apply(bus, args);
    if (isThenable(result)) return result.then(undefined, failed);
  } catch (error) {
    failed(error);
  }
  return undefined;
}

/**
 * Emits an event so that every listener hears it. A plain `emit` would stop at a listener that throws, and leave a
 * rejection unhandled, which ends the process.
 */
export function deliver(
  bus: EventEmitter,
  name: string | symbol,
  args: unknown[],
  failed: (error: unknown, name: string | symbol) => void,
): void {
  for (const listener of bus.rawListeners(name)) void callListener(bus, listener, args, (error) => failed(error, name));
}
