import type { ThreadDetails, TurnSummary } from "../../types/threads.js";
import { toInterrupt } from "../conversation/interrupts.js";
import { isUsers } from "../conversation/match.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import { interruptsAmong, isForInbox } from "../conversation/waits.js";
import { Refusal } from "../errors.js";
import { toJson } from "../protocol/json.js";
import { quote } from "../protocol/violation.js";
import { summaryOf } from "../thread-log/head.js";
import type { RequestOf } from "./request.js";
import { nameFrom, type Thread } from "./thread.js";

const STATUS = {
  queued: "queued",
  running: "running",
  parked: "waiting",
  aside: "aside",
  returning: "queued",
} as const;

export const noSuchBranch = (branch: string): Refusal =>
  new Refusal("invalid_input", `branch ${quote(branch)} is not one of the thread's`);

function summarise({ id, phase, ending, open, fields }: TurnRecord): TurnSummary {
  return {
    id,
    status: ending?.type ?? STATUS[phase],
    ...(ending?.type === "error" && { error: { code: ending.code, message: ending.message } }),
    interrupts: interruptsAmong(open, false).map(toInterrupt),
    usage: fields.usage,
  };
}

/** A copy of what the thread holds. */
export function detailsOf({ log, shared }: Thread, { query, threadId }: RequestOf<"read">): ThreadDetails | null {
  if (!log.exists) return null;
  log.collect();
  const { history, state, decisions, current, turns } = log.conversation;
  const { branch = history.branch, before, limit = Infinity } = query;
  const all = branch === history.branch ? history.transcript.messages : history.messagesOf(branch);
  if (!all) throw noSuchBranch(branch);
  const end = before === undefined ? all.length : all.findLastIndex(({ id }) => id === before);
  if (end < 0)
    throw new Refusal("invalid_input", `before is ${quote(before ?? "")}, which is not a message of the branch`);
  const start = Math.max(0, end - limit);
  const others = [...turns.values()].filter((turn) => turn !== current);
  const lastTurn = current ?? others.findLast(({ phase }) => phase !== "queued");
  return toJson({
    ...summaryOf(shared.runtime.settings.name, { threadId, ...log.description }),
    sequence: log.sequence,
    messages: all.slice(start, end),
    truncated: start > 0,
    state: state.document,
    branches: history.branchIds.map((id) => {
      const { length, last } = history.outline(id, isUsers);
      return { id, current: id === history.branch, length, name: (isUsers(last) && nameFrom(last.content)) || null };
    }),
    decisions,
    lastTurn: lastTurn && summarise(lastTurn),
    otherTurns: others.map((turn) => ({
      ...summarise(turn),
      requestIds: turn.open.filter(isForInbox).map(({ id }) => id),
    })),
  });
}
