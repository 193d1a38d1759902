import { IncomingMessage, ServerResponse } from "node:http";

/** From V8 13, in Node 24, the hidden classes are shared again, and a hash table would only be slower. */
const NEEDED = parseInt(process.versions.v8) < 13;

/**
 * Express swaps the prototype of each request and response, after which V8 gives that one object a new hidden class
 * for every property added to it. Each access, Node's own too, then misses its inline cache, which is a third of a short
 * run's cost. Deleting a property turns the object into a hash table, and those share one class.
 */
export function shareShape(message: IncomingMessage | ServerResponse, key: "res" | "req"): void {
  const prototype: unknown = Object.getPrototypeOf(message);
  if (!NEEDED || prototype === IncomingMessage.prototype || prototype === ServerResponse.prototype) return;
  const properties = message as unknown as Record<string, unknown>;
  const value = properties[key];
  if (value !== undefined && Reflect.deleteProperty(message, key)) properties[key] = value;
}
