import { aggregateTokenUsage, type TokenUsage } from "@ag-ui/core";
import type { CancelReason } from "../../types/bus.js";
import type { AguiEvent } from "../../types/protocol.js";
import type { RunFacts } from "../../types/run.js";
import type { Conversation } from "../conversation/conversation.js";
import { unanswered } from "../conversation/interrupts.js";
import { messagesSnapshot, suspend } from "../conversation/snapshots.js";
import { NONE, plus } from "../lean.js";
import { isDelta } from "../protocol/deltas.js";
import { weigh } from "../protocol/weight.js";
import { BATCH_BYTES, type Stream, type Terminal } from "../streams/stream.js";
import { Abort } from "./abort.js";
import { Audience } from "./audience.js";
import type { Home, Shared, TurnCore } from "./core.js";
import { Deadlines } from "./deadlines.js";
import { type Failure, OUTPUT_TOO_LARGE, SHUTTING_DOWN, TURN_LOST } from "./failures.js";
import { HostEvents } from "./host-events.js";
import { Live } from "./live.js";
import { Questions } from "./questions.js";
import { beforeInterrupt, raise } from "./raise.js";
import type { RunRequest } from "./request.js";
import { Run } from "./run.js";
import { ToolCalls } from "./tool-calls.js";
import { Writer } from "./writer.js";

export interface Runtime extends Shared {
  /** The turns that have not ended, by id. */
  readonly turns: Map<string, Turn>;
}

/** How many of its runs' ids a turn remembers, to tell a stop that is meant for it from a late one. */
const REMEMBERED_RUNS = 16;

let turnCount = 0;

/**
 * One piece of the agent's work, and the only owner of its phase:
 *
 *     running ⇄ parked      parks when all its work waits on the client; any wait that ends wakes it
 *     either  → ended       finished, failed or cancelled
 *
 * Which streams are attached is a separate matter: output always goes to the conversation.
 */
export class Turn implements TurnCore {
  readonly id: string;
  readonly threadId: string;
  readonly runtime: Runtime;
  readonly thread: Home;
  readonly conversation: Conversation;
  readonly abort = new Abort();
  readonly audience: Audience = new Audience(this);
  readonly writer: Writer;
  readonly toolCalls: ToolCalls = new ToolCalls(this);
  readonly questions: Questions = new Questions(this);
  readonly live: Live = new Live(this);
  facts: RunFacts;
  /** The memory that the latest request takes, beside its messages and state. */
  requestBytes = 0;
  /** Whether the agent has been called. */
  begun = false;
  /** Whether the client's copy of the messages is known to be wrong, and needs a snapshot when the run ends. */
  needsRepair = false;
  /** The step that `agent.turn.start` opened. */
  step?: string;
  onEnd?: () => void;

  #phase: "running" | "parked" | "ended" = "running";
  #run?: Run;
  #runIds: readonly string[] = NONE;
  #usage?: TokenUsage[];
  #hostEvents?: HostEvents;
  #check?: NodeJS.Immediate;
  readonly #deadlines: Deadlines = new Deadlines(this);
  /** Output that has yet to be counted against the memory limit. */
  #uncounted = 0;
  /** What the thread weighed without this turn's output. */
  #startBytes = 0;
  /** Whether the agent has changed the state since the latest run began. */
  #changedState = false;

  constructor(thread: Home & { runtime: Runtime }, conversation: Conversation, threadId: string, facts: RunFacts) {
    this.runtime = thread.runtime;
    this.id = this.runtime.turnPrefix + (++turnCount).toString(36);
    this.threadId = threadId;
    this.thread = thread;
    this.conversation = conversation;
    this.facts = facts;
    this.writer = new Writer(conversation, this);
    this.runtime.turns.set(this.id, this);
  }

  get phase() {
    return this.#phase;
  }

  get runId(): string {
    return this.facts.runId;
  }

  /** When the open run began, if there is one. */
  get runStartedAt(): number | undefined {
    return this.#run?.startedAt;
  }

