import type { JsonPatch } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { isObject, type JsonObject } from "../protocol/json.js";
import type { StateEvent } from "../protocol/pieces.js";

export function memberOf(container: unknown, key: string): unknown {
  const holds = typeof container === "object" && container !== null && Object.hasOwn(container, key);
  return holds ? (container as JsonObject)[key] : undefined;
}

/** The patch that gives a scene this content, or with `undefined` removes it. */
export function scenePatch(state: unknown, sceneId: string, content: unknown): JsonPatch {
  const only = (value: unknown) => (value === undefined ? {} : { [sceneId]: value });
  return jsonPatch.compare(only(memberOf(state, sceneId)), only(content)) as JsonPatch;
}

/** The event that takes a client from one state to another. */
export function stateChange(from: unknown, to: unknown): StateEvent {
  if (!isObject(from) || !isObject(to)) return { type: "STATE_SNAPSHOT", snapshot: to };
  return { type: "STATE_DELTA", delta: jsonPatch.compare(from, to) as JsonPatch };
}
