import type { JsonSchema } from "../../types/protocol.js";
import type { Question, RecordedAnswer } from "../../types/waiting.js";
import { NONE } from "../lean.js";

/** Something that a turn needs from the client before it can go on. */
export interface Wait {
  /** The interrupt's id: unguessable. */
  id: string;
  kind: "question" | "approval" | "tool";
  /** The host's id for it. */
  requestId: string;
  question: Question;
  /** The call that is to be approved or run, or that is asking. */
  toolCallId?: string;
  /** The call that started the subagent which is asking. It is held up too, but is not what an approval approves. */
  spawnerId?: string;
  subagentRunId?: string;
  argsSchema?: JsonSchema;
  expiresAt: number;
  /** Whether expiry answers the question. Otherwise it cancels the turn. */
  timesOut?: boolean;
}

export interface WaitsRecord {
  open: Wait[];
  delivered: readonly string[];
  raised: readonly string[];
  former: readonly string[];
  answers: RecordedAnswer[];
}

const MAX_FORMER = 128;

/** The waits of one turn, and what the client has been told of them. */
export class Waits {
  open: Wait[];
  /** The interrupts last delivered, which a `resume` must address. */
  delivered: readonly string[];
  /** Every interrupt delivered so far. A late or repeated answer to one is harmless, whereas an unknown id is a mistake. */
  raised: readonly string[];
  /** The latest interrupts of earlier turns, which a client that fell behind may still be holding. */
  readonly former: readonly string[];
  readonly answers: RecordedAnswer[];

  constructor(record: Partial<WaitsRecord> = {}) {
    this.former = record.former ?? NONE;
    this.open = record.open?.slice() ?? [];
    this.delivered = record.delivered ?? NONE;
    this.raised = record.raised ?? NONE;
    this.answers = record.answers?.slice() ?? [];
  }

  toRecord(): WaitsRecord | undefined {
    const { open, delivered, raised, former, answers } = this;
    return open.length + raised.length + former.length > 0 ? { open, delivered, raised, former, answers } : undefined;
  }

  /** What the next turn starts with. */
  successor(): Waits {
    const { former, raised } = this;
    return new Waits({ former: raised.length > 0 ? former.concat(raised).slice(-MAX_FORMER) : former });
  }

  /** The waits that the client answers with `resume`. With `singly`, that is the oldest, frontend calls included. */
  interrupts(singly: boolean): Wait[] {
    return singly ? this.open.slice(0, 1) : this.open.filter(({ kind }) => kind !== "tool");
  }

  /** Returns whether that is news to the store. */
  deliver(waits: Wait[]): boolean {
    const before = new Set(this.delivered);
    this.delivered = waits.map(({ id }) => id);
    const fresh = this.delivered.filter((id) => !before.has(id));
    this.raised = this.raised.concat(fresh);
    return fresh.length > 0;
  }

  /** Returns whether it was still open. */
  close(wait: Wait): boolean {
    const index = this.open.indexOf(wait);
    if (index >= 0) this.open.splice(index, 1);
    return index >= 0;
  }
}
