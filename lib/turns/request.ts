import { hash } from "node:crypto";
import type { Principal } from "../../types/principal.js";
import type { RunInput } from "../../types/protocol.js";
import type { Settings } from "../options/settings.js";
import type { Quirks } from "../profiles/profile.js";

/** Who is calling, for which thread. */
interface Address {
  sessionId: string;
  /** Whose share of the limits the thread counts against; absent when everyone is one identity. */
  account?: string;
}

/** A request to run the agent, or to follow what it is doing. Plain data, so that it can go to another replica. */
export interface RunRequest extends Address {
  kind: "run" | "connect";
  principal?: Principal;
  input: RunInput;
  quirks?: Quirks;
  headers: Record<string, string>;
  depth: number;
  /** Whether the run outlives its socket. */
  detachable: boolean;
  /** The memory that the input takes: its messages and state, which the thread keeps, and the rest. */
  bytes: { kept: number; rest: number };
}

export type ThreadRequest = RunRequest | (Address & { kind: "stop" | "delete"; runId?: string });

/** A cached principal serves many requests, whose threads then share one copy of its identity. */
const identities = new WeakMap<Principal, string>();

/** Equal for one person, whichever request they made. */
export function identityOf(principal: Principal | undefined): string {
  if (!principal) return "";
  let identity = identities.get(principal);
  if (identity === undefined) {
    identity = JSON.stringify([principal.issuer ?? "", principal.tenant ?? "", principal.id]);
    identities.set(principal, identity);
  }
  return identity;
}

function ownerOf(scope: Settings["threadScope"], principal: Principal | undefined): string {
  if (principal && typeof scope === "function") {
    const group: unknown = scope(principal);
    if (typeof group === "string" && group !== "") return `group ${group}`;
  }
  if (principal?.tenant && scope === "tenant") return `tenant ${JSON.stringify([principal.issuer, principal.tenant])}`;
  return identityOf(principal);
}

/** The thread's key. It is made from the verified identity, so a `threadId` grants nothing. */
export function sessionIdOf(settings: Settings, principal: Principal | undefined, threadId: string): string {
  return hash("sha256", JSON.stringify([ownerOf(settings.threadScope, principal), threadId]), "base64url");
}
