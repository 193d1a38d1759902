import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isObject } from "../protocol/json.js";
import { memberOf } from "./patches.js";

/** Enough of a value to tell which parts of a later copy are the same: a digest, or one for each key. */
type Fingerprint = string | [key: string, Fingerprint][];

/** A version of the state that was sent along with the messages from the number `from` on. There may have been none. */
export interface SentState {
  from: number;
  fingerprint: Fingerprint;
}

const DEPTH = 2;
const MAX_KEYS = 64;

export function fingerprintOf(value: unknown, depth = DEPTH): Fingerprint {
  if (depth > 0 && isObject(value) && Object.keys(value).length <= MAX_KEYS)
    return Object.entries(value).map(([key, child]) => [key, fingerprintOf(child, depth - 1)]);
  return hash("sha1", JSON.stringify(value), "base64url").slice(0, 12);
}

/**
 * Merges a client's copy of the state into ours, given the versions that it may have started from. What it merely echoes
 * gives way. Where both have changed the same part, `theirsWins` decides.
 */
export function mergeState(
  bases: (Fingerprint | undefined)[],
  ours: unknown,
  theirs: unknown,
  theirsWins: boolean,
  depth = DEPTH,
): unknown {
  const isUnchanged = (value: unknown) => {
    const fingerprint = value === undefined ? undefined : fingerprintOf(value, depth);
    return bases.some((base) => isDeepStrictEqual(fingerprint, base));
  };
  const keyed = bases.filter((base) => Array.isArray(base)).map((base) => new Map(base));
  if (isUnchanged(theirs)) return ours;
  if (keyed.length > 0 && isObject(ours) && isObject(theirs)) {
    const members = [...new Set([...Object.keys(ours), ...Object.keys(theirs)])].map((key) => {
      const parts = keyed.map((base) => base.get(key));
      return [key, mergeState(parts, memberOf(ours, key), memberOf(theirs, key), theirsWins, depth - 1)];
    });
    return Object.fromEntries(members.filter(([, value]) => value !== undefined));
  }
  return theirsWins || isUnchanged(ours) ? theirs : ours;
}
