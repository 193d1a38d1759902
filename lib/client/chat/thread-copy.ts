import type { Interrupt, Message } from "@ag-ui/core";
import type { ChatError, ChatOptions } from "../../../types/chat.js";
import type { ClientInput, RunResult } from "../../../types/client.js";
import type { AguiEvent } from "../../../types/protocol.js";
import type { ThreadDetails } from "../../../types/threads.js";
import { AguiClientError } from "../error.js";
import { isHandover } from "./failures.js";
import { View } from "./view.js";

export type CopyOptions = Pick<ChatOptions<unknown>, "client" | "initialState" | "onEvent"> & {
  threadId: string;
  detachable: boolean;
};

/** How the last run ended. */
export interface Ending {
  interrupts: readonly Interrupt[];
  /** Whether a call that has no result may still be given one. */
  takesResults?: boolean;
  error?: ChatError;
  stopped?: boolean;
}

/** What the page knows of the server's thread, and the requests that add to it. They must not overlap. */
export class ThreadCopy {
  readonly #options: CopyOptions;
  #subagents: ReadonlyMap<string, string> = new Map();
  #view: View;
  #details: ThreadDetails | undefined;
  #ending: Ending = { interrupts: [] };
  #running = false;
  #exists = false;
  #hasThreadRoutes = true;
  /** Whether a stream was read to its end after `#details` were, so that it told everything up to their `sequence`. */
  #current = false;

  constructor(options: CopyOptions) {
    this.#options = options;
    this.#view = new View(options.initialState ?? {});
  }

  get view(): View {
    return this.#view;
  }

  get subagents(): ReadonlyMap<string, string> {
    return this.#subagents;
  }

  get details(): ThreadDetails | undefined {
    return this.#details;
  }

  get ending(): Ending {
    return this.#ending;
  }

  /** A turn whose stream was lost counts as running until the server says otherwise. */
  get running(): boolean {
    return this.#running;
  }

  /** Whether there is certainly more to read. */
  get behind(): boolean {
    return this.#options.detachable && this.#exists && !this.#current;
  }

  /** A server without the thread routes cannot say whether the copy is current, so it is read again. */
  markStale(): void {
    this.#current &&= this.#hasThreadRoutes;
  }

  /** Reads the thread's head. Resolves to `false` if the thread has gone: it was deleted, or the user is another. */
  async check(signal?: AbortSignal): Promise<boolean> {
    if (!this.#exists || !this.#hasThreadRoutes) return true;
    try {
      const details = await this.#options.client.getThread(this.#options.threadId, { limit: 1, signal });
      if (details?.sequence !== this.#details?.sequence) [this.#details, this.#current] = [details, false];
      return details !== undefined;
    } catch (error) {
      if (this.#details || !(error instanceof AguiClientError && error.status === 404)) throw error;
      this.#hasThreadRoutes = false;
      return true;
    }
  }

  /** Finds out whether a thread that was unknown has been begun. Unlike `check`, it logs no 404 in a browser. */
  async find(signal?: AbortSignal): Promise<void> {
    if (this.#exists) return;
    const found = new AbortController();
    const onEvent = () => found.abort();
    const either = signal ? AbortSignal.any([signal, found.signal]) : found.signal;
    await this.#options.client.connect(this.#options.threadId, { signal: either, onEvent }).catch((error: unknown) => {
      if (!found.signal.aborted) throw error;
    });
    this.#exists = found.signal.aborted;
  }

  /** Reloads the thread unless the copy is current, and follows its turn if that is running. */
  async connect(signal?: AbortSignal): Promise<void> {
    if (!this.behind) return;
    const { client, threadId } = this.#options;
    const view = new View({});
    const onEvent = (event: AguiEvent) => {
      // The old messages stay on the page until the new ones are there.
      if (event.type !== "RUN_STARTED" && event.type !== "STATE_SNAPSHOT") this.#view = view;
      this.#apply(view, event, "connect");
    };
    const result = await client.connect(threadId, { signal, onEvent });
    // Only the run that refused an answer says why, so an interrupt that is still open is kept as it was.
    const held = new Map(this.#ending.interrupts.map((interrupt) => [interrupt.id, interrupt]));
    const interrupts = result?.interrupts.map((interrupt) => held.get(interrupt.id) ?? interrupt) ?? [];
    if (result) this.#end({ ...result, interrupts }, this.#saidToRun);
    else this.#running = false;
    this.#current = !this.#running;
  }

  /** Runs the agent on the copy, with `input`'s messages and state. They join the copy when the server first answers. */
  async run(input: ClientInput, onStart: () => void, signal?: AbortSignal): Promise<void> {
    const { client, threadId, detachable } = this.#options;
    const view = this.#view;
    const added: Message[] = input.messages ?? [];
    let started = false;
    const onEvent = (event: AguiEvent) => {
      if (!started) {
        started = this.#exists = true;
        for (const message of added) view.add(message);
        view.state = input.state;
        onStart();
      }
      this.#apply(view, event, "run");
    };
    this.#current = false;
    this.#ending = { interrupts: this.#ending.interrupts };
    try {
      const whole = { ...input, threadId, messages: [...view.messages, ...added] };
      this.#end(await client.run(whole, { detachable, signal, onEvent }), detachable);
    } catch (error) {
      if (started) this.#ending = { interrupts: [], stopped: signal?.aborted };
      this.#running &&= detachable;
      throw error;
    }
  }

  async saveState(state: unknown): Promise<void> {
    await this.#options.client.updateThread(this.#options.threadId, { state });
    this.#view.state = state;
  }

  get #saidToRun(): boolean {
    const status = this.#details?.lastTurn?.status;
    return status === "running" || status === "queued";
  }

  #apply(view: View, event: AguiEvent, request: "run" | "connect"): void {
    view.apply(event);
    if (event.type === "SUBAGENT_STARTED") {
      this.#subagents = new Map(this.#subagents).set(event.subagentRunId, event.name);
    }
    // A reload that only restates the thread is not a running turn, not even for a moment.
    const restates = event.type.startsWith("RUN_") || event.type.endsWith("_SNAPSHOT");
    this.#running ||= request === "run" || !restates || this.#saidToRun;
    this.#options.onEvent?.(event, request);
  }

  #end(result: RunResult, mayGoOn: boolean): void {
    const { interrupts, error, outcome } = result;
    const stopped = outcome === "cancelled";
    this.#running = mayGoOn && isHandover(result);
    this.#ending = this.#running ? { interrupts } : { interrupts, error, stopped, takesResults: !error && !stopped };
  }
}
