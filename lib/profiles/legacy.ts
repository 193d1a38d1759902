import type { Interrupt } from "@ag-ui/core";
import type { AguiEvent, EventOf } from "../../types/protocol.js";
import { downgrade } from "./downgrade.js";
import type { Profile } from "./profile.js";

/** The 0.0.5x client can neither answer nor cancel an interrupt past its `expiresAt`, and so could never go on. */
function withoutExpiry({ expiresAt, ...interrupt }: Interrupt): Interrupt {
  return { ...interrupt, metadata: { ...interrupt.metadata, expiresAt } };
}

function finish(
  { outcome, ...event }: EventOf<"RUN_FINISHED">,
  isLast: boolean,
  lost: (what: string) => void,
): AguiEvent {
  if (outcome?.type === "interrupt") {
    return { ...event, outcome: { ...outcome, interrupts: outcome.interrupts.map(withoutExpiry) } };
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
