import { isDeepStrictEqual } from "node:util";
import type { JsonPatch } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { freeze } from "../protocol/json.js";
import { applyPatch } from "../protocol/patch.js";
import { quote, Violation } from "../protocol/violation.js";
import { memberOf } from "./patches.js";

/** Where an item of one array is in a later version: the same, or with the same `id`, or the only one that has changed. */
function placeOf(index: number, before: unknown[], after: unknown[]): number | undefined {
  if (index >= before.length) return after.length;
  const id = memberOf(before[index], "id");
  const isSame = (item: unknown) =>
    id === undefined ? isDeepStrictEqual(item, before[index]) : memberOf(item, "id") === id;
  if (isSame(after[index])) return index;
  if (after.some(isSame)) return after.findIndex(isSame);
  const isEdited = id === undefined && isDeepStrictEqual(before.toSpliced(index, 1), after.toSpliced(index, 1));
  return isEdited && before.length === after.length ? index : undefined;
}

function rebasePointer(pointer: string, before: unknown, after: unknown): string {
  const segments = pointer.split("/").map((segment, depth) => {
    if (depth === 0) return segment;
    const key = jsonPatch.unescapePathComponent(segment);
    const isIndex = Array.isArray(before) && Array.isArray(after) && key !== "-";
    const place = isIndex ? placeOf(Number(key), before as unknown[], after as unknown[]) : key;
    if (place === undefined)
      throw new Violation(`the item at ${quote(pointer)} has gone from the state since it was edited`);
    [before, after] = [memberOf(before, key), memberOf(after, String(place))];
    return isIndex ? String(place) : segment;
  });
  return segments.join("/");
}

/** The patch that does to `after` what this one did to `before`, though items have moved. Throws if one that it edits has gone. */
export function rebasePatch(patch: JsonPatch, before: unknown, after: unknown): JsonPatch {
  [before, after] = [freeze(before), freeze(after)];
  return patch.map((step) => {
    const from = "from" in step && { from: rebasePointer(step.from, before, after) };
    const rebased = { ...step, ...from, path: rebasePointer(step.path, before, after) };
    [before, after] = [applyPatch(before, [step]), applyPatch(after, [rebased])];
    return rebased;
  });
}
