export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value as the other end of the wire would read it. Throws a `TypeError` for a cycle or a bigint. */
export function toJson<T>(value: T): T {
  if (typeof value === "string") return value;
  const text = JSON.stringify(value) as string | undefined;
  return (text === undefined ? undefined : JSON.parse(text)) as T;
}

/** Freezes a JSON value throughout. A frozen part is taken to be frozen throughout already. */
export function freeze<T>(value: T): T {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) {
    for (const child of Object.values(Object.freeze(value))) freeze(child);
  }
  return value;
}

const SLOT_BYTES = 24;
const CONTAINER_BYTES = 56;
const WIDE = /[\u0100-\uffff]/;

/** One character past Latin-1 makes V8 store the whole string at two bytes each. */
export const isWide = (text: string): boolean => WIDE.test(text);

/** Roughly the heap that a JSON value takes, or `Infinity` when it nests deeper than `depth`. */
export function weigh(value: unknown, depth = Infinity): number {
  if (typeof value === "string")
    return SLOT_BYTES + value.length * (value.length > SLOT_BYTES && isWide(value) ? 2 : 1);
  if (typeof value !== "object" || value === null) return SLOT_BYTES;
  if (depth < 1) return Infinity;
  let bytes = CONTAINER_BYTES;
  if (Array.isArray(value)) for (const item of value) bytes += weigh(item, depth - 1);
  else for (const key in value) bytes += key.length + weigh((value as JsonObject)[key], depth - 1);
  return bytes;
}
