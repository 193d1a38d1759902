/**
 * Claude binds each thinking block to everything before it, and refuses a request in which any of that has changed. So
 * a request has a fingerprint, and its thinking goes back only behind a prefix with the same one.
 */
import { createHash } from "node:crypto";
import type { Prompt } from "./prompt.js";
import { ResponseDigest } from "./response-digest.js";
import type { ReplyPart } from "./steps.js";

/** The requests that each running turn has made, for thinking that was stored with no fingerprint. */
const requestsOfTurn = new WeakMap<AbortSignal, Set<string>>();

type Test<T> = (value: T) => boolean;

/** A response's parts, with its thinking only as far as everything before that is as it was. */
function fitting(parts: ReplyPart[], isBound: Test<ReplyPart>, sameRequest: Test<string | undefined>): ReplyPart[] {
  const said = new ResponseDigest();
  return parts.filter((part) => {
    if (part.type === "call") said.open(part.id, part.name);
    else said.open(part.type);
    said.add(part.type === "call" ? part.json : part.text);
    if (!isBound(part) || (sameRequest(part.request) && part.said === said.digest)) return true;
    said.open("dropped");
    return false;
  });
}

/** Removes the thinking that no longer fits, and returns the prompt's fingerprint. */
export function dropUnfitThinking(
  { system, tools, steps }: Prompt<unknown, unknown>,
  signal: AbortSignal,
  isBound: Test<ReplyPart>,
): string {
  const requests = requestsOfTurn.get(signal) ?? new Set();
  const prefix = createHash("sha256").update(JSON.stringify([system, tools]));
  for (const step of steps) {
    if (step.role === "assistant" && step.parts.some(isBound)) {
      const before = prefix.copy().digest("base64url");
      step.parts = fitting(step.parts, isBound, (request) => request === before || requests.has(before));
    }
    prefix.update(JSON.stringify(step));
  }
  const fingerprint = prefix.digest("base64url");
  requestsOfTurn.set(signal, requests.add(fingerprint));
  return fingerprint;
}
