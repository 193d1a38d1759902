import type { Conversation } from "../conversation/conversation.js";
import { isUsers } from "../conversation/match.js";
import { digest } from "../identity.js";
import type { Sink } from "../subscriptions/sink.js";
import type { Subscription } from "../subscriptions/subscription.js";
import type { Subscriptions } from "../subscriptions/subscriptions.js";
import type { SpanRef } from "../telemetry/spans.js";
import { TURN_LOST } from "../turns/failures.js";
import type { RequestOf, RunRequest } from "./request.js";

/** A request and its response. Until the subscription is first used, the request can still be refused with a status. */
export class Exchange {
  readonly request: RunRequest;
  readonly sink: Sink;
  readonly arrivedAt = Date.now();
  /** Whether it has waited for a turn to end, whose messages its input therefore lacks. */
  hasWaited = false;
  /** Whether its client has been sent `RUN_STARTED`. */
  started = false;
  /** A span of the trace that `RUN_STARTED` is to name. */
  trace?: SpanRef;
  /** With its `runId`, this tells a retry from another request. Taken before the input is edited in place. */
  readonly digest: string;
  readonly #subscriptions: Subscriptions;
  #subscription?: Subscription;
  #isCancelled = false;

  constructor(subscriptions: Subscriptions, request: RunRequest, sink: Sink) {
    const { messages, resume } = request.input;
    this.#subscriptions = subscriptions;
    this.request = request;
    this.sink = sink;
    this.digest =
      request.kind === "run" ? digest([request.account, messages.length, messages.at(-1), resume]).slice(0, 12) : "";
  }

  /** Whether there is nobody left to answer. A run that has begun on the route that outlives its socket needs nobody. */
  get over(): boolean {
    if (this.hasWaited && this.request.detachable) return this.#isCancelled;
    return this.#subscription?.closed ?? this.sink.closed;
  }

  get subscription(): Subscription {
    const { input, bytes } = this.request;
    this.#subscription ??= this.#subscriptions.open(
      this.sink,
      input,
      bytes.body ?? bytes.kept,
      this.started,
      this.trace?.traceId,
    );
    this.started = true;
    return this.#subscription;
  }

  /** Stops a run that is waiting for its thread. */
  cancel(): void {
    this.#isCancelled = true;
    this.subscription.end([], { outcome: { type: "cancelled" } });
  }

  /** The command that has the server run its message, if it ends in one. */
  asCommand(turnId: string): RequestOf<"start"> | undefined {
    const { sessionId, threadId, owner, account, principal, trace, input } = this.request;
    const message = input.messages.at(-1);
    const address = { sessionId, threadId, owner, account, principal, trace };
    const forwardedProps = input.forwardedProps as unknown;
    return isUsers(message) ? { ...address, kind: "start", turnId, message, forwardedProps } : undefined;
  }

  /** Frees the sink for another replica's events. */
  release(): void {
    this.#subscription?.detach();
    this.#subscription = undefined;
  }

  /** Whether the same request has taken effect before, and must not again. One whose turn failed may be tried again. */
  isRetryIn(conversation: Conversation): boolean {
    const { runId } = this.request.input;
    const earlier = conversation.requests.findLast(
      (request) => request.runId === runId && request.digest === this.digest,
    );
    const ending = earlier && conversation.turn(earlier.turnId)?.ending;
    // Of a turn that was lost, nobody knows how far it got.
    return earlier !== undefined && (ending?.type !== "error" || ending.code === TURN_LOST.code);
  }
}
