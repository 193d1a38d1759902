import type { IncomingMessage } from "node:http";
import type { AuthOptions } from "../../types/auth.js";
import type { Principal } from "../../types/principal.js";
import { Refusal } from "../errors.js";
import { type ChainHost, createChain } from "./chain.js";
import { readAuthOptions } from "./options.js";
import { createRefusals } from "./refusals.js";

interface Authenticator {
  /** Whether everyone is one identity, as with `auth: false` or a single `bearerToken`. */
  readonly shared: boolean;
  /** Resolves to the caller, or to `undefined` with `auth: false`. Rejects only with a {@link Refusal}. */
  authenticate(request: IncomingMessage): Promise<Principal | undefined>;
}

/** Checks `auth` and builds its chain, without touching the network. */
export function createAuthenticator(
  options: AuthOptions,
  host: ChainHost & { realm: string; corsCredentials: boolean },
): Authenticator {
  if (host.trustedOrigins === "*" && host.corsCredentials) {
    throw new TypeError(
      'createAguiMiddleware: options.cors.credentials with options.cors.origins "*" would let any site act as a signed-in user; list the origins',
    );
  }
  if (options === false) return { shared: true, authenticate: () => Promise.resolve(undefined) };

  const auth = readAuthOptions(options);
  const { requiredScopes = [] } = auth;
  const validate = createChain(auth.validators, host);
  const refusal = createRefusals(host.realm, auth);

  async function authenticate(request: IncomingMessage): Promise<Principal> {
    try {
      const verdict = await validate(request);
      if (!("principal" in verdict)) throw refusal(verdict.code);
      const { principal } = verdict;
      if (!requiredScopes.every((scope) => principal.scopes.includes(scope))) throw refusal("insufficient_scope");
      if (auth.authorize && (await auth.authorize(principal, request)) !== true) {
        throw new Refusal("forbidden", "This caller may not use this agent.");
      }
      return principal;
    } catch (error) {
      if (error instanceof Refusal) throw error;
      host.log.error({ err: error }, "checking a caller failed, so the request was refused");
      throw new Refusal("internal_error", "The server could not check the caller.");
    }
  }
  return { shared: auth.shared, authenticate };
}
