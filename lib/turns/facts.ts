import type { Message } from "@ag-ui/core";
import type { RunFacts } from "../../types/run.js";
import { isInstruction } from "../conversation/match.js";
import type { Log } from "../log.js";
import { isReservedTag } from "./identities.js";

type Given = Pick<RunFacts, "runId" | "principal"> & Partial<RunFacts>;

const NO_TAGS = Object.freeze(Object.create(null) as Record<string, string>);

function tagsOf({ principal, headers = {}, context = [] }: Given, log: Log): Record<string, string> {
  if (!principal && context.length === 0 && Object.keys(headers).length === 0) return NO_TAGS;
  const tags = Object.create(null) as Record<string, string>;
  if (principal) tags._principal_id = principal.id;
  for (const [name, value] of Object.entries(headers)) tags[`_header.${name}`] = value;
  for (const { description, value } of context) {
    if (isReservedTag(description))
      log.warnOnce({}, "a client's context entry starts with an underscore, so it was not made a tag");
    else tags[description] = value;
  }
  return Object.freeze(tags);
}

export const instructionsIn = (messages: readonly Message[]): RunFacts["clientInstructions"] =>
  messages.filter(isInstruction);

/** A run's facts, with nothing for whatever no request has said. */
export function factsOf(given: Given, log: Log): RunFacts {
  const { runId, principal, clientInstructions = [], context = [], forwardedProps, headers = {}, depth = 0 } = given;
  return { runId, principal, clientInstructions, context, forwardedProps, headers, tags: tagsOf(given, log), depth };
}
