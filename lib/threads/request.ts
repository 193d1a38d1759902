import type { Message, UserMessage } from "@ag-ui/core";
import type { ResponseEvent } from "../../types/bus.js";
import type { Principal } from "../../types/principal.js";
import type { RunInput } from "../../types/protocol.js";
import type { ThreadChanges, ThreadQuery } from "../../types/threads.js";
import type { ResultContent } from "../conversation/results.js";
import { digest, identityOf } from "../identity.js";
import type { Settings } from "../options/settings.js";
import type { Quirks } from "../profiles/profile.js";
import type { SpanRef } from "../telemetry/spans.js";

/** Which thread a request is for. All but `sessionId` are known only when its caller has named it. */
export interface Address {
  sessionId: string;
  threadId?: string;
  /** A digest of whoever shares the thread. */
  owner?: string;
  /** Whose share of the limits the thread counts against; absent when everyone is one identity. */
  account?: string;
  principal?: Principal;
  /** The span that a turn which the request begins goes under. */
  trace?: SpanRef;
}

/** A request to run the agent, or to follow what it is doing. */
export interface RunRequest extends Address {
  kind: "run" | "connect";
  input: RunInput;
  quirks?: Quirks;
  headers: Record<string, string>;
  depth: number;
  /** Whether the run outlives its socket. */
  detachable: boolean;
  /** The memory that the input takes: its messages and state, which the thread keeps, and the rest. And its body's length. */
  bytes: { kept: number; rest: number; body?: number };
}

/** A request that is answered with a value, and not with a stream. */
export type Command =
  /** `turnId` is the turn that was in front when the stop was first relayed, which is all that a retry may stop. */
  | { kind: "stop"; runId?: string; turnId?: string }
  /** Has the thread's timers and lost turns seen to. */
  | { kind: "wake" }
  | { kind: "read"; query: ThreadQuery }
  | { kind: "delete" }
  | { kind: "update"; changes: ThreadChanges }
  | { kind: "notice"; message: Message }
  | { kind: "start"; turnId: string; message: UserMessage; forwardedProps: unknown }
  /** With no `reply`, the request is withdrawn. `byOwner` is the digest of whoever shares the threads of `by`. */
  | { kind: "answer"; id: string; by?: Principal | "host"; byOwner?: string; reply?: { payload: unknown } }
  | { kind: "respond"; response: ResponseEvent }
  | { kind: "result"; callId: string; result: ResultContent };

/** Plain data, so that it can go to another replica. */
export type ThreadRequest = RunRequest | (Address & Command);

export type RequestOf<Kind extends Command["kind"]> = Address & Extract<Command, { kind: Kind }>;

/** Returned in place of a result: the thread has changed, and the request has to be looked at afresh. */
export const AGAIN = Symbol("again");
/** The same, but only once the turn that is in front has moved on. */
export const LATER = Symbol("later");

/** How long a request waits before it is looked at again, if nothing tells it to be. */
export const RETRY_MS = 100;

/** Whether the turn in front is to hear of a request, which must therefore wait for a replay to catch up. */
export const needsLoop = ({ kind }: ThreadRequest): boolean =>
  kind === "run" || kind === "connect" || kind === "notice" || kind === "update";

function groupOf(scope: Settings["threadScope"], principal: Principal | undefined): string {
  if (principal && typeof scope === "function") {
    const group: unknown = scope(principal);
    if (typeof group === "string" && group !== "") return `group ${group}`;
  }
  if (principal?.tenant && scope === "tenant") return `tenant ${JSON.stringify([principal.issuer, principal.tenant])}`;
  return identityOf(principal);
}

/** Whoever shares a caller's threads, as a digest. With no `scope`, the caller alone. */
export const ownerOf = (scope: Settings["threadScope"], principal: Principal | undefined): string =>
  digest(groupOf(scope, principal));

/** A thread's key is made from the verified identity, so a `threadId` grants nothing. */
export function addressOf(
  { threadScope }: Settings,
  principal: Principal | undefined,
  threadId: string,
  isShared: boolean,
): Address {
  const group = groupOf(threadScope, principal);
  const account = isShared || !principal ? undefined : identityOf(principal);
  return { sessionId: digest([group, threadId]), threadId, owner: digest(group), account, principal };
}
