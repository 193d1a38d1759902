import type { Message } from "@ag-ui/core";
import type { AguiEvent } from "../../types/protocol.js";
import type { ModelMessage, RunFacts } from "../../types/run.js";
import { type Call, Calls, isAtWork, isLeftBySubagent } from "../conversation/calls.js";
import { mergeEdits } from "../conversation/merge.js";
import { inputOf, toModelView } from "../conversation/model-view.js";
import { NO_MEMBERS } from "../conversation/none.js";
import { memberOf, scenePatch, stateChange } from "../conversation/patches.js";
import { OUTCOME_UNKNOWN, toContent } from "../conversation/results.js";
import { SharedState } from "../conversation/state.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import type { Journal } from "../durable/journal.js";
import { freeze, toJson } from "../protocol/json.js";
import { applyPatch } from "../protocol/patch.js";
import { isStateEvent } from "../protocol/pieces.js";
import { Transcript } from "../protocol/transcript.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import { Catalog } from "./catalog.js";
import { Composer } from "./composer.js";
import { type Input, isInput, type Output, type StateNews } from "./output.js";
import type { Runtime } from "./runtime.js";
import type { Owner, Workspace } from "./writer.js";

/** Activities are the one kind of earlier message that a turn edits in place. */
const forCopy = (message: Message) => (message.role === "activity" ? toJson(message) : message);

function stateEventIn(output: Output) {
  const event = output.type === "event" ? (output.event as AguiEvent | undefined) : undefined;
  return event && isStateEvent(event) ? event : undefined;
}

/**
 * What a turn's loop reads and writes. In front, that is the thread itself. Before the turn is let in and while it is being
 * replayed it is a copy, and while the turn is away what it writes is put off until it is back.
 */
export class Work {
  facts: RunFacts;
  /** Set for a durable turn. Everything that goes through `write` and `take` is recorded there. */
  journal?: Journal<Output | Input>;
  readonly catalog: Catalog;
  readonly composer: Composer;
  readonly space: Workspace;
  readonly #runtime: Runtime;
  readonly #log: ThreadLog;
  #input?: string;
  #onThread = false;
  #deferred?: Output[];
  /** The thread's state as the turn was last told of it. While it is away it has a copy of that, with its edits. */
  #knownState: unknown;
  #awayState?: SharedState;
  #hidden: ReadonlySet<Message> = NO_MEMBERS;
  #view?: { transcript: Transcript; revision: number; messages: ModelMessage[] };
  #factListeners?: Set<(facts: RunFacts) => void>;
  /** In a replay: how many messages the thread had when the turn last came to the front, and the calls that were cut off. */
  #replay?: { count: number; cutOff: Call[] };

  constructor(runtime: Runtime, log: ThreadLog, turnId: string, facts: RunFacts, send: (event: AguiEvent) => void) {
    const { history, state } = log.conversation;
    this.#runtime = runtime;
    this.#log = log;
    this.facts = facts;
    this.catalog = new Catalog(runtime.channel, turnId);
    this.space = { transcript: history.transcript, state, calls: new Calls() };
    const isFrontend = (name: string) => this.catalog.frontend.some((tool) => tool.name === name);
    this.composer = new Composer(this.space, send, isFrontend, runtime);
    this.composer.writer.runId = facts.runId;
  }

  /** The text of the message that began the turn. */
  get input(): string {
    return this.#input ?? "";
  }

  get isAway(): boolean {
    return this.#deferred !== undefined;
  }

