import type { JsonPatch } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import type { AguiEvent, EventOf } from "../../types/protocol.js";
import { bytesOnWire, exceeds } from "./abridge.js";
import type { JsonObject } from "./json.js";
import { isPortable } from "./patch.js";

type Step = JsonPatch[number];
export type StateEvent = EventOf<"STATE_SNAPSHOT" | "STATE_DELTA">;

export const isStateEvent = (event: AguiEvent): event is StateEvent =>
  event.type === "STATE_SNAPSHOT" || event.type === "STATE_DELTA";

/** Steps that together do what this one does: one that puts an empty container in place, and others that fill it. */
function split(step: Step, maxBytes: number): Step[] {
  if (step.op !== "add" && step.op !== "replace") return [step];
  const { path, value } = step as { path: string; value: unknown };
  // What was appended to an array has no path of its own.
  if (typeof value !== "object" || value === null || path.endsWith("/-") || !exceeds(step, maxBytes)) return [step];
  const members = Object.entries(value as JsonObject).map(([key, member]): Step => ({
    op: "add",
    path: `${path}/${jsonPatch.escapePathComponent(key)}`,
    value: member,
  }));
  if (!isPortable(members)) return [step];
  return [{ ...step, value: Array.isArray(value) ? [] : {} }, ...members.flatMap((member) => split(member, maxBytes))];
}

/** Events that leave a client with the same state as this one does. Only one that holds a single long text is still too large. */
export function inPieces(event: StateEvent, maxBytes: number): StateEvent[] {
  if (!exceeds(event, maxBytes)) return [event];
  // Room for what is around the steps.
  maxBytes *= 0.99;
  const whole: JsonPatch =
    event.type === "STATE_DELTA" ? event.delta : [{ op: "add", path: "", value: event.snapshot as unknown }];
  const steps = whole.flatMap((step) => split(step, maxBytes));
  const first =
    event.type === "STATE_SNAPSHOT" ? [{ ...event, snapshot: (steps.shift() as { value: unknown }).value }] : [];
  const patches: JsonPatch[] = [];
  let room = 0;
  for (const step of steps) {
    const bytes = bytesOnWire(step) + 1;
    if (bytes > room) {
      patches.push([]);
      room = maxBytes;
    }
    patches.at(-1)?.push(step);
    room -= bytes;
  }
  const { subagentRunId, metadata } = event;
  return [...first, ...patches.map((delta) => ({ type: "STATE_DELTA" as const, delta, subagentRunId, metadata }))];
}
