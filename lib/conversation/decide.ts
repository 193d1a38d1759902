import type { ResumeEntry } from "@ag-ui/core";
import { quote } from "../protocol/violation.js";
import type { Conversation } from "./conversation.js";
import { readReply, type Reply } from "./interrupts.js";
import { lastWordIn, type Matches } from "./match.js";
import type { Wait } from "./waits.js";

/** What a run's input means for its thread. */
export type Decision =
  /** A new turn, in place of any that is in front. */
  | { action: "start" }
  /** The thread's turn goes on, or if its loop is gone, `resume` takes over. */
  | { action: "continue"; replies: Reply[] }
  /** The thread as it stands, with any open interrupts again, and by interrupt what was wrong with its answer. */
  | { action: "snapshot"; problems?: ReadonlyMap<string, string>; offersCalls?: boolean }
  | { action: "invalid"; message: string }
  /** An answer that nobody is waiting for, and nobody heard. */
  | { action: "lost" };

const START: Decision = { action: "start" };
const SNAPSHOT: Decision = { action: "snapshot" };
const CONTINUE: Decision = { action: "continue", replies: [] };

interface Situation {
  conversation: Conversation;
  /** The phase of the turn in front, if its loop is in this process. */
  phase: string | undefined;
  interrupts: Wait[];
  canResume: boolean;
  matches: Matches;
  resume: ResumeEntry[];
}

const isCancelled = ({ status }: ResumeEntry) => status === "cancelled";

function withInterrupts({ conversation, phase, interrupts, matches, resume }: Situation): Decision {
  const { current, closed, history } = conversation;
  const named = new Set(resume.map(({ interruptId }) => interruptId));
  // A client may have had one from the thread's routes, and not from a run.
  const delivered = new Set([
    ...(current?.fields.delivered ?? []),
    ...interrupts.flatMap(({ id }) => (named.has(id) ? id : [])),
  ]);
  const entries = new Map<string, ResumeEntry>();
  for (const entry of resume) {
    const { interruptId: id } = entry;
    const problem = entries.has(id)
      ? "twice"
      : !delivered.has(id) && !closed.has(id) && "but there is no such interrupt";
    if (problem) return { action: "invalid", message: `resume answers ${quote(id)} ${problem}.` };
    entries.set(id, entry);
  }

  const owed = interrupts.filter(({ id }) => delivered.has(id));
  const omitted = owed.filter(({ id }) => !entries.has(id));
  const movesOn = omitted.length === 0 && resume.every(isCancelled) && (resume.length > 0 || phase === "running");
  if (movesOn && lastWordIn(matches, history) !== "same") return START;
  if (omitted.length === owed.length) return phase === "running" ? CONTINUE : SNAPSHOT;
  if (omitted[0])
    return { action: "invalid", message: `resume leaves out the open interrupt ${quote(omitted[0].id)}.` };

  const replies: Reply[] = [];
  const problems = new Map<string, string>();
  for (const wait of owed) {
    const reply = readReply(wait, entries.get(wait.id) as ResumeEntry);
    if (typeof reply === "string") problems.set(wait.id, reply);
    else replies.push(reply);
  }
  return problems.size > 0 ? { action: "snapshot", problems } : { action: "continue", replies };
}

/** What an input holds of the frontend calls that the turn is parked on. */
function standing({
  conversation: { front },
  phase,
  matches,
}: Situation): "answered" | "unanswered" | "absent" | undefined {
  const offered = new Set(front?.fields.offered);
  const owed = new Set(front?.calls.pending.flatMap(({ id, frontend }) => (frontend && offered.has(id) ? id : [])));
  if (phase !== "parked" || owed.size === 0) return undefined;
  const messages = matches.list.map(({ message }) => message);
  if (messages.some((message) => message.role === "tool" && owed.has(message.toolCallId))) return "answered";
  const holdsCall = messages.some(
    (held) => held.role === "assistant" && held.toolCalls?.some(({ id }) => owed.has(id)),
  );
  return messages.length === 0 || holdsCall ? "unanswered" : "absent";
}

/** Whether a turn that came back with no client there is parked on a frontend call, which it has to be handed before anything else. */
function needsUnofferedCall({ conversation: { front }, phase }: Situation): boolean {
  const { unattended = false, offered = [] } = front?.fields ?? {};
  return (
    phase === "parked" &&
    unattended &&
    Boolean(front?.calls.pending.some(({ id, frontend }) => frontend && !offered.includes(id)))
  );
}

/** The resume table. It changes nothing, so an input that is turned down leaves the thread as it was. */
export function decide(situation: Situation): Decision {
  if (situation.interrupts.length > 0) return withInterrupts(situation);
  const { conversation, phase, canResume, matches, resume } = situation;
  const { current, closed, history } = conversation;
  if (!phase && resume.length === 0) return START;

  const heard = resume.map(({ interruptId }) => closed.get(interruptId)).filter((wait) => wait && !wait.dropped);
  const repeats = heard.some((wait) => wait?.turnId === current?.id);
  const word = lastWordIn(matches, history);
  if (!repeats && !resume.every(isCancelled)) {
    // A turn may go on without an answer, or fail, when it is taken over. Then the thread says what came of it.
    const wentOn =
      current?.ending?.type !== "cancelled" &&
      resume.some(({ interruptId }) => current && closed.get(interruptId)?.turnId === current.id);
    if (heard.length === 0 && !wentOn) return { action: "lost" };
    return word === "new" ? START : SNAPSHOT;
  }
  if (phase) {
    const calls = standing(situation);
    // A turn that came back by itself is not cancelled by a message that its client was sending just then.
    const isSpared = current?.fields.unattended && calls === "answered";
    if (word !== "same" && !isSpared) return needsUnofferedCall(situation) ? SNAPSHOT : START;
    // An answer sent again comes from a client that missed the end of its run, and so was never handed the calls.
    if (repeats && calls && calls !== "answered") return { action: "snapshot", offersCalls: true };
    // A history that has lost the calls was cut short by the user, to regenerate.
    return calls === "absent" ? START : CONTINUE;
  }
  if (!repeats) return START;
  const ending = current?.ending;
  const isOver = ending?.type === "success" || (ending?.type === "cancelled" && ending.reason !== "disconnect");
  if (word !== "same" && (isOver || !canResume || resume.every(isCancelled))) return START;
  return isOver || !canResume ? SNAPSHOT : CONTINUE;
}