  get hostEvents(): HostEvents {
    return (this.#hostEvents ??= new HostEvents(this));
  }

  endChunks(owner: string | undefined): void {
    this.#hostEvents?.endChunks(owner);
  }

  hasRun(runId: string): boolean {
    return this.#runIds.includes(runId);
  }

  broadcast(event: AguiEvent): void {
    const changesState = event.type === "STATE_DELTA" || event.type === "STATE_SNAPSHOT";
    this.#changedState ||= changesState;
    if (this.audience.streams.length === 0) this.conversation[changesState ? "stateUnseen" : "unseen"] = true;
    this.audience.send(event);
    this.#uncounted += weigh(isDelta(event) ? event.delta : event);
    // Not every event adds to the thread, so it is weighed afresh: ever more rarely as it grows, to keep that linear.
    if (this.#uncounted < Math.max(BATCH_BYTES, this.thread.bytes / 8)) return;
    this.#uncounted = 0;
    this.thread.reweigh();
    // Not at once, since this event is still on its way.
    if (this.thread.isOverdrawn(this.thread.bytes - this.#startBytes)) queueMicrotask(this.#outgrow.bind(this));
  }

  #outgrow(): void {
    // If it has parked meanwhile, its question stands, and its next event is looked at.
    if (this.#phase !== "running") return void (this.#uncounted = this.thread.bytes);
    this.runtime.log.warn({ turnId: this.id, bytes: this.thread.bytes }, "a turn has outgrown limits.memoryBytes");
    this.fail(OUTPUT_TOO_LARGE);
  }

  addUsage(entry: TokenUsage): void {
    this.#usage = aggregateTokenUsage([...(this.#usage ?? []), entry]);
    for (const sum of this.#usage) {
      if (sum.inputTokens !== undefined && sum.outputTokens !== undefined)
        sum.totalTokens = sum.inputTokens + sum.outputTokens;
    }
  }

  /** Starts a run for a request, binding its caller afresh before the host hears anything of it. */
  beginRun(request: RunRequest, facts: RunFacts, stream: Stream): void {
    const { channel, identities, settings } = this.runtime;
    const {
      id: turnId,
      threadId,
      thread: { sessionId },
    } = this;
    const replaced = this.#run;
    this.facts = facts;
    this.live.announce(facts);
    this.requestBytes = request.bytes.rest;
    if (!this.begun) this.#startBytes = Math.max(request.bytes.kept, this.thread.bytes);
    this.conversation.unseen = this.conversation.stateUnseen = this.#changedState = false;
    this.#phase = "running";
    this.toolCalls.advertise(request.input.tools);
    const ids = {
      turnId,
      agent: settings.name,
      threadId,
      runId: facts.runId,
      sessionId,
      principalId: facts.principal?.id,
    };
    const run = (this.#run = new Run(channel, ids, request.detachable ? undefined : stream));
    this.attach(stream);
    identities.bind({ turnId, sessionId, tags: facts.tags });
    run.start();
    replaced?.end({ outcome: { type: "cancelled" } });
  }

  attach(stream: Stream): void {
    this.#runIds = plus(this.#runIds.slice(1 - REMEMBERED_RUNS), stream.runId);
    this.audience.add(stream);
    this.#deadlines.update();
  }

  /** A wait has ended, so the loop is at work again, with or without a stream. */
  wake(): void {
    if (this.#phase === "parked") {
      this.#phase = "running";
      this.#deadlines.detachedAt = Date.now();
      this.thread.saveSoon();
    }
    this.#deadlines.update();
    this.reconsider();
  }

  /** Something happened that may let the turn park. Waits opened in the same tick are to travel together. */
  reconsider(): void {
    if (this.#phase === "ended" || this.conversation.waits.open.length === 0) return;
    this.#check ??= setImmediate(() => {
      this.#check = undefined;
      if (this.#canPark()) this.#park();
      else this.#deadlines.update();
    });
  }

  finish(result: unknown): void {
    this.#end({ outcome: { type: "success" }, result });
  }

  fail(failure: Failure): void {
    this.#end(failure);
  }

  cancel(reason: CancelReason): void {
    this.#end({ outcome: { type: "cancelled" } }, reason);
  }

  /** A stream has gone before its run ended. */
  lose(stream: Stream): void {
    this.writer.settle();
    // There is no telling how much of what was written reached the client.
    if (this.audience.streams.length === 0)
      Object.assign(this.conversation, { unseen: true, stateUnseen: this.#changedState });
    this.#deadlines.detachedAt = Date.now();
    if (this.#canPark()) this.#park();
    else if (stream === this.#run?.lifeline || !this.begun) this.cancel("disconnect");
    else this.#deadlines.update();
  }

  #canPark(): boolean {
    const { waits, calls } = this.conversation;
    if (this.#phase !== "running" || waits.open.length === 0) return false;
    this.#hostEvents?.endWholeCalls();
    if (this.writer.ordering.open.some(({ type }) => type === "TOOL_CALL_START")) return false;
    const blocked = waits.open.map(({ toolCallId, spawnerId }) => calls.get(toolCallId)?.id ?? spawnerId);
    return blocked.includes(undefined) || calls.areAllBlocked(blocked);
  }

  #park(): void {
    const { conversation, thread, runtime, writer } = this;
    const { open } = conversation.waits;
    writer.endMessages();
    writer.settle();
    // Closed on the wire only: for the turn they stay open, and the next run reopens them.
    for (const closer of suspend(writer.ordering.open, open)) this.audience.send(closer);
    for (const wait of open)
      if (wait.kind === "tool") wait.expiresAt = Date.now() + runtime.settings.limits.frontendToolMs;

    this.#phase = "parked";
    const { streams, run, usage, repair } = this.#closeRun();
    const lead = (interrupted: boolean) => (interrupted ? beforeInterrupt(thread, repair) : repair);
    this.#deadlines.update();
    thread.dirty = true;
    thread.background(async () => {
      const terminal = await raise(thread, streams, lead, { usage });
      run?.end(terminal);
      if (runtime.closing && this.#phase === "parked") this.fail(SHUTTING_DOWN);
    });
  }

  #closeRun() {
    const streams = this.audience.take();
    const run = this.#run;
    // With no run to report it, usage waits for the next one.
    const usage = run || streams.length > 0 ? this.#usage : undefined;
    if (usage) this.#usage = undefined;
    const repair = this.needsRepair ? messagesSnapshot(this.conversation.messages) : [];
    this.#run = undefined;
    this.needsRepair = false;
    return { streams, run, usage, repair };
  }

  #end(ending: Terminal, reason?: CancelReason): void {
    if (this.#phase === "ended") return;
    const { conversation, runtime, thread } = this;
    const { waits } = conversation;
    const failure = "code" in ending ? ending : undefined;
    const finished = !failure && !reason;
    const wasParked = this.#phase === "parked";
    const open = waits.open;

    this.writer.endAll(!finished);
    this.#phase = "ended";
    runtime.turns.delete(this.id);
    this.#deadlines.update();
    clearImmediate(this.#check);
    this.onEnd?.();
    conversation.finished = finished;
    // After a failure the user may still answer what they were shown, or repeat an answer, and `resume` takes over.
    waits.open = failure ? open.filter(({ id }) => wasParked || waits.delivered.includes(id)) : [];
    if (reason && reason !== "disconnect") conversation.forgetWaits();

    const { streams, run, usage, repair } = this.#closeRun();
    const terminal = usage ? { ...ending, usage } : ending;
    thread.retire(this, () => {
      run?.end(terminal);
      for (const stream of streams) stream.end(repair, terminal);
    });

    if (!finished)
      this.abort.fire(failure ?? { code: "cancelled", message: `The turn was cancelled: ${reason}.` }, runtime.log);
    if (!this.begun) return runtime.identities.release(this.id);
    runtime.identities.linger(this.id);
    if (reason) runtime.channel.emit("cancel.request", { turnId: this.id, reason });
    // Waits that stay in the store may yet be answered elsewhere, so the host is not told that they were cancelled.
    if (failure === SHUTTING_DOWN || failure === TURN_LOST) return;
    for (const wait of open) {
      const call = wait.kind === "tool" ? conversation.calls.get(wait.toolCallId) : undefined;
      if (call) this.toolCalls.abandon(call);
      else this.questions.tell(unanswered(wait, "cancelled"));
    }
  }
}