  /** Whether it has written something since it stepped aside. */
  get hasDeferred(): boolean {
    return Boolean(this.#deferred?.length);
  }

  /** The messages, without those that the input left out. */
  get history(): readonly Message[] {
    const { messages } = this.space.transcript;
    return this.#hidden.size > 0 ? messages.filter((message) => !this.#hidden.has(message)) : messages;
  }

  /** The history as a model should see it. It is built afresh when it has changed. */
  get messages(): readonly ModelMessage[] {
    const { transcript, calls } = this.space;
    const revision = transcript.revision + calls.revision;
    if (this.#view?.transcript !== transcript || this.#view.revision !== revision) {
      this.#view = { transcript, revision, messages: toModelView(this.history, (id) => calls.get(id)?.error) };
    }
    return this.#view.messages;
  }

  onFacts(listener: (facts: RunFacts) => void): void {
    (this.#factListeners ??= new Set()).add(listener);
  }

  /** Works on a copy of these messages and this state. */
  useCopy(messages: readonly Message[], state: unknown, hidden: ReadonlySet<Message> = NO_MEMBERS): void {
    this.#onThread = false;
    this.#hidden = hidden;
    this.space.transcript = new Transcript(messages.map(forCopy));
    this.space.state = new SharedState(freeze(state));
  }

  /** Works on the thread itself. */
  useThread({ calls, fields }: TurnRecord): void {
    const { history, state } = this.#log.conversation;
    this.#onThread = true;
    this.#hidden = history.within(fields.hidden, history.transcript.messages);
    Object.assign(this.space, { transcript: history.transcript, state, calls });
  }

  /** The fast path of {@link write}, for a token. */
  text(delta: string, owner: Owner): void {
    if (this.journal || this.#deferred) this.write({ type: "text", delta, owner });
    else this.composer.writer.text(delta, owner);
  }

  /** Returns the call that the output opened or invoked, if it did. Throws for one that is malformed or out of order. */
  write(output: Output): Call | undefined {
    if (this.journal?.isSilent) return undefined;
    const call = this.#write(output);
    this.journal?.wrote(output);
    return call;
  }

  take(input: Input): void {
    this.journal?.happened(input);
    this.#take(input);
  }

  /** The turn is not in front, and its loop is to see the thread's state as it is now. */
  takeThreadsState(): void {
    this.take({ type: "away", ...this.#stateNews() });
  }

  /** The turn has the thread. */
  comeToFront(record: TurnRecord, input?: string): void {
    const { branch, count } = this.#log.conversation.history;
    this.useThread(record);
    const text = input === undefined || input === inputOf(this.history) ? undefined : input;
    this.take({
      type: "front",
      branch,
      count,
      hidden: record.fields.hidden,
      text,
      ...(this.journal && this.#stateNews()),
    });
  }

  replay(item: Output | Input, unfinished: boolean): void {
    this.#replay ??= { count: 0, cutOff: [] };
    try {
      const call = isInput(item) ? this.#take(item) : this.#write(item);
      if (call && unfinished) this.#replay.cutOff.push(call);
    } catch (err) {
      // With other code around it, an event may no longer fit. The rest still does.
      this.#runtime.log.warn({ err }, "something that a turn had written could not be replayed");
    }
  }

  /** Puts what a replay has rebuilt in place of what the lost loop left in the thread. */
  adoptReplay(record: TurnRecord): void {
    const log = this.#log;
    const { history, state } = log.conversation;
    const { count = 0, cutOff = [] } = this.#replay ?? {};
    this.#replay = undefined;
    log.append({ type: "calls", turnId: record.id, calls: this.space.calls.all, replace: true });
    this.space.calls = record.calls;
    if (!this.isAway) {
      history.rewrite(this.space.transcript.messages, count);
      if (JSON.stringify(state.value) !== JSON.stringify(this.space.state.value)) state.replace(this.space.state.value);
      this.useThread(record);
      // The request that is waiting for the replay has to know what was withdrawn.
      log.collect();
    }
    this.composer.revised = false;
    for (const call of cutOff.filter((call) => isAtWork(call) || isLeftBySubagent(call)).reverse()) {
      const output = { type: "result", id: call.id, result: toContent({ error: OUTCOME_UNKNOWN }) } as const;
      this.journal?.happened(output);
      this.#write(output);
    }
  }

  /** Moves what the agent wrote at its gate, on a copy that had `length` messages, to the thread. */
  adoptCopy(length: number): void {
    const { history, state } = this.#log.conversation;
    for (const message of this.space.transcript.messages.slice(length)) history.transcript.add(message);
    if (this.space.state.revision > 0) state.replace(this.space.state.value);
  }

  #stateNews(): StateNews {
    const { value } = this.#log.conversation.state;
    const known = this.#knownState;
    return known === undefined ? { state: value } : { edits: scenePatch({ state: known }, "state", value) };
  }

  /** Returns the state that the turn knew before. */
  #learn({ state, edits }: StateNews): unknown {
    const before = this.#knownState;
    this.#knownState = freeze(edits ? memberOf(applyPatch({ state: before }, edits), "state") : state);
    return before;
  }

  #write(output: Output): Call | undefined {
    if (!this.#deferred) return this.composer.apply(output);
    const { calls, state } = this.space;
    // The loop can read its own edits back, and a result is stored at once, since its call has run.
    const copy = toJson(output);
    const edit = stateEventIn(copy);
    if (edit?.type === "STATE_DELTA") state.patch(edit.delta);
    else if (edit) state.replace(edit.snapshot);
    const [call] = output.type === "result" ? calls.named(output.id) : [];
    if (call && output.type === "result") calls.update(call, { result: output.result });
    this.#deferred.push(copy);
    return undefined;
  }

  #take(input: Input): undefined {
    switch (input.type) {
      case "run":
        this.facts = input.facts;
        freeze(input.facts.principal);
        this.composer.writer.runId = input.facts.runId;
        this.catalog.advertised = input.tools;
        return void this.#factListeners?.forEach((listener) => listener(input.facts));
      case "front":
        return void this.#takeFront(input);
      case "away":
        return void this.#takeAway(input);
      case "pause":
        return void this.composer.pause(input.interim);
      case "heard":
        return void this.#hear(input);
    }
  }

  #takeAway(news: StateNews): void {
    const own = this.space.state.value;
    const before = this.#learn(news);
    const state = this.hasDeferred ? mergeEdits(before, own, this.#knownState) : this.#knownState;
    this.#deferred ??= [];
    // Others go on with the thread meanwhile, so the loop keeps the history as it left it.
    if (this.#onThread) this.useCopy(this.space.transcript.messages, undefined, this.#hidden);
    this.space.state = this.#awayState = new SharedState(freeze(state));
  }

  #takeFront({ branch, count, hidden, text, ...news }: Extract<Input, { type: "front" }>): void {
    const deferred = this.#deferred ?? [];
    const before = this.#learn(news);
    this.#deferred = undefined;
    if (this.#replay) {
      const { history } = this.#log.conversation;
      const messages = history.messagesOf(branch, count) ?? [];
      this.useCopy(messages, this.#knownState, history.within(hidden, messages));
      this.#replay.count = count;
    }
    this.#input ??= text ?? inputOf(this.history);
    const outputs = deferred.filter((output) => !stateEventIn(output));
    if (outputs.length < deferred.length) {
      // Other turns have had the thread meanwhile, so its edits may no longer fit as they were made.
      const { document } = this.space.state;
      const merged = mergeEdits(before ?? {}, this.#awayState?.document, document);
      outputs.unshift({ type: "event", event: stateChange(document, merged) });
    }
    for (const output of outputs) {
      try {
        this.composer.apply(output);
      } catch (err) {
        this.#runtime.log.error({ err }, "an event from the agent was dropped");
      }
    }
  }

  #hear({ messages = [], state, unanswered = [] }: Extract<Input, { type: "heard" }>): void {
    const { transcript, calls } = this.space;
    for (const message of messages) transcript.add(message);
    if (state !== undefined) this.space.state.replace(state);
    for (const id of unanswered) {
      const call = calls.get(id);
      if (call && !transcript.resultOf(id)) calls.update(call, { error: "The client did not return a result." });
    }
    this.composer.toolCalls.collect();
  }
}
