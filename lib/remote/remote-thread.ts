import type { Turn } from "../../types/agent.js";
import type { ClientInput, RunResult } from "../../types/client.js";
import type { Principal } from "../../types/principal.js";
import type { AguiEvent } from "../../types/protocol.js";
import type { RemoteAgentOptions, RemoteAgentResult, RemoteCaller } from "../../types/remote.js";
import { isFromGraph } from "../client/dialects/langgraph.js";
import type { Endpoint } from "../client/endpoint.js";
import { AguiClientError } from "../client/error.js";
import { completeInput } from "../client/input.js";
import { ResponseLimit } from "../client/limits.js";
import { cancel, resumeInput } from "../client/resume.js";
import { RunReader } from "../client/run-reader.js";
import { abortable } from "../client/timed-request.js";
import { identityOf } from "../identity.js";
import { DELEGATION_DEPTH_HEADER } from "../protocol/delegation.js";
import { traceRemoteRun, withoutFetchSpan } from "../telemetry/remote.js";
import type { AnswerCache } from "./answer-cache.js";
import type { Credential } from "./credential.js";
import { Deadline } from "./deadline.js";
import { CANCELLED, failureOf, type RemoteRun } from "./outcome.js";

const DECLINE_MS = 2000;

type OnEvent = (event: AguiEvent) => void;

interface CallContext {
  turn?: Turn;
  signal?: AbortSignal;
  owner: Principal | undefined;
}

/** One configured remote agent. */
export interface Remote {
  options: RemoteAgentOptions;
  toolName: string;
  endpoint: Endpoint;
  credential: Credential;
  cache: AnswerCache | undefined;
}

/** Whether a run's interrupts can be cancelled with no risk that the remote takes that for a yes. */
export const canCancel = ({ interrupts }: RunResult): boolean => !interrupts.some(isFromGraph);

/** One call's requests to a remote agent. They are made as one person, and share a time limit and a size limit. */
export class RemoteThread {
  readonly depth: number;
  readonly deadline: Deadline;
  readonly sizeLimit: ResponseLimit;
  readonly #remote: Remote;
  readonly #turn: Turn | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #warn: (warning: string) => void;
  #owner: Principal | undefined;
  #streaming = false;

  constructor(remote: Remote, { turn, signal, owner }: CallContext, wantedMs: number | undefined) {
    const { timeoutMs = 120_000, maxTimeoutMs = Math.max(timeoutMs, 600_000) } = remote.options;
    this.depth = (turn?.depth ?? 0) + 1;
    this.deadline = new Deadline(wantedMs ? Math.min(wantedMs, maxTimeoutMs) : timeoutMs, signal);
    this.sizeLimit = new ResponseLimit(remote.options.maxResponseBytes);
    this.#remote = remote;
    this.#turn = turn;
    this.#signal = signal;
    this.#warn = remote.endpoint.warner();
    this.#owner = owner;
  }

  /** Whose thread it is at the remote. */
  get owner(): Principal | undefined {
    return this.#owner;
  }

  token(): Promise<string | undefined> {
    return this.deadline.within((signal) => this.#token(signal));
  }

  /** Follows one run to its end. `fetched` is a token that the caller already has. */
  run(input: ClientInput, onEvent: OnEvent, fetched?: string): Promise<RemoteRun> {
    const { credential } = this.#remote;
    this.#streaming = false;
    return this.deadline.within(async (signal) => {
      const token = fetched ?? (await this.#token(signal));
      try {
        return await this.#follow(input, token, signal, onEvent);
      } catch (error) {
        // A kept token may have been revoked. The run never began, so sending it again repeats nothing.
        if (!credential.forget || !(error instanceof AguiClientError) || error.status !== 401) throw error;
        credential.forget(this.#caller(signal), token);
        return this.#follow(input, await this.#token(signal), signal, onEvent);
      }
    });
  }

  /** Declines the remote's questions so that it is not left parked, and hangs up so that it does not work on. */
  async decline(run: RunResult): Promise<void> {
    if (!canCancel(run)) return;
    try {
      const signal = AbortSignal.timeout(DECLINE_MS);
      const input = resumeInput(run, ...run.interrupts.map(({ id }) => cancel(id)));
      const { reads } = this.#post(input, await this.#token(signal), signal);
      await reads.next();
      await reads.return();
    } catch (error) {
      const reason = error instanceof AguiClientError ? error.code : "timeout";
      this.#remote.endpoint.log.debug({ reason }, "could not withdraw from a remote agent's question");
    }
  }

  /** What the model is told of an error that ended the call. */
  explain(error: unknown): RemoteAgentResult {
    if (this.#signal?.aborted) return CANCELLED;
    const problem = this.deadline.passed ? `deadline exceeded after ${this.deadline.limitMs} ms` : error;
    return failureOf(problem, this.#streaming ? "stream" : "transport", this.#remote.endpoint.log);
  }

  /** A later run of the same user brings a fresher token. Anyone else's would find another thread at the remote. */
  #caller(signal: AbortSignal): RemoteCaller {
    const turn = this.#turn;
    if (identityOf(turn?.principal) === identityOf(this.#owner)) this.#owner = turn?.principal;
    return { principal: this.#owner, turn, signal };
  }

  #token(signal: AbortSignal): Promise<string | undefined> {
    return abortable(this.#remote.credential.tokenFor(this.#caller(signal)), signal);
  }

  async #follow(
    input: ClientInput,
    token: string | undefined,
    signal: AbortSignal,
    onEvent: OnEvent,
  ): Promise<RemoteRun> {
    let isWaiting = false;
    function hear(event: AguiEvent): void {
      if (event.type === "RUN_FINISHED") isWaiting = event.metadata?.waiting === true;
      onEvent(event);
    }
    const result = await traceRemoteRun(this.#remote.options, async (traceHeaders) => {
      const { reader, reads } = this.#post(input, token, signal, hear, traceHeaders);
      try {
        for (let read = withoutFetchSpan(() => reads.next()); !(await read).done; read = reads.next()) {
          this.#streaming = true;
          if (this.#turn) await abortable(this.#turn.drain(), signal);
        }
        return reader.end();
      } finally {
        await reads.return();
      }
    });
    return { ...result, isWaiting };
  }

  #post(given: ClientInput, token: string | undefined, signal: AbortSignal, onEvent?: OnEvent, traceHeaders?: object) {
    const { endpoint, options } = this.#remote;
    const input = completeInput(given, this.#warn);
    const reader = new RunReader(input, {
      onEvent,
      onWarning: this.#warn,
      maxFrameBytes: options.maxFrameBytes,
      sizeLimit: this.sizeLimit,
    });
    const headers = { ...traceHeaders, [DELEGATION_DEPTH_HEADER]: String(this.depth) };
    return { reader, reads: endpoint.postRun(input, reader, { token, signal, headers }) };
  }
}
