import type { JsonObject } from "./json.js";

const SLOT_BYTES = 24;
const CONTAINER_BYTES = 56;
/** A hidden class, for a key that no object before has had in that place. The first in an object also copies those before it. */
const NEW_SHAPE_BYTES = 144;
/** An entry of a hash table, which is what an object with more keys than `MAX_SHAPED_KEYS` is. */
const ENTRY_BYTES = 88;
const MAX_SHAPED_KEYS = 128;
/** An object keeps numeric keys in an array, with room for those that it lacks. */
const ELEMENTS_BYTES = 288;
/** How many different keys are remembered for one place. The oldest is forgotten first. */
const MAX_BRANCHES = 32;

const WIDE = /[\u0100-\uffff]/;

/** One character past Latin-1 makes V8 store the whole string at two bytes each. */
export const isWide = (text: string): boolean => WIDE.test(text);

/** The orders of keys seen so far, as a tree. Objects with the same keys share the cost of them, as they do in V8. */
interface Shape {
  readonly key: string;
  child: Shape | undefined;
  sibling: Shape | undefined;
}

const startsWithDigit = (key: string) => (key.charCodeAt(0) - 48) >>> 0 < 10;

function weighObject(object: JsonObject, depth: number, shapes: Shape): number {
  let bytes = CONTAINER_BYTES;
  let shape = shapes;
  let keys = 0;
  let numeric = 0;
  let isNew = false;
  for (const key in object) {
    bytes += key.length + weighValue(object[key], depth - 1, shapes);
    if (startsWithDigit(key)) bytes += numeric++ === 0 ? ELEMENTS_BYTES : ENTRY_BYTES;
    else if (++keys > MAX_SHAPED_KEYS) bytes += ENTRY_BYTES;
    else {
      let next = shape.child;
      let branches = 0;
      for (; next && next.key !== key; next = next.sibling) if (++branches === MAX_BRANCHES) next.sibling = undefined;
      if (!next) {
        bytes += NEW_SHAPE_BYTES + (isNew ? 0 : keys * SLOT_BYTES);
        isNew = true;
        next = shape.child = { key, child: undefined, sibling: shape.child };
      }
      shape = next;
    }
  }
  return bytes;
}

function weighValue(value: unknown, depth: number, shapes: Shape): number {
  if (typeof value === "string") return weighText(value);
  if (typeof value !== "object" || value === null) return SLOT_BYTES;
  if (depth < 1) return Infinity;
  if (!Array.isArray(value)) return weighObject(value as JsonObject, depth, shapes);
  let bytes = CONTAINER_BYTES;
  for (const item of value) bytes += weighValue(item, depth - 1, shapes);
  return bytes;
}

const weighText = (text: string) => SLOT_BYTES + text.length * (text.length > SLOT_BYTES && isWide(text) ? 2 : 1);

/** Roughly the heap that a JSON value takes, or `Infinity` when it nests deeper than `depth`. */
export function weigh(value: unknown, depth = Infinity): number {
  return typeof value === "string"
    ? weighText(value)
    : weighValue(value, depth, { key: "", child: undefined, sibling: undefined });
}
