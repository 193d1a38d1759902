import type { Interrupt, ResumeEntry } from "@ag-ui/core";
import type { Principal } from "../../types/principal.js";
import type { Answer, RecordedAnswer } from "../../types/waiting.js";
import { cancel, resolve } from "../client/resume.js";
import type { RemoteRun } from "./outcome.js";
import type { StreamState } from "./subagent-stream.js";

/** A call whose remote is waiting for the user's answers. It is JSON, and holds no credential. */
export interface Pause {
  id: string;
  /** The run that asked. */
  run: RemoteRun;
  /** What each run has said. */
  texts: string[];
  /** Chosen ahead, so that answers which are sent again after a crash are a retry, and not another run. */
  nextRunId: string;
  /** Whose thread it is at the remote. */
  principal?: Principal;
  stream?: StreamState;
  /** What is left of the time limit. */
  leftMs: number;
}

/** What is stored with each of a pause's questions. Only the first has the pause itself. */
interface Checkpoint {
  nextRunId: string;
  index: number;
  pause?: Pause;
}

export function checkpointOf(pause: Pause, index: number): Checkpoint {
  return { nextRunId: pause.nextRunId, index, pause: index === 0 ? pause : undefined };
}

export function replyTo({ id }: Interrupt, answer: Answer | undefined): ResumeEntry {
  return answer?.status === "resolved" ? resolve(id, answer.payload) : cancel(id);
}

/** The latest pause of a call that `resume` has made again, with the replies to its questions. */
export function answeredPauseIn(
  answers: readonly RecordedAnswer[],
): { pause: Pause; replies: ResumeEntry[] } | undefined {
  const stored = answers.map((answer) => ({ ...(answer.checkpoint as Checkpoint | undefined), answer }));
  const pause = stored.findLast(({ pause }) => pause)?.pause;
  if (!pause) return undefined;
  const given = new Map(
    stored.filter(({ nextRunId }) => nextRunId === pause.nextRunId).map(({ index, answer }) => [index, answer]),
  );
  return { pause, replies: pause.run.interrupts.map((interrupt, index) => replyTo(interrupt, given.get(index))) };
}
