import type { Call } from "../conversation/calls.js";
import { type TurnFields, TurnRecord } from "../conversation/turn-record.js";
import type { ThreadLog } from "../thread-log/thread-log.js";

/** One turn's part of its thread's log. Until the thread knows of the turn, and once it has gone from this process, it writes nothing. */
export class TurnLog {
  readonly thread: ThreadLog;
  /** Whether this process began the turn, and did not take it up. */
  readonly isNew: boolean;
  #record: TurnRecord;
  #presence: "arriving" | "here" | "ended" | "left";

  constructor(thread: ThreadLog, turnId: string) {
    const known = thread.conversation.turns.get(turnId);
    this.thread = thread;
    this.isNew = !known;
    this.#record = known ?? new TurnRecord(turnId);
    this.#presence = known ? "here" : "arriving";
  }

  get record(): TurnRecord {
    return this.#record;
  }

  /** A turn that has `left` has not ended: it goes on elsewhere, or later. */
  get presence(): "arriving" | "here" | "ended" | "left" {
    return this.#presence;
  }

  /** Gives the turn a record in the thread, with the usage and the calls that it had at its gate. */
  open(fields: Partial<TurnFields>, calls: Call[]): void {
    const { id: turnId, fields: before } = this.#record;
    const { usage, unreported } = before;
    this.thread.append({ type: "turn", turnId, fields: { usage, unreported, ...fields } });
    if (calls.length > 0) this.thread.append({ type: "calls", turnId, calls });
    this.#record = this.thread.conversation.turns.get(turnId) as TurnRecord;
    this.#presence = "here";
  }

  set(fields: Partial<TurnFields>): void {
    if (this.#presence === "here") this.thread.append({ type: "turn", turnId: this.#record.id, fields });
    else Object.assign(this.#record.fields, fields);
  }

  close(how: "ended" | "left"): void {
    this.#presence = how;
  }
}
