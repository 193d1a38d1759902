import type { Message, ResumeEntry } from "@ag-ui/core";
import type { RunInput } from "../../types/protocol.js";
import { quote } from "../protocol/violation.js";
import type { Conversation } from "./conversation.js";
import { hasNewUserMessage } from "./history.js";
import { readReply, type Reply } from "./interrupts.js";
import type { Wait } from "./waits.js";

/** What a run's input means for its thread. */
type Decision =
  /** A new turn, in place of any that the thread has. */
  | { action: "start" }
  /** The thread's turn goes on, or if it is gone another takes over from it. */
  | { action: "continue"; replies: Reply[] }
  /** The thread as it stands, with any open interrupts again, and by interrupt what was wrong with its answer. */
  | { action: "restate"; problems?: ReadonlyMap<string, string>; offersCalls?: boolean }
  | { action: "invalid"; message: string }
  /** An answer for a turn that nothing can resume. */
  | { action: "lost" };

const START: Decision = { action: "start" };
const RESTATE: Decision = { action: "restate" };
const CONTINUE: Decision = { action: "continue", replies: [] };

interface Situation {
  conversation: Conversation;
  /** The phase of the thread's turn, if it has one. */
  phase: string | undefined;
  interrupts: Wait[];
}

const isCancelled = ({ status }: ResumeEntry) => status === "cancelled";

function withInterrupts({ conversation, phase, interrupts }: Situation, { messages, resume = [] }: RunInput): Decision {
  const raised = new Set([...conversation.waits.raised, ...conversation.waits.former]);
  const entries = new Map<string, ResumeEntry>();
  for (const entry of resume) {
    const problem = entries.has(entry.interruptId)
      ? "twice"
      : raised.has(entry.interruptId)
        ? undefined
        : "but there is no such interrupt";
    if (problem) return { action: "invalid", message: `resume answers ${quote(entry.interruptId)} ${problem}.` };
    entries.set(entry.interruptId, entry);
  }

  const delivered = new Set(conversation.waits.delivered);
  const owed = interrupts.filter(({ id }) => delivered.has(id));
  const omitted = owed.filter(({ id }) => !entries.has(id));
  const movesOn = omitted.length === 0 && resume.every(isCancelled) && (resume.length > 0 || phase === "running");
  if (movesOn && hasNewUserMessage(conversation, messages)) return START;
  if (omitted.length === owed.length) return phase === "running" ? CONTINUE : RESTATE;
  if (omitted[0])
    return { action: "invalid", message: `resume leaves out the open interrupt ${quote(omitted[0].id)}.` };

  const replies: Reply[] = [];
  const problems = new Map<string, string>();
  for (const wait of owed) {
    const reply = readReply(wait, entries.get(wait.id) as ResumeEntry);
    if (typeof reply === "string") problems.set(wait.id, reply);
    else replies.push(reply);
  }
  return problems.size > 0 ? { action: "restate", problems } : { action: "continue", replies };
}

/** What an input holds of the frontend calls that the turn is parked on. */
function standing(
  { conversation, phase }: Situation,
  { messages }: RunInput,
): "answered" | "unanswered" | "absent" | undefined {
  const owed = new Set(conversation.calls.pending.flatMap((call) => (call.frontend && call.delivered ? call.id : [])));
  if (phase !== "parked" || owed.size === 0) return undefined;
  if (messages.some((message) => message.role === "tool" && owed.has(message.toolCallId))) return "answered";
  const holdsCall = (message: Message) =>
    message.role === "assistant" && message.toolCalls?.some(({ id }) => owed.has(id));
  return messages.length === 0 || messages.some(holdsCall) ? "unanswered" : "absent";
}

/** The resume table. It changes nothing, so an input that is turned down leaves the thread as it was. */
export function decide(situation: Situation, input: RunInput): Decision {
  if (situation.interrupts.length > 0) return withInterrupts(situation, input);
  const { conversation, phase } = situation;
  const { messages, resume = [] } = input;
  if (!phase && resume.length === 0) return START;

  const raised = new Set(conversation.waits.raised);
  const repeats = resume.some(({ interruptId }) => raised.has(interruptId));
  if (!repeats && !resume.every(isCancelled)) return { action: "lost" };
  const isNew = hasNewUserMessage(conversation, messages);
  if (phase) {
    if (isNew) return START;
    const calls = standing(situation, input);
    // An answer sent again comes from a client that missed the end of its run, and so was never handed the calls.
    if (repeats && calls && calls !== "answered") return { action: "restate", offersCalls: true };
    // A history that has lost the calls was cut short by the user, to regenerate.
    return calls === "absent" ? START : CONTINUE;
  }
  if (!repeats) return START;
  if (conversation.finished) return isNew ? START : RESTATE;
  return isNew && resume.every(isCancelled) ? START : CONTINUE;
}
