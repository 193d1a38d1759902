import type { Interrupt } from "@ag-ui/core";
import type { AguiEvent, EventOf } from "../../types/protocol.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import { downgrade } from "./downgrade.js";
import type { Profile } from "./profile.js";

/** This wire has no approvals, so one travels as a choice, and its id says how to read the answer. */
const APPROVAL_SUFFIX = ".approval";
const APPROVAL_CHOICES = [
  { id: "approve", label: "Approve" },
  { id: "deny", label: "Deny" },
];

function anchorOf({ id, reason, message: prompt, metadata }: Interrupt) {
  if (reason === "tool_call") {
    return { interruptId: id + APPROVAL_SUFFIX, prompt, mode: "choices", choices: APPROVAL_CHOICES };
  }
  const { mode = "free_text", choices, defaultChoiceId } = (metadata ?? {}) as Record<string, unknown>;
  return { interruptId: id, prompt, mode, choices, defaultChoiceId };
}

/** Mirrors the anchor in the state, adding a snapshot ahead of the messages' when there is none. */
function mirror(events: AguiEvent[], interrupt: Interrupt): AguiEvent[] {
  const { id: interruptId, toolCallId, reason, metadata } = interrupt;
  const anchor =
    reason === "tool_result"
      ? { toolCall: { interruptId, toolCallId, ...metadata } }
      : { interrupt: { ...anchorOf(interrupt), toolCallId } };
  const state: unknown = events.find((event) => event.type === "STATE_SNAPSHOT")?.snapshot;
  const snapshot = { ...(isObject(state) && state), ...anchor };
  return [{ type: "STATE_SNAPSHOT", snapshot }, ...events.filter(({ type }) => type !== "STATE_SNAPSHOT")];
}

function finish({ outcome, ...event }: EventOf<"RUN_FINISHED">): object {
  if (outcome?.type === "interrupt")
    return { ...event, outcome: "interrupt", result: outcome.interrupts.map(anchorOf)[0] };
  return outcome?.type === "cancelled" ? { ...event, outcome: "cancelled" } : event;
}

/** The wire of the Nexus engine, for clients written against it. */
export const nexus: Profile = {
  decode({ state, resume }) {
    const anchors = ["interrupt", "toolCall"].filter(
      (key) => isObject(state) && isObject(state[key]) && "interruptId" in state[key],
    );
    for (const key of anchors) delete (state as JsonObject)[key];
    for (const entry of resume ?? []) {
      if (!entry.interruptId.endsWith(APPROVAL_SUFFIX)) continue;
      entry.interruptId = entry.interruptId.slice(0, -APPROVAL_SUFFIX.length);
      const { choiceId, editedPayload, freeText } = isObject(entry.payload) ? entry.payload : ({} as JsonObject);
      const approved = choiceId === "approve" || (choiceId === "deny" ? false : undefined);
      entry.payload = { approved, editedArgs: editedPayload, reason: freeText };
    }
    return { staleState: anchors.length > 0 };
  },

  encode(events, lost) {
    const last = events.at(-1);
    if (last?.type === "RUN_ERROR") events = events.filter(({ type }) => type !== "RUN_FINISHED");
    const [interrupt] =
      last?.type === "RUN_FINISHED" && last.outcome?.type === "interrupt" ? last.outcome.interrupts : [];
    return (interrupt ? mirror(events, interrupt) : events).map((event) => {
      if (event.type === "RUN_STARTED") return { ...event, protocolVersion: undefined };
      return event.type === "RUN_FINISHED" ? finish(event) : downgrade(event, lost);
    });
  },
};
