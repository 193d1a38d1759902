import type { Message, ResumeEntry, UserMessage } from "@ag-ui/core";
import type { Chat, ChatOptions, ChatSnapshot } from "../../../types/chat.js";
import { cancel } from "../resume.js";
import { uuid } from "../uuid.js";
import { callsIn } from "./calls.js";
import { toChatError } from "./failures.js";
import { PageTools } from "./page-tools.js";
import { Silence } from "./silence.js";
import { Subscribers } from "./subscribers.js";
import { ThreadSync } from "./thread-sync.js";
import { typedAnswer } from "./typed-answer.js";

const MOVED_ON = { code: "moved_on", message: "The conversation changed elsewhere, so that was not sent." };

/** Something that the page is sending. There is one at a time. */
interface Action {
  halt: AbortController;
  /** Shown at once, and part of the thread when the server has taken it. */
  message?: Message;
  taken?: boolean;
}

/** What a page does to a thread. Every request but a stop takes its turn in one queue. */
export class PageChat implements Chat<unknown> {
  readonly threadId: string;
  readonly #options: ChatOptions<unknown>;
  readonly #detachable: boolean;
  readonly #tools: PageTools;
  readonly #silence: Silence;
  readonly #subscribers = new Subscribers(
    () => this.#snapshot(),
    (signal) => this.#poll(signal),
  );
  readonly #answers = new Map<string, ResumeEntry>();
  readonly #sync: ThreadSync;
  #queue = Promise.resolve();
  #action: Action | undefined;

  constructor(options: ChatOptions<unknown>) {
    this.threadId = options.threadId ?? uuid();
    this.#options = options;
    this.#detachable = options.detachable ?? true;
    this.#tools = new PageTools(options.tools ?? []);
    this.#silence = new Silence(options.slowMs ?? 15_000, () => this.#subscribers.notify());
    const onEvent: ChatOptions["onEvent"] = (event, request) => {
      this.#silence.restart();
      this.#subscribers.notify();
      options.onEvent?.(event, request);
    };
    this.#sync = new ThreadSync({ ...options, threadId: this.threadId, detachable: this.#detachable, onEvent });
  }

  readonly getSnapshot = () => this.#subscribers.snapshot;
  readonly subscribe = (listener: () => void) => this.#subscribers.add(listener);

  readonly refresh = (): Promise<void> =>
    this.#enqueue(() => {
      this.#copy.markStale();
      return this.#keepUp();
    });

  readonly send = (content: UserMessage["content"]): Promise<boolean> => {
    const question = this.#copy.ending.interrupts.find(({ id }) => !this.#answers.has(id));
    const answer = question && typeof content === "string" && typedAnswer(question, content);
    return answer ? this.answer(answer) : this.#submit(this.#dismissals(), { id: uuid(), role: "user", content });
  };

  readonly answer = async (entry: ResumeEntry): Promise<boolean> => {
    const { interrupts } = this.#copy.ending;
    if (this.#action || !interrupts.some(({ id }) => id === entry.interruptId)) return false;
    this.#answers.set(entry.interruptId, entry);
    this.#subscribers.notify();
    const resume = interrupts.flatMap(({ id }) => this.#answers.get(id) ?? []);
    return resume.length < interrupts.length || this.#submit(resume);
  };

  readonly stop = async (): Promise<void> => {
    this.#action?.halt.abort();
    if (this.#detachable) await this.#requestStop().then(this.refresh);
    else if (this.#copy.ending.interrupts.length > 0) await this.#submit(this.#dismissals());
  };

  readonly setState = (edit: (state: unknown) => unknown): Promise<void> => {
    this.#sync.edit(edit);
    this.#subscribers.notify();
    return this.refresh();
  };

  #snapshot(): ChatSnapshot<unknown> {
    const { view, ending, subagents, details } = this.#copy;
    const { messages } = view;
    if (this.#action?.message && !this.#action.taken) messages.push(this.#action.message);
    const running = this.#action !== undefined || this.#copy.running;
    const { loaded, offline, state } = this.#sync;
    const error = this.#sync.error ?? (running ? undefined : ending.error);
    return {
      status: running ? "running" : ending.interrupts.length > 0 ? "waiting" : loaded ? "idle" : "loading",
      messages,
      calls: callsIn(messages, running ? "running" : ending.takesResults ? "waiting" : "unfinished"),
      subagents,
      interrupts: ending.interrupts.map((interrupt) => {
        const problem: unknown = interrupt.metadata?.error;
        const answer = this.#answers.get(interrupt.id);
        return { ...interrupt, ...(answer && { answer }), ...(typeof problem === "string" && { problem }) };
      }),
      state,
      error,
      stopped: ending.stopped === true && !running && !error,
      offline,
      slow: running && !offline && this.#silence.isLong,
      thread: details,
    };
  }

  get #copy() {
    return this.#sync.copy;
  }

  #dismissals(): ResumeEntry[] {
    return this.#copy.ending.interrupts.map(({ id }) => cancel(id));
  }

  #enqueue(work: () => Promise<void>): Promise<void> {
    return (this.#queue = this.#queue.then(async () => {
      this.#silence.restart();
      await work();
      this.#silence.stop();
      this.#subscribers.notify();
    }));
  }

  async #poll(signal: AbortSignal): Promise<number> {
    await this.#enqueue(() => this.#keepUp(signal));
    return this.#sync.nextPollMs(this.#options.pollMs ?? 2000);
  }

  /** Catches up, and does what the thread is waiting for this page to do. */
  async #keepUp(signal?: AbortSignal): Promise<void> {
    if (!this.#detachable || this.#action || !(await this.#sync.sync(signal))) return;
    if (!this.#sync.ownsTurn || this.#action || this.#pendingCalls().length === 0) return;
    await this.#perform((this.#action = { halt: new AbortController() }), (action) => this.#serveCalls(action));
  }

  async #submit(resume: ResumeEntry[], message?: Message): Promise<boolean> {
    if (this.#action) return false;
    const action: Action = (this.#action = { halt: new AbortController(), message });
    const seen = this.#copy;
    this.#sync.setError(undefined);
    this.#subscribers.notify();
    await this.#enqueue(async () => {
      await this.#perform(action, async () => {
        // A run from a stale copy would fork the thread, or answer what has been answered.
        if (this.#detachable) await this.#sync.catchUp(action.halt.signal);
        const open = new Set(this.#copy.ending.interrupts.map(({ id }) => id));
        const fits = open.size === resume.length && resume.every(({ interruptId }) => open.has(interruptId));
        if (this.#copy !== seen || !fits) return this.#sync.setError(MOVED_ON);
        if (!message) await this.#runCalls(action);
        await this.#run(action, resume);
        await this.#serveCalls(action);
      });
      this.#answers.clear();
      this.#subscribers.notify();
      await this.#keepUp();
    });
    return action.taken === true;
  }

  async #perform(action: Action, work: (action: Action) => Promise<void>): Promise<void> {
    this.#subscribers.notify();
    try {
      await work(action);
    } catch (thrown) {
      this.#sync.actionFailed(thrown, action.halt.signal.aborted);
    }
    this.#action = undefined;
  }

  #pendingCalls() {
    return this.#tools.pendingIn(this.#copy.view.messages, this.#copy.ending);
  }

  async #runCalls({ halt }: Action): Promise<void> {
    for (const result of await this.#tools.answer(this.#pendingCalls(), halt.signal)) this.#copy.view.add(result);
  }

  /** Answers the page's calls until there are no new ones. Beside interrupts, the results wait for the answers. */
  async #serveCalls(action: Action): Promise<void> {
    for (let calls = this.#pendingCalls(); calls.length > 0;) {
      await this.#runCalls(action);
      if (this.#copy.ending.interrupts.length > 0) return;
      await this.#run(action, []);
      calls = this.#pendingCalls().filter((call) => !this.#tools.hasRun(call));
    }
  }

  async #run(action: Action, resume: ResumeEntry[]): Promise<void> {
    const { signal } = action.halt;
    signal.throwIfAborted();
    const input = {
      ...this.#options.input?.(),
      messages: action.message && !action.taken ? [action.message] : [],
      tools: this.#tools.definitions,
      ...(resume.length > 0 && { resume }),
    };
    const onStart = () => {
      action.taken = true;
      // The stop may have overtaken the run, and found nothing to end.
      if (signal.aborted && this.#detachable) void this.#requestStop();
    };
    await this.#sync.run(input, onStart, this.#detachable ? undefined : signal);
  }

  async #requestStop(): Promise<void> {
    this.#sync.setError(undefined);
    try {
      await this.#options.client.stop(this.threadId);
    } catch (thrown) {
      this.#sync.setError(toChatError(thrown));
    }
    this.#subscribers.notify();
  }
}
