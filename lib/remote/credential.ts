import { LRUCache } from "lru-cache";
import type { GrantOptions, RemoteAgentOptions, RemoteCaller } from "../../types/remote.js";
import { AguiClientError } from "../client/error.js";
import { digest } from "../identity.js";
import type { Log } from "../log.js";
import { describeFailure } from "../oidc/failure.js";
import { Grant, type GrantKind } from "../oidc/grant.js";
import { secretFromEnv } from "../oidc/secret.js";
import { forTenant, TENANT_ID } from "../oidc/tenant.js";
import { bearerTokens, wantBearerTokens } from "../turns/credential.js";

const TOKENS_KEPT = 4096;
const EXPIRY_MARGIN_MS = 30_000;
/** For a provider that does not say how long its token lasts. */
const ASSUMED_LIFETIME_SECONDS = 300;

/** What a remote agent is called with. */
export interface Credential {
  tokenFor(caller: RemoteCaller): string | undefined | Promise<string>;
  /** Drops a kept token that the remote refused, so that the next one is fresh. */
  forget?(caller: RemoteCaller, token: string | undefined): void;
}

/** Whom a token is asked for. With no user it is the host itself. */
interface Subject {
  key: string;
  token?: string;
  tenant?: string;
}

/** Tokens from an identity provider, kept until shortly before they expire. Concurrent calls share one request. */
class GrantedTokens implements Credential {
  readonly #grant: Grant;
  readonly #issuer: string | undefined;
  readonly #log: Log;
  readonly #kept = new LRUCache<string, string>({ max: TOKENS_KEPT });
  readonly #pending = new Map<string, Promise<string>>();

  constructor(kind: GrantKind, options: GrantOptions, where: string, log: Log) {
    this.#grant = new Grant(kind, options, where);
    this.#issuer = options.issuer;
    this.#log = log;
    if (this.#grant.actsForUser) wantBearerTokens();
  }

  tokenFor(caller: RemoteCaller): string | Promise<string> {
    const subject = this.#subjectOf(caller);
    const { key } = subject;
    const known = this.#kept.get(key) ?? this.#pending.get(key);
    if (known !== undefined) return known;
    const token = this.#request(subject).finally(() => this.#pending.delete(key));
    this.#pending.set(key, token);
    return token;
  }

  forget(caller: RemoteCaller, token: string | undefined): void {
    const { key } = this.#subjectOf(caller);
    if (this.#kept.peek(key) === token) this.#kept.delete(key);
  }

  #subjectOf({ principal }: RemoteCaller): Subject {
    if (!this.#grant.actsForUser) return { key: "" };
    const token = principal && bearerTokens.get(principal);
    if (!token) throw new AguiClientError("no_credential", "the caller has no bearer token to exchange");
    // The token's own word comes first, since `principalIssuer` may have renamed its issuer.
    const { iss = principal.issuer, tid } = principal.claims;
    const tenant = this.#grant.isPerTenant ? tenantOf(tid) : undefined;
    if (this.#issuer !== undefined && iss !== forTenant(this.#issuer, tenant ?? "")) {
      throw new AguiClientError("no_credential", "the caller's token is not from the issuer that would exchange it");
    }
    return { key: digest(token), token, tenant };
  }

  async #request({ key, token, tenant }: Subject): Promise<string> {
    try {
      const granted = await this.#grant.request(token, tenant);
      const lifetimeMs = (granted.expires_in ?? ASSUMED_LIFETIME_SECONDS) * 1000;
      const ttl = Math.floor(Math.max(lifetimeMs - EXPIRY_MARGIN_MS, lifetimeMs / 2));
      if (ttl > 0) this.#kept.set(key, granted.access_token, { ttl });
      return granted.access_token;
    } catch (failure) {
      this.#log.error({ reason: describeFailure(failure) }, "could not get a token for a remote agent");
      throw new AguiClientError("no_credential", "the identity provider gave no token");
    }
  }
}

function tenantOf(tid: unknown): string {
  if (typeof tid === "string" && TENANT_ID.test(tid)) return tid;
  throw new AguiClientError("no_credential", "the caller's token names no tenant that would exchange it");
}

/** Checks the credential's options now, naming them by `where`. No request is made until the first call. */
export function credentialOf(options: RemoteAgentOptions, where: string, log: Log): Credential {
  const { token, bearerToken, bearerTokenEnv } = options;
  if (token === undefined) {
    const inline = bearerTokenEnv === undefined || (bearerToken && !process.env[bearerTokenEnv]);
    const fixed = inline ? bearerToken : secretFromEnv(bearerTokenEnv, `${where}.bearerTokenEnv`);
    return { tokenFor: () => fixed };
  }
  if (bearerToken || bearerTokenEnv) throw new TypeError(`${where} has both token and a bearer token; keep one`);
  if (typeof token !== "function") {
    const [kind, grant] = Object.entries(token).find(([, given]) => given) as [GrantKind, GrantOptions];
    return new GrantedTokens(kind, grant, `${where}.token.${kind}`, log);
  }
  return {
    async tokenFor(caller) {
      try {
        return (await token(caller)) ?? "";
      } catch (failure) {
        log.error({ reason: describeFailure(failure) }, "the token function of a remote agent failed");
        throw new AguiClientError("no_credential", "the token function failed");
      }
    },
  };
}
