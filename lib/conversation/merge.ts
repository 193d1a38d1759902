import { isDeepStrictEqual } from "node:util";
import { isObject } from "../protocol/json.js";
import { memberOf } from "./patches.js";

type Items = Map<string, unknown>;

/** A list's items by what tells each apart: its `id`, or else all of it. One that was edited in place keeps the key that it has in `base`. */
function keyed(list: unknown[], base?: Items): Items {
  const counts = new Map<string, number>();
  const keys = list.map((item) => {
    const name = JSON.stringify({ id: memberOf(item, "id") ?? [item] });
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return `${counts.get(name)} ${name}`;
  });
  const [own, earlier] = [new Set(keys), base?.size === list.length ? [...base.keys()] : []];
  const isEdited = (index: number, was: string) =>
    isObject(list[index]) &&
    memberOf(list[index], "id") === undefined &&
    !own.has(was) &&
    !base?.has(keys[index] as string);
  earlier.forEach((was, index) => isEdited(index, was) && (keys[index] = was));
  return new Map(keys.map((key, index) => [key, list[index]]));
}

/** The keys of `leading`, and those that only `other` has, each after the one that it follows there. */
function interleave(leading: Items, other: Items): string[] {
  const following = new Map<string | undefined, string[]>([[undefined, []]]);
  let anchor: string | undefined;
  for (const key of other.keys()) {
    if (leading.has(key)) following.set((anchor = key), []);
    else following.get(anchor)?.push(key);
  }
  const after = (key?: string) => following.get(key) ?? [];
  return [...after(), ...[...leading.keys()].flatMap((key) => [key, ...after(key)])];
}

function mergeLists(baseList: unknown[], ourList: unknown[], theirList: unknown[]): unknown[] {
  const base = keyed(baseList);
  const [ours, theirs] = [keyed(ourList, base), keyed(theirList, base)];
  const common = (items: Items, other: Items) => [...items.keys()].filter((key) => other.has(key));
  const isReordered = !isDeepStrictEqual(common(ours, base), common(base, ours));
  const keys = isReordered ? interleave(ours, theirs) : interleave(theirs, ours);
  // What either side removed stays out.
  return keys
    .filter((key) => !base.has(key) || (ours.has(key) && theirs.has(key)))
    .map((key) => mergeEdits(base.get(key), ours.get(key), theirs.get(key)));
}

/** One document with the edits of two that began as `base`. Where both changed the same value, ours is the later. */
export function mergeEdits(base: unknown, ours: unknown, theirs: unknown): unknown {
  if (isDeepStrictEqual(ours, base)) return theirs;
  if (isDeepStrictEqual(theirs, base)) return ours;
  if (Array.isArray(ours) && Array.isArray(theirs)) return mergeLists(Array.isArray(base) ? base : [], ours, theirs);
  if (!isObject(ours) || !isObject(theirs)) return ours;
  const members = [...new Set([...Object.keys(theirs), ...Object.keys(ours)])].map((key) => [
    key,
    mergeEdits(memberOf(base, key), memberOf(ours, key), memberOf(theirs, key)),
  ]);
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}
