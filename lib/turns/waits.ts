import type { ToolResult } from "../../types/run.js";
import type { Call } from "../conversation/calls.js";
import { type Reply, unanswered } from "../conversation/interrupts.js";
import { NOT_COMPLETED } from "../conversation/results.js";
import { type Outcome, type Wait } from "../conversation/waits.js";
import { withoutClaims } from "../identity.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import type { Runtime } from "./runtime.js";
import { outcomeIdOf } from "./tool-calls.js";
import type { TurnLog } from "./turn-log.js";
import {
  announceResponse,
  closeWait,
  dropWaits,
  isFiled,
  newWait,
  openWait,
  type Request,
  sameArguments,
  waitFor,
} from "./waiting.js";
import type { Work } from "./work.js";

/** A turn's open waits, and the code in this process that is awaiting each. */
export class Waits {
  /** Called when the turn may have nothing left to do but wait. */
  onWaiting?: () => void;
  /** Called when one has ended, before whoever awaits it hears. */
  onClose?: (wait: Wait) => void;
  /** Set while the host on the bus runs approved calls itself, so that hearing of an approval is as good as beginning. */
  hostRunsCalls = false;
  readonly #runtime: Runtime;
  readonly #log: ThreadLog;
  readonly #work: Work;
  readonly #turn: TurnLog;
  /** By the host's id for the wait. */
  readonly #awaiting = new Map<string, (outcome: Outcome) => void>();
  /** By the call's id. */
  readonly #awaitingClient = new Map<string, (result: ToolResult) => void>();
  readonly #leftByLostLoop = new WeakSet<Wait>();
  #untold = 0;

  constructor(runtime: Runtime, turn: TurnLog, work: Work) {
    this.#runtime = runtime;
    this.#log = turn.thread;
    this.#work = work;
    this.#turn = turn;
  }

  /** Whether the loop has yet to hear how a wait ended, and so is about to have work. */
  get hasNews(): boolean {
    return this.#untold > 0;
  }

  find(requestId: unknown): Wait | undefined {
    return this.#turn.record.open.find((wait) => wait.kind !== "tool" && wait.requestId === requestId);
  }

