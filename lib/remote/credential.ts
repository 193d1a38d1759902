import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { GrantOptions, RemoteAgentOptions, RemoteCaller } from "../../types/remote.js";
import { AguiClientError } from "../client/error.js";
import type { Log } from "../log.js";
import { describeFailure } from "../oidc/failure.js";
import { lazyProvider, type Provider } from "../oidc/provider.js";
import { secretFromEnv } from "../oidc/secret.js";
import { secureUrl } from "../oidc/secure-url.js";
import { bearerTokens, wantBearerTokens } from "../turns/credential.js";

const TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";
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

/** Tokens from an identity provider, kept until shortly before they expire. Concurrent calls share one request. */
class Grant implements Credential {
  readonly #provider: () => Promise<Provider>;
  readonly #parameters: Record<string, string> = {};
  readonly #exchanges: boolean;
  readonly #issuer: string | undefined;
  readonly #log: Log;
  readonly #kept = new LRUCache<string, string>({ max: TOKENS_KEPT });
  readonly #pending = new Map<string, Promise<string>>();

  constructor(options: GrantOptions, exchanges: boolean, where: string, log: Log) {
    if (!options.issuer && !options.tokenUrl) throw new TypeError(`${where} needs issuer or tokenUrl`);
    const url = options.tokenUrl === undefined ? undefined : secureUrl(options.tokenUrl, `${where}.tokenUrl`);
    this.#provider = lazyProvider(options, where, url && { name: "token_endpoint", url });
    for (const name of ["scope", "audience", "resource"] as const) {
      if (options[name]) this.#parameters[name] = options[name];
    }
    this.#exchanges = exchanges;
    this.#issuer = options.issuer;
    this.#log = log;
    if (exchanges) wantBearerTokens();
  }

  tokenFor(caller: RemoteCaller): string | Promise<string> {
    const { key, subject } = this.#subjectOf(caller);
    const known = this.#kept.get(key) ?? this.#pending.get(key);
    if (known !== undefined) return known;
    const token = this.#request(key, subject).finally(() => this.#pending.delete(key));
    this.#pending.set(key, token);
    return token;
  }

  forget(caller: RemoteCaller, token: string | undefined): void {
    const { key } = this.#subjectOf(caller);
    if (this.#kept.peek(key) === token) this.#kept.delete(key);
  }

  #subjectOf({ principal }: RemoteCaller): { key: string; subject?: string } {
    if (!this.#exchanges) return { key: "" };
    const subject = principal && bearerTokens.get(principal);
    if (!subject) throw new AguiClientError("no_credential", "the caller has no bearer token to exchange");
    if (this.#issuer !== undefined && principal.issuer !== this.#issuer) {
      throw new AguiClientError("no_credential", "the caller's token is not from the issuer that would exchange it");
    }
    return { key: createHash("sha256").update(subject).digest("base64"), subject };
  }

  async #request(key: string, subject: string | undefined): Promise<string> {
    try {
      const { oidc, config } = await this.#provider();
      const granted = await (subject === undefined
        ? oidc.clientCredentialsGrant(config, this.#parameters)
        : oidc.genericGrantRequest(config, TOKEN_EXCHANGE, {
            ...this.#parameters,
            subject_token: subject,
            subject_token_type: ACCESS_TOKEN,
          }));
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
    return "tokenExchange" in token
      ? new Grant(token.tokenExchange, true, `${where}.token.tokenExchange`, log)
      : new Grant(token.clientCredentials, false, `${where}.token.clientCredentials`, log);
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
