import type { Interrupt } from "@ag-ui/core";
import type { AguiEvent, EventOf } from "../../types/protocol.js";
import { downgrade } from "./downgrade.js";
import type { Profile } from "./profile.js";

/**
 * The 0.0.5x client can neither answer nor cancel an interrupt past its `expiresAt`, which would end the thread for it.
 * TanStack's, which declares no version either, can only answer one that carries this binding.
 */
function bind({ expiresAt, ...interrupt }: Interrupt, interruptedRunId: string): Interrupt {
  const binding = { v: 1, kind: "generic", interruptId: interrupt.id, interruptedRunId, generation: 0 };
  return { ...interrupt, metadata: { ...interrupt.metadata, expiresAt, "tanstack:interruptBinding": binding } };
}

function finish(
  { outcome, ...event }: EventOf<"RUN_FINISHED">,
  isLast: boolean,
  lost: (what: string) => void,
): AguiEvent {
  if (outcome?.type === "interrupt") {
    return { ...event, outcome: { ...outcome, interrupts: outcome.interrupts.map((each) => bind(each, event.runId)) } };
  }
  // An error that follows says why the run ended. Otherwise the only other choice is to call a stop a success.
  if (outcome?.type !== "cancelled" || !isLast) return event;
  lost("the cancelled outcome, sent as RUN_ERROR,");
  return { type: "RUN_ERROR", code: "cancelled", message: "The run was cancelled.", usage: event.usage };
}

/** For a client that declares no `protocolVersion`: nothing that `@ag-ui/client` 0.0.5x rejects. */
export const legacy: Profile = {
  encode: (events, lost) =>
    events.map((event, index) =>
      event.type === "RUN_FINISHED" ? finish(event, index === events.length - 1, lost) : downgrade(event, lost),
    ),
};
