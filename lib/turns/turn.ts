import { randomUUID } from "node:crypto";
import type { TokenUsage } from "@ag-ui/core";
import type { CancelReason } from "../../types/bus.js";
import type { AguiEvent } from "../../types/protocol.js";
import type { RunFacts } from "../../types/run.js";
import { type Call, Calls } from "../conversation/calls.js";
import { unanswered } from "../conversation/interrupts.js";
import { NO_MEMBERS } from "../conversation/none.js";
import { suspend } from "../conversation/snapshots.js";
import type { Ending, Failure, TurnFields, TurnRecord } from "../conversation/turn-record.js";
import { isLong, type Wait } from "../conversation/waits.js";
import { Journal } from "../durable/journal.js";
import type { Subscription, Terminal } from "../subscriptions/subscription.js";
import type { SpanRef } from "../telemetry/spans.js";
import { TurnTrace } from "../telemetry/turn-trace.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import { Waiters } from "../waiters.js";
import { Abort } from "./abort.js";
import { type Clocks, Deadlines, type Due } from "./deadlines.js";
import { finishCalls, recordEnding, terminalOf, waitsLeftForResume } from "./ending.js";
import { HANDED_OVER, SHUTTING_DOWN, TURN_DIVERGED } from "./failures.js";
import { finishWithInterrupts, onceStored, repairFor } from "./finish-run.js";
import { Lull } from "./lull.js";
import { Outflow } from "./outflow.js";
import { type Input, mergeDeltas, type Output, type RunDetails } from "./output.js";
import { beforeInterrupts, interimCalls, restingPhase, warnOfHeldUpWait } from "./parking.js";
import { Runs } from "./runs.js";
import type { Runtime } from "./runtime.js";
import { Subscribers } from "./subscribers.js";
import { idLackingOutcome, showMeanwhile } from "./tool-calls.js";
import { TurnLog } from "./turn-log.js";
import { abandonFailedTurn, idsOf } from "./waiting.js";
import { Waits } from "./waits.js";
import { Work } from "./work.js";
import type { Owner } from "./writer.js";

/** How long a run that ends with its connection waits for a relay that broke to come back. */
const RECONNECT_MS = 3000;

/**
 * A turn while it is in this process, and the only owner of its phase then. This is the port through which the adapter and
 * the bus bridge work: `write` and `text`, `waits`, and `finish` or `fail`. Which streams follow it is a separate matter.
 */
