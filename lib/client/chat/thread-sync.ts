import type { ChatError, ChatOptions } from "../../../types/chat.js";
import type { ClientInput } from "../../../types/client.js";
import { isOutage, toChatError } from "./failures.js";
import { type CopyOptions, ThreadCopy } from "./thread-copy.js";

const FIRST_RETRY_MS = 100;

type Edit = (state: unknown) => unknown;

/** Keeps a page's copy of a thread and its edits of the state in step with the server, and knows why when it cannot. */
export class ThreadSync {
  readonly #options: CopyOptions;
  /** The turns that this page found or took part in, and not those of another tab. */
  readonly #turnIds = new Set<string | undefined>();
  #claimsTurns = true;
  #copy: ThreadCopy;
  #loaded: boolean;
  #edits: Edit[] = [];
  #retries = 0;
  /** Why the last attempt to catch up failed. */
  #syncError: ChatError | undefined;
  /** Why the last action failed. The server may not know, so it stands until the thread moves on from `sequence`. */
  #actionError: { error: ChatError; sequence?: number } | undefined;

  constructor(options: CopyOptions) {
    const onEvent: ChatOptions["onEvent"] = (event, request) => {
      this.#syncError = undefined;
      options.onEvent?.(event, request);
    };
    this.#options = { ...options, onEvent };
    this.#loaded = !options.detachable;
    this.#copy = new ThreadCopy(this.#options);
  }

  /** It is replaced by an empty one when the user can no longer read the thread. */
  get copy(): ThreadCopy {
    return this.#copy;
  }

  get loaded(): boolean {
    return this.#loaded;
  }

  get offline(): boolean {
    return this.#syncError !== undefined && isOutage(this.#syncError);
  }

  /** What last failed on this page. An outage is no error, since the page keeps trying. */
  get error(): ChatError | undefined {
    return (this.offline ? undefined : this.#syncError) ?? this.#actionError?.error;
  }

  /** Whether the last turn's calls are this page's to run. */
  get ownsTurn(): boolean {
    return this.#turnIds.has(this.#copy.details?.lastTurn?.id);
  }

  get state(): unknown {
    return this.#edits.reduce((state, edit) => edit(state), this.#copy.view.state);
  }

  edit(edit: Edit): void {
    // Tried here, so that a faulty edit throws at its caller and never reaches a snapshot.
    edit(this.state);
    this.#edits.push(edit);
  }

  setError(error: ChatError | undefined): void {
    this.#actionError = error && { error };
  }

  /** Takes note of what an action threw. If it lost only the stream of a running turn, the next poll rejoins that. */
  actionFailed(thrown: unknown, wasStopped: boolean): void {
    const error = this.#explain(thrown);
    if (this.#copy.running && isOutage(error)) this.#syncError = error;
    else if (!wasStopped) this.setError(error);
  }

  /** How long to wait before the next poll. It is sooner at first when the last one lost the server. */
  nextPollMs(pollMs: number): number {
    const isRetry = this.#syncError ? this.offline : this.#copy.running;
    this.#retries = isRetry ? this.#retries + 1 : 0;
    return isRetry ? Math.min(pollMs, FIRST_RETRY_MS * 2 ** (this.#retries - 1)) : pollMs;
  }

  /** Catches up and saves the edits. Resolves to whether that worked. */
  async sync(signal?: AbortSignal): Promise<boolean> {
    try {
      await this.catchUp(signal);
      await this.#saveEdits();
      this.#syncError = undefined;
      return true;
    } catch (error) {
      if (!signal?.aborted) this.#syncError = this.#explain(error);
      return false;
    }
  }

  async catchUp(signal?: AbortSignal): Promise<void> {
    await this.#copy.find(signal);
    if (!(await this.#copy.check(signal))) this.#forget();
    const { details, behind } = this.#copy;
    if (this.#claimsTurns && behind) {
      for (const turn of [details?.lastTurn, ...(details?.otherTurns ?? [])]) this.#turnIds.add(turn?.id);
    }
    this.#claimsTurns = false;
    if (this.#actionError && (this.#actionError.sequence ??= details?.sequence) !== details?.sequence)
      this.setError(undefined);
    await this.#copy.connect(signal);
    this.#loaded = true;
  }

  /** Runs the agent, with the edits that have not been saved. `onStart` is called when the server has taken the run. */
  async run(input: ClientInput, onStart: () => void, signal?: AbortSignal): Promise<void> {
    const { length } = this.#edits;
    const started = () => {
      this.#claimsTurns = true;
      this.setError(undefined);
      this.#edits.splice(0, length);
      onStart();
    };
    await this.#copy.run({ ...input, state: this.state }, started, signal);
    const { error } = this.#copy.ending;
    if (error) this.setError(error);
  }

  /** Edits that cannot be saved yet are kept, and go with the next run if that comes first. */
  async #saveEdits(): Promise<void> {
    const { length } = this.#edits;
    if (length === 0 || !this.#copy.details || this.#copy.running) return;
    try {
      await this.#copy.saveState(this.state);
    } catch (thrown) {
      const error = toChatError(thrown);
      if (isOutage(error)) throw thrown;
      // A turn that began meanwhile is a reason to try later. Any other reason will still hold then.
      await this.#copy.check();
      if (this.#copy.behind) return;
      this.setError(error);
    }
    this.#edits.splice(0, length);
  }

  /** Nothing of a thread that the user can no longer read may stay on the page, or be sent to another. */
  #forget(): void {
    this.#copy = new ThreadCopy(this.#options);
    this.#edits = [];
  }

  #explain(thrown: unknown): ChatError {
    const error = toChatError(thrown);
    if (this.#options.detachable && (error.status === 401 || error.status === 403)) this.#forget();
    this.#loaded ||= !isOutage(error);
    return error;
  }
}
