// Ways to keep what every open turn holds small. `[]` takes 32 bytes, and its first `push` 150 more.

/** The empty list, for everyone. Not frozen, which would give it a slower kind of elements than other lists have. */
export const NONE: readonly never[] = [];

/** A longer copy of a short list, with no room to spare. */
export function plus<T>(list: readonly T[], item: T): readonly T[] {
  return list.length === 0 ? [item] : list.concat([item]);
}

/** Adds to a list that is made on first use, and may grow long. */
export function pushed<T>(list: T[] | undefined, item: T): T[] {
  if (!list) return [item];
  list.push(item);
  return list;
}

/** V8 keeps appended text as a chain of its pieces, many times its size, until something reads it whole. */
export function flatten(text: unknown): void {
  if (typeof text === "string") Number(text);
}
