import type { Message } from "@ag-ui/core";
import type { ThreadRecord } from "../../types/store.js";
import { weigh } from "../protocol/weight.js";
import { Transcript } from "../protocol/transcript.js";
import { type Call, Calls } from "./calls.js";
import { type Reply, unanswered } from "./interrupts.js";
import { Waits, type WaitsRecord } from "./waits.js";

export const FORMAT = 1;

/** A thread as it is stored. Any change to this layout needs a new `FORMAT`, and a migration from each older one. */
export interface ConversationRecord extends ThreadRecord {
  messages: Message[];
  state?: unknown;
  waits?: WaitsRecord;
  calls?: Call[];
  finished?: boolean;
  unseen?: boolean;
  stateUnseen?: boolean;
}

/** What a thread holds, with or without a turn at work on it. Each new turn starts another from its input. */
export class Conversation {
  /** `undefined` until either side has given it one. */
  state: unknown;
  waits: Waits;
  readonly calls: Calls;
  /** Whether the last turn ran to its end. */
  finished: boolean;
  /** Whether there has been output that no run's stream carried. */
  unseen: boolean;
  /** Whether the state has changed since a client last saw it, so that what a client sends is out of date. */
  stateUnseen: boolean;
  /** Counts changes to the transcript. */
  revision = 0;
  /** Replies that are being stored, and will take effect once they have been. */
  answering?: Reply[];

  readonly #initial: Message[];
  #transcript?: Transcript;

  constructor(record: Omit<ConversationRecord, "format">) {
    this.#initial = record.messages;
    this.state = record.state;
    this.waits = new Waits(record.waits);
    this.calls = new Calls(record.calls);
    this.finished = record.finished ?? false;
    this.unseen = record.unseen ?? false;
    this.stateUnseen = record.stateUnseen ?? false;
  }

  /** Built on first use: a conversation that a new turn is about to replace never needs its index. */
  get transcript(): Transcript {
    return (this.#transcript ??= new Transcript(this.#initial));
  }

  get messages(): readonly Message[] {
    return this.#transcript?.messages ?? this.#initial;
  }

  get bytes(): number {
    return weigh(this.messages) + weigh(this.state) + weigh(this.waits.open) + weigh(this.waits.answers);
  }

  toRecord(): ConversationRecord {
    const { state, finished, unseen, stateUnseen, answering } = this;
    const calls = this.calls.memorable;
    const messages = this.messages as Message[];
    const record = {
      format: FORMAT,
      messages,
      state,
      waits: this.waits.toRecord(),
      calls: calls.length ? calls : undefined,
      finished,
      unseen,
      stateUnseen,
    };
    if (!answering) return record;
    const answered = new Conversation(record);
    for (const reply of answering) answered.settle(reply);
    return answered.toRecord();
  }

  /** Closes a wait and remembers how it ended. Returns whether it was still open. */
  settle({ wait, response }: Reply): boolean {
    if (!this.waits.close(wait)) return false;
    const call = this.calls.get(wait.toolCallId);
    if (wait.kind === "approval" && call) {
      if (response.approved === true) call.approval = "granted";
    } else if (wait.kind !== "tool") {
      const { principal, ...answer } = response;
      this.waits.answers.push({
        ...answer,
        id: wait.requestId,
        prompt: wait.question.prompt,
        toolCallId: wait.toolCallId,
      });
    }
    return true;
  }

  /** Makes the transcript show the arguments that are to run, where those are not what the model announced. */
  setArguments(callId: string, args: string): boolean {
    const announced = this.transcript.call(callId)?.function;
    if (!announced || announced.arguments === args) return false;
    announced.arguments = args;
    this.#changed(callId);
    return true;
  }

  /** Sets what the model is told in place of a call's result. */
  setError(call: Call, error: string | undefined): void {
    if (call.error === error) return;
    call.error = error;
    this.#changed(call.id);
  }

  #changed(callId: string): void {
    this.transcript.touch(this.transcript.holderOf(callId));
    this.revision++;
  }

  forgetWaits(): void {
    this.waits = this.waits.successor();
  }

  /** With no turn there is no timer, so a stored wait's time is checked when a request comes. */
  expireOrphans(now: number): void {
    const due = this.waits.open.filter(({ kind, expiresAt }) => kind !== "tool" && expiresAt <= now);
    if (due.some(({ timesOut }) => !timesOut)) return this.forgetWaits();
    for (const wait of due) this.settle(unanswered(wait, "expired"));
  }
}
