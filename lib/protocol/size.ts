import type { JsonObject } from "./json.js";

export const VALUE_BYTES = 24;
const CONTAINER_BYTES = 56;
const KEY_BYTES = 48;
/** An object keeps numeric keys in an array, with room for those that it lacks. */
const NUMERIC_KEY_BYTES = 160;

/** Text with one such character takes two bytes for each. */
const WIDE = /[\u0100-\uffff]/;

/** Roughly the memory that a JSON value takes, or `Infinity` when it nests deeper than `depth`. */
export function estimateBytes(value: unknown, depth = Infinity): number {
  if (typeof value === "string")
    return VALUE_BYTES + value.length * (value.length > VALUE_BYTES && WIDE.test(value) ? 2 : 1);
  if (typeof value !== "object" || value === null) return VALUE_BYTES;
  if (depth < 1) return Infinity;
  let bytes = CONTAINER_BYTES;
  if (Array.isArray(value)) for (const item of value) bytes += estimateBytes(item, depth - 1);
  else {
    for (const key in value) {
      const keyBytes = key >= "0" && key < ":" ? NUMERIC_KEY_BYTES : KEY_BYTES;
      bytes += keyBytes + key.length + estimateBytes((value as JsonObject)[key], depth - 1);
    }
  }
  return bytes;
}

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACE, OPEN_BRACKET] = Array.from('"\\,{[', (character) =>
  character.charCodeAt(0),
);

/** About how many values a JSON text has, without parsing it. It stops counting once past `max`. */
export function countValues(json: Uint8Array, max = Infinity): number {
  let values = 0;
  let inString = false;
  for (let index = 0; index < json.length && values <= max; index++) {
    const byte = json[index];
    if (byte === QUOTE) inString = !inString;
    else if (inString) index += byte === BACKSLASH ? 1 : 0;
    else if (byte === COMMA || byte === OPEN_BRACE || byte === OPEN_BRACKET) values++;
  }
  return values;
}

/** Text that was built by appending is kept as a chain of its pieces, many times its size, until it is read whole. */
export function flatten(text: unknown): void {
  if (typeof text === "string") Number(text);
}