export class Turn {
  readonly id: string;
  readonly runtime: Runtime;
  readonly log: ThreadLog;
  readonly work: Work;
  readonly waits: Waits;
  readonly abort = new Abort();
  readonly subscribers = new Subscribers((wasLifeline, cutOff) => this.#lose(wasLifeline, cutOff));
  readonly outflow = new Outflow(this.subscribers);
  /** The memory that the latest request takes, beside its messages and state. */
  requestBytes = 0;
  /** How many sources are being piped, and how many steps are open. */
  pipes = 0;
  steps = 0;
  /** Absent when the host has no OpenTelemetry SDK. */
  trace?: TurnTrace;
  /** Called when its phase has changed, or it has gone from this process. */
  onChange?: () => void;

  readonly #own: TurnLog;
  readonly #runs: Runs;
  readonly #deadlines: Deadlines;
  readonly #lull: Lull;
  readonly #untilFront = new Waiters();
  readonly #untilCaughtUp = new Waiters();
  #loop: "none" | "toBeReplayed" | "called" = "none";
  /** When it is given up for having no stream, and when it last began to wait or was found unable to leave memory. */
  #abandonAt = Infinity;
  #restingSince: number;
  #heldUpSince?: number;
  #isHandingOver = false;
  #parkCheck?: NodeJS.Immediate;

  /** It takes up the thread's turn of this id, if there is one. Otherwise the thread knows nothing of it until {@link open}. */
  constructor(runtime: Runtime, log: ThreadLog, id: string, facts: RunFacts) {
    const known = log.conversation.turns.get(id);
    this.id = id;
    this.runtime = runtime;
    this.log = log;
    this.#own = new TurnLog(log, id);
    this.#runs = new Runs(runtime, this.#own);
    this.#restingSince = runtime.now();
    this.#lull = new Lull(this.outflow, runtime.now);
    this.#deadlines = new Deadlines(
      runtime.settings.limits,
      runtime.now,
      () => this.#clocks(),
      (due) => this.#fallDue(due),
    );
    this.work = new Work(runtime, log, id, facts, (event) => this.outflow.send(event));
    this.waits = new Waits(runtime, this.#own, this.work);
    this.waits.onWaiting = () => this.#scheduleParkCheck();
    this.waits.onClose = (wait) => this.#wake(wait);
    if (known && known.phase !== "queued") this.trace = TurnTrace.resume(idsOf(runtime, log, id), known.fields.trace);
    if (known) this.work.useThread(known);
    if (known && !known.isInFront) this.work.takeThreadsState();
  }

  get record(): TurnRecord {
    return this.#own.record;
  }

  get facts(): RunFacts {
    return this.work.facts;
  }

  /** For a log. */
  get ids(): object {
    return { turnId: this.id, threadId: this.log.description.threadId, runId: this.facts.runId };
  }

  /** Whether it is over, as far as this process goes. */
  get ended(): boolean {
    return this.#own.presence === "ended" || this.#own.presence === "left";
  }

  /** Whether it has gone from this process without ending, to go on elsewhere or later. */
  get hasLeft(): boolean {
    return this.#own.presence === "left";
  }

  get isOpen(): boolean {
    return this.#own.presence === "here";
  }

  /** Whether a user's message waits for it, where it would replace another turn that has no stream. */
  get isProtected(): boolean {
    const { durable = false, unattended = false } = this.record.fields;
    return durable || unattended;
  }

  /** Whether it could leave memory now, and be brought back with nothing lost. */
  get canLeave(): boolean {
    const { journal } = this.work;
    return this.record.isResting && journal?.isAtRest === true && !journal.replaying;
  }

  /** Begins the trace of a new turn, under the span of whoever started it. */
  beginTrace(caller: SpanRef | undefined): SpanRef | undefined {
    this.trace = TurnTrace.begin(idsOf(this.runtime, this.log, this.id), caller);
    return this.trace?.root;
  }

  /** Gives it a record in the thread. It is in front at once, so there must be no other that is. */
  open(text: string, fields: Partial<TurnFields>): void {
    this.#own.open({ ...fields, runId: this.facts.runId, trace: this.trace?.root }, this.work.space.calls.all);
    if (fields.durable) this.#keepJournal(false);
    this.work.take({ type: "run", facts: this.facts, tools: this.work.catalog.advertised });
    this.comeToFront(text);
  }

  /** Whether it is a durable turn that has yet to get back to where it was. */
  get isCatchingUp(): boolean {
    return this.#loop === "toBeReplayed" || this.work.journal?.replaying === true;
  }

  expectReplay(): void {
    this.#loop = "toBeReplayed";
  }

  /** Has its journal replayed to the loop that is about to be run again. */
  startReplay(): void {
    this.#loop = "none";
    this.work.space.calls = new Calls();
    this.#keepJournal(true).begin();
    if (this.record.phase === "running") this.beginStreamlessRun();
  }

  /** The agent has been called, and must hear of the turn's end. */
  noteLoop(): void {
    this.#loop = "called";
  }

  get hasLoop(): boolean {
    return this.#loop === "called";
  }

  /** `text` is its input, the first time. */
  comeToFront(text?: string): void {
    const { log, work } = this;
    abandonFailedTurn(this.runtime, log);
    log.collect();
    const { history } = log.conversation;
    const wasAway = work.isAway;
    this.set({ phase: "running", firstMessage: history.count, anchor: "", ...(wasAway && { hidden: [] }) });
    work.comeToFront(this.record, text);
    if (wasAway && this.hasLoop) this.beginStreamlessRun();
    this.#afterWriting();
    this.#untilFront.wake();
    this.#changed();
  }

  /** Resolves when the turn is in front, which it asks to be. Returns nothing if it is. */
  inFront(): Promise<void> | undefined {
    if (!this.work.isAway || this.ended) return undefined;
    if (this.work.journal?.replaying) return this.#untilCaughtUp.wait().then(() => this.inFront());
    const front = this.#untilFront.wait();
    this.#comeBack();
    return front;
  }

  set(fields: Partial<TurnFields>): void {
    this.#own.set(fields);
  }

  /** Starts a run for a request, binding its caller afresh before the host hears anything of it. */
  beginRun(details: RunDetails, subscription: Subscription, detachable: boolean): void {
    const replaced = this.#runs.current && this.#runs.close([]);
    this.work.take({ type: "run", ...details });
    if (
      this.#own.presence === "here" &&
      (this.record.phase !== "running" || this.record.fields.runId !== details.facts.runId)
    )
      this.set({ phase: "running", runId: details.facts.runId });
    const run = this.#runs.open(details.facts.runId, this.facts, this.trace);
    this.attach(subscription, !detachable);
    this.#bindIdentity();
    run.start();
    replaced?.report({ outcome: { type: "cancelled" } });
    this.#scheduleParkCheck();
    this.#changed();
  }

  /** Starts a run for work that no request is waiting for. */
  beginStreamlessRun(runId: string = randomUUID()): void {
    if (this.#runs.current) return;
    const run = this.#runs.open(runId, this.facts, this.trace);
    this.#abandonAt = this.runtime.now() + this.runtime.settings.limits.detachedMs;
    this.#bindIdentity();
    run.start();
    this.#deadlines.update();
  }

  attach(subscription: Subscription, isLifeline = false): void {
    this.subscribers.add(subscription, isLifeline);
    this.#deadlines.update();
  }

  /** Tells its clients not to wait, and goes on without them. */
  endStreams(failure: Failure): void {
    const subscriptions = this.subscribers.take();
    for (const subscription of subscriptions) subscription.end([], failure);
    if (subscriptions.length > 0) this.#lose(false, true);
  }

  text(delta: string, owner?: Owner): void {
    if (this.ended) return;
    this.work.text(delta, owner);
    if (this.work.isAway) {
      this.#lull.wentOn(this.record);
      this.#comeBackToWrite();
    }
  }

  /** Returns the call that the output opened or invoked, if it did. Throws for one that is malformed or out of order. */
  write(output: Output): Call | undefined {
    if (this.ended) return void this.#writeLate(output);
    const call = this.work.write(output);
    if (output.type === "result" && this.work.isAway && !this.work.journal?.isSilent)
      showMeanwhile(this.log.conversation, this.record, output.id);
    this.#afterWriting();
    // The call has taken effect, and a crash must not make that unknown. A journal has stored it already.
    if (output.type === "result" && !this.work.journal) void this.log.stored();
    return call;
  }

  /** Tells the turn of messages and state that come from outside. */
  hear(input: Extract<Input, { type: "heard" }>, fromClient: boolean): void {
    this.log.collect();
    this.work.take(input);
    this.log.collect(fromClient);
    if (!fromClient && input.messages && this.subscribers.count > 0) this.work.composer.revised = true;
  }

  /** Something that the loop itself was awaiting has settled. */
  noteSettled(isCall: boolean): void {
    if (this.record.waits.size === 0) return;
    this.#lull.wentOn(this.record, isCall);
    this.#scheduleParkCheck();
  }

  addUsage(entry: TokenUsage): void {
    const { journal } = this.work;
    if (this.ended || journal?.isSilent) return;
    if (journal?.isInLoop) this.#runs.usage.addReplayable(entry);
    else this.#runs.usage.add(entry);
  }

  finish(result: unknown): void {
    this.work.journal?.catchUp();
    this.#endInFront({ type: "success", result });
  }

  fail({ code, message }: Failure): void {
    if (this.hasLoop) this.#endInFront({ type: "error", code, message });
    else this.#end({ type: "error", code, message });
  }

  /** Fails with no loop left that could bring it to the front. */
  giveUp(failure: Failure): void {
    if (this.record.isInFront) return this.#end({ type: "error", ...failure });
    this.waits.dropAllBut(NO_MEMBERS);
    this.set({ phase: "returning", failure });
    this.leave();
  }

  cancel(reason: CancelReason): void {
    this.#end({ type: "cancelled", reason });
  }

  /** Goes from this process and stays open in the thread. A durable loop is told nothing, and any other is aborted. */
  leave(farewell: Failure = HANDED_OVER): void {
    if (this.ended) return;
    const { journal, composer } = this.work;
    // Handing a turn over is no fault of its own, and `resume` could not go on from half a message.
    if (this.hasLoop && !this.log.lost) this.#noteProgress();
    if (!journal && this.#runs.current && !this.work.isAway) composer.withdrawUnfinished();
    if (this.record.fields.working && !this.#isHandingOver && !this.log.lost) this.set({ working: false });
    const report = this.#closeRun();
    this.#own.close("left");
    journal?.abandon();
    if (journal) this.trace?.abandon();
    this.#release();
    void onceStored(this.log, farewell).then((terminal) => report([], terminal));
    if (journal) this.abort.release();
    else this.abort.fire(farewell, this.runtime.log);
    if (journal || !this.hasLoop) this.runtime.identities.release(this.id);
    else this.runtime.identities.linger(this.id);
  }

  /** Steps back before its loop was called, as if it had never been: its request is to be served some other way. */
  withdraw(): void {
    if (this.ended) return;
    this.#own.close("left");
    this.subscribers.take();
    this.#runs.current?.end({ outcome: { type: "cancelled" } }, []);
    this.runtime.identities.release(this.id);
    this.#release();
  }

  /** The process is closing. The turn leaves as soon as it can do so with nothing lost; with `now`, at once. */
  handOver(now: boolean): void {
    const { journal } = this.work;
    const isRunning = this.record.phase === "running" || this.#own.presence === "arriving";
    const isWorking =
      isRunning ||
      (journal !== undefined && (!journal.isQuiet || journal.atWork.length > 0)) ||
      this.record.calls.pending.some(
        ({ stage, result }) => stage === "executing" && !result && this.record.phase === "returning",
      );
    this.#isHandingOver = true;
    journal?.pause();
    if (isWorking && !now && !journal?.isAtRest) return;
    if (!isRunning || (this.isOpen && (this.record.fields.durable || this.runtime.canResume())))
      this.leave(isRunning ? HANDED_OVER : SHUTTING_DOWN);
    else this.#end({ type: "error", ...SHUTTING_DOWN });
  }

  /** Looks at its deadlines, after the clock has jumped. */
  checkTime(): void {
    this.#deadlines.check();
  }

  #keepJournal(replaying: boolean): Journal<Output | Input> {
    const listener = {
      replay: (item: Output | Input, unfinished: boolean) => this.work.replay(item, unfinished),
      caughtUp: (waitKeys: Set<string>) => this.#catchUp(waitKeys),
      began: () => void (this.record.isResting && !this.record.fields.working && this.set({ working: true })),
      progressed: () => this.#noteProgress(),
      doubtful: (operation: string) =>
        this.runtime.log.warnOnce(
          { turnId: this.id, operation },
          "steps of one name follow awaits that are not recorded; if they are in parallel chains, a replay could swap their results, so give each its own name",
        ),
      diverged: (operation: string, why: string) => {
        this.runtime.log.error(
          { turnId: this.id, operation, why },
          "a durable turn cannot be replayed: an operation does not fit its record",
        );
        this.giveUp(TURN_DIVERGED);
      },
    };
    return (this.work.journal = new Journal(this.log, this.id, listener, mergeDeltas, replaying));
  }

  /** The turn is not what has been bringing its processes down. */
  #noteProgress(): void {
    if (this.record.fields.recoveries > 0) this.set({ recoveries: 0 });
  }

  #catchUp(waitKeys: Set<string>): void {
    this.work.adoptReplay(this.record);
    const { open } = this.record;
    this.waits.dropAllBut(waitKeys);
    // A turn that was resting on these has work again, and must be found if this process goes too.
    for (const wait of open) if (!waitKeys.has(wait.requestId)) this.#wake(wait);
    if (this.work.isAway) this.work.takeThreadsState();
    if (this.record.phase === "running") this.#bindIdentity();
    this.#untilCaughtUp.wake();
    this.#afterWriting();
    this.#changed();
  }

  #afterWriting(): void {
    if (this.work.journal?.replaying) return;
    if (this.work.isAway) return this.work.hasDeferred ? this.#comeBackToWrite() : undefined;
    this.waits.settleFinishedCalls();
    this.#scheduleParkCheck();
  }