  /**
   * Opens a question or an approval, and resolves to how it ended; for a call that someone has been asked to approve
   * already, to nothing. Throws for a request that cannot be put to anyone. A repeat takes up the wait that it opened before.
   */
  ask(request: Request, isRepeat = false): Promise<Outcome | undefined> {
    const earlier = isRepeat ? this.#takeUp(request.id) : undefined;
    if (earlier) return earlier;
    const { space, composer, facts } = this.#work;
    const [call] = space.calls.named(request.toolCallId);
    const isApproval = request.kind === "approval";
    const shown = call && space.transcript.call(call.id)?.function.arguments;
    const wait = waitFor(this.#runtime, this.#turn.record, request, facts.principal, {
      toolCallId: call?.id ?? (isApproval && typeof request.toolCallId === "string" ? request.toolCallId : undefined),
      call: call && isApproval ? { name: call.name, arguments: call.args ?? shown ?? "{}" } : undefined,
      spawnerId: composer.writer.spawnerOf(request.subagentRunId),
    });
    if (request.to && isFiled(this.#log.conversation, wait)) return Promise.resolve(undefined);
    if (call && isApproval) {
      space.calls.update(call, { stage: "invoked", frontend: false });
      // The user must be shown what will run.
      if (call.args !== undefined && !sameArguments(shown, call.args))
        this.#work.write({ type: "arguments", id: call.id, args: call.args });
    }
    return this.#open(wait);
  }

  sleep(requestId: string, ms: number, toolCallId: string | undefined, isRepeat: boolean): Promise<Outcome> {
    const kind = ms > this.#runtime.settings.limits.residentMs ? "sleep" : "timer";
    const earlier = isRepeat ? this.#takeUp(requestId) : undefined;
    return earlier ?? this.#open(newWait(this.#runtime, ms, { kind, requestId, toolCallId, timesOut: true }));
  }

  /** Resolves to the client's result for a call that has been invoked. */
  forClient(callId: string, requestId: string): Promise<ToolResult> {
    const { space, composer } = this.#work;
    const call = space.calls.get(callId) as Call;
    composer.toolCalls.collect();
    if (call.stage === "done") return Promise.resolve(this.#resultOf(call));
    if (!this.#turn.record.open.some((wait) => wait.kind === "tool" && wait.toolCallId === callId)) {
      const { name, args = "{}" } = call;
      const details = {
        requestId,
        toolCallId: callId,
        question: { prompt: `Run the tool ${name}.` },
        call: { name, arguments: args },
      };
      void this.#open(
        newWait(this.#runtime, this.#runtime.settings.limits.frontendToolMs, { kind: "tool", ...details }),
      );
    }
    return new Promise((resolve) => this.#awaitingClient.set(callId, resolve));
  }

  /** Resolves when one of the waits that a lost loop left has ended. */
  anyOf(waits: readonly Wait[]): Promise<Outcome> {
    for (const wait of waits) this.#leftByLostLoop.add(wait);
    this.onWaiting?.();
    return Promise.race(
      waits.map(({ requestId }) => new Promise<Outcome>((resolve) => this.#awaiting.set(requestId, resolve))),
    );
  }

  /** Ends a wait. The loop hears of it once that is stored, so that no crash leaves it open to be answered again. */
  answer(reply: Reply, by?: Outcome["by"], announce = true): void {
    const { wait, response } = reply;
    const record = this.#turn.record;
    if (!record.waits.has(wait.id)) return;
    const outcome = closeWait(this.#runtime, this.#log, record.id, reply, by);
    if (this.hostRunsCalls && response.approved === true && this.#awaiting.has(wait.requestId))
      this.beginCall(wait.toolCallId, true);
    if (
      wait.kind === "question" &&
      !this.#work.journal &&
      this.#awaiting.has(wait.requestId) &&
      !this.#leftByLostLoop.has(wait)
    )
      this.noteGiven();
    this.onClose?.(wait);
    // A durable loop can do nothing that lasts without a commit of its own, which then carries this.
    const stored = this.#log.stored();
    this.#tellAfter(this.#work.journal ? Promise.resolve(true) : stored, () => this.#tell(outcome, announce));
  }

  /** Notes that the loop is about to be told of every answer so far. It must not be until that is stored. */
  noteGiven(): void {
    this.#turn.set({ outcomesGiven: this.#turn.record.outcomes.size });
  }

  /** Notes that a call is about to run. It must not until that is stored. */
  beginCall(callId: string | undefined, isApproved: boolean): void {
    const { calls } = this.#work.space;
    const call = calls.get(callId);
    if (!call) return;
    calls.update(call, { stage: "executing" });
    if (!isApproved) return;
    for (const id of call.interim ? [call.id, outcomeIdOf(call.id)] : [call.id])
      this.#log.append({ type: "pin", callId: id });
  }

  /** Notes who made a call that will run for them, perhaps after the process has gone. */
  noteCaller(call: Call): void {
    this.#work.space.calls.update(call, { requestedBy: call.requestedBy ?? withoutClaims(this.#work.facts.principal) });
  }

  /** Ends the waits of calls that have finished, and hands over what the client has returned. */
  settleFinishedCalls(): void {
    const { finished } = this.#work.composer.toolCalls;
    if (finished.length === 0) return;
    const calls = new Map(finished.splice(0).map((call) => [call.id, call]));
    for (const wait of this.#turn.record.open) {
      if (calls.has(wait.toolCallId ?? wait.spawnerId ?? "")) this.answer(unanswered(wait, "cancelled"));
    }
    const stored = this.#log.stored();
    for (const call of calls.values()) {
      const resolve = this.#awaitingClient.get(call.id);
      if (this.#awaitingClient.delete(call.id)) this.#tellAfter(stored, () => resolve?.(this.#resultOf(call)));
    }
  }

  /** The client's time for its calls runs from when it is handed them. */
  restartClientCalls(): void {
    const record = this.#turn.record;
    const expiresAt = this.#runtime.now() + this.#runtime.settings.limits.frontendToolMs;
    for (const wait of record.open)
      if (wait.kind === "tool") this.#log.append({ type: "wait", turnId: record.id, wait: { ...wait, expiresAt } });
  }

  /** Drops the waits that are not among these, by the host's ids. Returns a function that tells the host, of those and of `others`. */
  dropAllBut(requestIds: ReadonlySet<string>): (others: readonly Wait[]) => void {
    const record = this.#turn.record;
    const dropped = dropWaits(
      this.#runtime,
      this.#log,
      record,
      record.open.filter(({ requestId }) => !requestIds.has(requestId)),
    );
    return (others) => {
      for (const outcome of [...dropped, ...others.map((wait) => ({ ...unanswered(wait, "cancelled"), at: 0 }))])
        this.#tell(outcome, true);
      for (const resolve of this.#awaitingClient.values()) resolve({ error: NOT_COMPLETED });
    };
  }

  #tellAfter(stored: Promise<boolean>, tell: () => void): void {
    this.#untold++;
    void stored.then((isStored) => {
      this.#untold--;
      if (isStored) tell();
      this.onWaiting?.();
    });
  }

  #open(wait: Wait): Promise<Outcome> {
    openWait(this.#runtime, this.#log, this.#turn.record.id, wait);
    this.onWaiting?.();
    return new Promise((resolve) => wait.kind !== "tool" && this.#awaiting.set(wait.requestId, resolve));
  }

  #takeUp(requestId: string): Promise<Outcome> | undefined {
    const outcome = [...this.#turn.record.outcomes.values()].findLast(({ wait }) => wait.requestId === requestId);
    const wait = this.find(requestId);
    return outcome ? Promise.resolve(outcome) : wait && this.anyOf([wait]);
  }

  #resultOf(call: Call): ToolResult {
    const message = this.#work.space.transcript.resultOf(call.id);
    const error = message ? message.error : call.error;
    return error ? { error } : { output: message?.content };
  }

  #tell(outcome: Outcome, announce: boolean): void {
    const { wait } = outcome;
    const { settings } = this.#runtime;
    const resolve = this.#awaiting.get(wait.requestId);
    this.#awaiting.delete(wait.requestId);
    resolve?.(outcome);
    // A host on the bus that takes a lost turn over is given its answers with `io.resume`, and must not act on them twice.
    if (!announce || !(resolve || settings.agent)) return;
    // After whoever awaits it.
    queueMicrotask(() => announceResponse(this.#runtime, this.#turn.record.id, outcome));
  }
}
