import type { Message } from "@ag-ui/core";
import type { RunFacts } from "../../types/run.js";
import type { Log } from "../log.js";
import { isReservedTag } from "./identities.js";
import type { RunRequest } from "./request.js";

const NO_TAGS = Object.freeze(Object.create(null) as Record<string, string>);

function tagsOf({ principal, headers, input }: RunRequest, log: Log): Record<string, string> {
  if (!principal && input.context.length === 0 && Object.keys(headers).length === 0) return NO_TAGS;
  const tags = Object.create(null) as Record<string, string>;
  if (principal) tags._principal_id = principal.id;
  for (const [name, value] of Object.entries(headers)) tags[`_header.${name}`] = value;
  for (const { description, value } of input.context) {
    if (isReservedTag(description))
      log.warnOnce({}, "a client's context entry starts with an underscore, so it was not made a tag");
    else tags[description] = value;
  }
  return Object.freeze(tags);
}

export function factsOf(request: RunRequest, history: readonly Message[], log: Log): RunFacts {
  const { principal, headers, depth, input } = request;
  return {
    runId: input.runId,
    principal,
    clientInstructions: history.filter((message) => message.role === "system" || message.role === "developer"),
    context: input.context,
    forwardedProps: input.forwardedProps as unknown,
    headers,
    tags: tagsOf(request, log),
    depth,
  };
}
