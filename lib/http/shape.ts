import { IncomingMessage, ServerResponse } from "node:http";

/**
 * Express swaps the prototype of each request and response, after which V8 gives that one object a new hidden class
 * for every property added to it. Each access, Node's own too, then misses its inline cache, which is a third of a short
 * run's cost. Deleting a property turns the object into a hash table, and those share one class.
 */
export function shareShape(message: IncomingMessage | ServerResponse, key: "res" | "req"): void {
  const prototype: unknown = Object.getPrototypeOf(message);
  if (prototype === IncomingMessage.prototype || prototype === ServerResponse.prototype) return;
  const properties = message as unknown as Record<string, unknown>;
  const value = properties[key];
  if (value !== undefined && Reflect.deleteProperty(message, key)) properties[key] = value;
}
