import type { JsonPatch } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import type { Log } from "../log.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import type { Conversation } from "./conversation.js";

/** `{}` is what a client sends when it has nothing to say, so it is no state at all. */
export function isEmptyState(state: unknown): boolean {
  return state === undefined || (isObject(state) && Object.keys(state).length === 0);
}

export function memberOf(container: unknown, key: string): unknown {
  const holds = typeof container === "object" && container !== null && Object.hasOwn(container, key);
  return holds ? (container as JsonObject)[key] : undefined;
}

/** Takes the client's state: as the document, or with `scenes` merged into it. Returns the scenes that it seeded. */
export function seedState(conversation: Conversation, client: unknown, scenes: boolean, log: Log): [string, unknown][] {
  if (isEmptyState(client)) return [];
  if (!scenes) {
    conversation.state = client;
    return [];
  }
  if (!isObject(client)) {
    log.warnOnce({}, "a client's state was skipped: with emitState it must be an object keyed by scene id");
    return [];
  }
  const seeded = Object.entries(client).map(([sceneId, content]): [string, unknown] => {
    const held = memberOf(conversation.state, sceneId);
    return [sceneId, isObject(held) && isObject(content) ? { ...held, ...content } : content];
  });
  conversation.state = { ...(conversation.state as JsonObject), ...Object.fromEntries(seeded) };
  return seeded;
}

/** The patch that gives a scene this content, or with `undefined` removes it. */
export function scenePatch(state: unknown, sceneId: string, content: unknown): JsonPatch {
  const only = (value: unknown) => (value === undefined ? {} : { [sceneId]: value });
  return jsonPatch.compare(only(memberOf(state, sceneId)), only(content)) as JsonPatch;
}

const UNSAFE_POINTER = /^$|\/(__proto__|constructor\/prototype)(\/|$)/;

/** Clients' JSON Patch libraries refuse these paths, or differ on the root, so such an edit travels as a snapshot. */
export function isPortable(patch: JsonPatch): boolean {
  return patch.every((step) => !UNSAFE_POINTER.test(step.path) && !("from" in step && UNSAFE_POINTER.test(step.from)));
}
