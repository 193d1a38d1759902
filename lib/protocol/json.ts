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
