import type { Principal } from "../../types/principal.js";

/** Beside the principal and not on it, so that no payload, log or record that holds a principal holds its token. */
export const bearerTokens = new WeakMap<Principal, string>();

/** Whether anything in this process exchanges users' tokens. Until something does, no token leaves it. */
export let bearerTokensWanted = false;

export function wantBearerTokens(): void {
  bearerTokensWanted = true;
}