  /** A tool that ignores its signal finishes all the same, and the thread should say what came of it. */
  #writeLate(output: Output): void {
    if (output.type === "result" && idLackingOutcome(this.log.conversation.history.transcript, output.id))
      this.runtime.onLateResult(this.log.sessionId, output.id, output.result);
  }

  #bindIdentity(): void {
    this.runtime.identities.bind({ turnId: this.id, sessionId: this.log.sessionId, tags: this.facts.tags });
  }

  /** A wait has ended, so the loop is at work again, with or without a stream. */
  #wake(wait: Wait): void {
    if (isLong(wait) && !this.record.fields.unattended) this.set({ unattended: true });
    if (this.record.phase === "parked") {
      this.set({ phase: "running" });
      this.beginStreamlessRun();
    } else if (this.work.isAway && !this.work.journal?.replaying) {
      this.work.takeThreadsState();
    }
    this.#comeBack();
    this.#scheduleParkCheck();
    this.#changed();
  }

  /** A replay can bring a turn to the front only between two operations, so a durable loop must not see it happen sooner. */
  #comeBackToWrite(): void {
    if (!this.work.journal) this.#comeBack();
    else setImmediate(() => !this.ended && this.work.hasDeferred && this.#comeBack());
  }

  #comeBack(): void {
    if (this.record.phase !== "aside" || this.work.journal?.replaying) return;
    this.set({ phase: "returning", unattended: true });
    this.#changed();
  }

  /** A stream has gone before its run ended. */
  #lose(isLifeline: boolean, cutOff: boolean): void {
    const { now, settings } = this.runtime;
    const isHangUp = isLifeline && !cutOff && !this.#isHandingOver;
    this.#abandonAt = now() + Math.min(isLifeline ? RECONNECT_MS : Infinity, settings.limits.detachedMs);
    if (this.#park()) return;
    if (isHangUp || this.#own.presence === "arriving") this.cancel("disconnect");
    else this.#deadlines.update();
  }

  /** Something happened that may let the turn park. Waits opened in the same tick are to travel together. */
  #scheduleParkCheck(): void {
    if (this.ended || this.record.waits.size === 0) return;
    this.#parkCheck ??= setImmediate(() => {
      this.#parkCheck = undefined;
      if (this.#park()) return;
      this.#heldUpSince ??= this.runtime.now();
      this.#deadlines.update();
      void this.log.stored();
    });
  }

  /** Ends the run if all of the turn's work is waiting, and returns whether it did. */
  #park(): boolean {
    const { work, log, runtime } = this;
    const { record } = this;
    const { composer, journal } = work;
    if (!this.hasLoop || this.ended || record.phase !== "running" || record.waits.size === 0 || journal?.replaying)
      return false;
    if (journal && !journal.isQuiet) return (this.#scheduleParkCheck(), false);
    const atWork = journal?.atWork ?? [];
    const phase = composer.isStreamingCall
      ? undefined
      : restingPhase(record, this.pipes > 0, this.waits.hostRunsCalls || this.runtime.settings.agent !== undefined);
    if (!phase || (phase === "aside" && this.waits.hasNews)) return false;
    const steps = atWork.includes("step") ? "atWork" : !journal && this.steps > 0 ? "unknown" : "none";
    if (phase === "aside" && !this.#lull.isOver(record, steps)) return false;

    work.take({ type: "pause", interim: interimCalls(record, phase === "aside") });
    // Closed on the wire only: for the turn they stay open, and the next run reopens them.
    for (const closer of suspend(composer.writer.ordering.open, record.open)) this.subscribers.send(closer);
    this.waits.restartClientCalls();
    const { conversation } = log;
    const anchor = phase === "aside" && { anchor: conversation.history.transcript.messages.at(-1)?.id ?? "" };
    // Work that is held back for the hand-over has yet to begin.
    const working = journal && { working: atWork.length > 0 || this.#isHandingOver };
    this.set({ phase, recoveries: 0, ...anchor, ...working });
    this.#lull.reset();
    const subscriptions = this.subscribers.take();
    const repair = repairFor(log, subscriptions, composer.revised);
    const { usage, report } = this.#runs.close(subscriptions);
    this.#heldUpSince = undefined;
    this.#restingSince = runtime.now();
    composer.revised = false;
    if (phase === "aside") work.takeThreadsState();

    const lead = (interrupted: boolean) => (interrupted ? beforeInterrupts(runtime, conversation, repair) : repair);
    const finish = {
      streams: subscriptions.length > 0 ? ("run" as const) : undefined,
      singly: runtime.oneWaitPerRun,
      lead,
      usage,
    };
    void finishWithInterrupts(log, record, finish).then(({ events, terminal }) => {
      for (const subscription of subscriptions) subscription.end(events, terminal);
      report(terminal);
    });
    this.#changed();
    return true;
  }

  /** Takes the run and its streams, and returns the function that ends them. */
  #closeRun(): (events: AguiEvent[], terminal: Terminal) => void {
    // Work that its process never reported is reported by whichever ends it.
    if (this.#runs.hasUnreported) this.#runs.open(this.record.fields.runId, this.facts, this.trace);
    const subscriptions = this.subscribers.take();
    const { usage, report } = this.#runs.close(subscriptions);
    return (events, terminal) => {
      report(terminal);
      for (const subscription of subscriptions) subscription.end(events, { ...terminal, usage });
    };
  }

  #endInFront(ending: Ending): void {
    const front = this.inFront();
    if (front) void front.then(() => this.#end(ending));
    else this.#end(ending);
  }

  #end(ending: Ending): void {
    if (this.ended) return;
    const { log, work, runtime } = this;
    const { record } = this;
    const { journal, composer } = work;
    const wasOpen = this.isOpen;
    const isOnThread = wasOpen && !work.isAway && !journal?.replaying;
    const kept = runtime.canResume() ? waitsLeftForResume(record, ending) : [];
    finishCalls(log, record, ending, kept, isOnThread ? composer : undefined);
    composer.writer.endAll(ending.type !== "success");
    const tellDropped = this.waits.dropAllBut(new Set(kept.map(({ requestId }) => requestId)));
    const hasStreams = this.subscribers.count > 0;
    const repair = repairFor(log, this.subscribers.all, composer.revised);
    const report = this.#closeRun();
    if (wasOpen) recordEnding(log, record, ending, hasStreams);
    this.#own.close("ended");
    this.#release();

    const terminal = terminalOf(ending);
    if (wasOpen) void onceStored(log, terminal).then((told) => report(repair, told));
    else report(repair, terminal);

    if (ending.type === "error") this.abort.fire(ending, runtime.log);
    if (ending.type === "cancelled")
      this.abort.fire({ code: "cancelled", message: `The turn was cancelled: ${ending.reason}.` }, runtime.log);
    journal?.close(this.abort.reason);
    if (!this.hasLoop || journal?.hasLeft) runtime.identities.release(this.id);
    else runtime.identities.linger(this.id);
    if (ending.type === "cancelled" && this.hasLoop)
      runtime.channel.announce("cancel.request", { turnId: this.id, reason: ending.reason });
    // If the thread has gone elsewhere its waits may yet be answered there, so the host is not told that they were cancelled.
    if (this.hasLoop && log.lost !== "taken" && !this.#isHandingOver) tellDropped(kept);
  }

  /** Lets go of what keeps the turn in this process. */
  #release(): void {
    clearImmediate(this.#parkCheck);
    this.#untilCaughtUp.wake();
    this.#changed();
  }

  #changed(): void {
    this.#deadlines.update();
    this.onChange?.();
  }

  #clocks(): Clocks {
    if (this.ended) return {};
    const { record } = this;
    const { journal } = this.work;
    const run = this.#runs.current;
    return {
      waiting: journal?.replaying ? undefined : record,
      runningSince: run?.startedAt,
      abandonAt: run && this.subscribers.count === 0 && !this.isProtected ? this.#abandonAt : undefined,
      quietAt: run && this.#lull.endsAt,
      heldUpSince: run && this.#heldUpSince,
      restingSince: journal && record.phase !== "running" ? this.#restingSince : undefined,
    };
  }

  #fallDue(due: Due): void {
    switch (due) {
      case "overran":
        return this.cancel("timeout");
      case "abandoned":
        return this.cancel("disconnect");
      case "quiet":
        this.#lull.endsAt = undefined;
        return this.#scheduleParkCheck();
      case "heldUp":
        this.#heldUpSince = undefined;
        return warnOfHeldUpWait(this.runtime, this.record);
      case "rested":
        this.#restingSince = this.runtime.now();
        return this.canLeave ? this.leave() : this.#noteProgress();
      default:
        return due.timesOut ? this.waits.answer(unanswered(due, "expired")) : this.cancel("expired");
    }
  }
}
