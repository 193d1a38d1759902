import { hash, timingSafeEqual } from "node:crypto";
import type { StaticValidator, ValidatorOptions } from "../../../types/auth.js";
import { identify } from "../claims.js";
import { rejected, type TokenVerifier, type Verdict } from "../verdict.js";

const UNKNOWN = rejected("the token is not a configured one");

const digest = (token: string): Buffer => hash("sha256", token, "buffer");

export function staticVerifier({ tokens }: StaticValidator, issuer: string, where: string): TokenVerifier {
  const seen = new Set<string>();
  const entries = tokens.map(({ token, principal: id, tenant, scopes }, index) => {
    if (seen.has(token)) throw new TypeError(`${where}.tokens[${index}].token repeats an earlier token`);
    seen.add(token);
    return { expected: digest(token), verdict: identify({ id, issuer, tenant, scopes }) };
  });

  // Digests are of one length and every entry is compared, so the time taken says nothing about any token.
  return (token) => {
    const presented = digest(token);
    let found: Verdict = UNKNOWN;
    for (const { expected, verdict } of entries) if (timingSafeEqual(expected, presented)) found = verdict;
    return found;
  };
}

/** Returns a test of whether a token is in any of a chain's tables. */
export function staticTokensIn(links: readonly ValidatorOptions[]): (token: string) => boolean {
  const tokens = links.flatMap((link) => (typeof link === "object" && link.type === "static" ? link.tokens : []));
  const digests = new Set(tokens.map(({ token }) => hash("sha256", token)));
  return (token) => digests.has(hash("sha256", token));
}
