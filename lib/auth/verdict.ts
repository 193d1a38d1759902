import type { IncomingMessage } from "node:http";
import type { Principal } from "../../types/principal.js";

/** The ways a validator can decline, weakest first. When none accepts, the strongest is the answer. */
export const DENIALS = [
  "unauthenticated",
  "invalid_token",
  "auth_unavailable",
  "insufficient_scope",
  "cross_site",
] as const;

export interface Denial {
  code: (typeof DENIALS)[number];
  /** For the log only. It is from a fixed set of our own words, never the client's. */
  reason?: string;
  /** More for the log, in someone else's words. */
  detail?: string;
}

export type Verdict = { principal: Principal } | Denial;

export type Validator = (request: IncomingMessage) => Verdict | Promise<Verdict>;

export type TokenVerifier = (token: string) => Verdict | Promise<Verdict>;

export const NO_CREDENTIAL: Denial = { code: "unauthenticated" };

export const rejected = (reason: string, detail?: string): Denial => ({ code: "invalid_token", reason, detail });

export const unavailable = (reason: string, detail?: string): Denial => ({ code: "auth_unavailable", reason, detail });
