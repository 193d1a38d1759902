import type { Message, ToolMessage } from "@ag-ui/core";
import type { ToolResult } from "../../types/run.js";
import type { Answer } from "../../types/waiting.js";
import { toJson } from "../protocol/json.js";
import { isContentParts } from "../protocol/shapes.js";
import { errorText, outputText } from "../tools/output.js";

export const ASK_USER = "ask_user";

export const NOT_COMPLETED = "The call was not completed.";
export const NOT_APPROVED = "Not run: the call was not approved.";
export const NOT_STARTED = "Not run: its turn ended before the call began.";
export const OUTCOME_UNKNOWN =
  "Outcome unknown: the call was cut off, and may or may not have taken effect. Check before repeating it.";

export type ResultContent = Pick<ToolMessage, "content" | "metadata">;

/** A result as a message holds it. The wire has no field for a failure, so that is marked in the metadata. */
export function toContent({ output, error }: ToolResult): ResultContent {
  if (error) return { content: errorText(error), metadata: { isError: true } };
  if (typeof output === "string") return { content: output };
  return { content: isContentParts(output) ? toJson(output) : (outputText(output) ?? "") };
}

export const saysNotRun = ({ role, content, metadata }: Message): boolean =>
  role === "tool" && metadata?.isError === true && typeof content === "string" && content.startsWith("Not run:");

const WAITING = {
  approval: "Not run yet: the call is waiting for someone else's approval.",
  behind: "Not run yet: the call is waiting for the one before it.",
  inside: "Not finished yet: the call is waiting for someone else, or for a set time.",
  ran: "No longer waiting: the call has run.",
  refused: "No longer waiting: the call was not run.",
};

/** What a call has for a result while its turn has stepped aside. */
export function interimResult(why: keyof typeof WAITING): ResultContent {
  const content = `${WAITING[why]} Do not make it again: it will appear later in the conversation, with its outcome.`;
  return { content, metadata: { waiting: true } };
}

export function denial({ status, reason }: Pick<Answer, "status"> & { reason?: string }, who = "the user"): ToolResult {
  if (status !== "resolved") return { error: "Not run: the request for approval was not answered." };
  return { error: `Not run: ${who} denied the call.${reason ? ` Their reason: ${JSON.stringify(reason)}` : ""}` };
}

/** The result of an `ask_user` call. */
export function askUserResult({ status, choiceId, freeText }: Answer): ToolResult {
  return choiceId || status === "resolved"
    ? { output: { status, choiceId, freeText } }
    : { error: "The user did not answer." };
}
