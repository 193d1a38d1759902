import type * as OpenIdClient from "openid-client";
import type { OAuthClientOptions } from "../../types/auth.js";
import { duration, text } from "../options/check.js";
import { boundedFetch } from "./bounded-fetch.js";
import { secretFromEnv } from "./secret.js";
import { secureUrl } from "./secure-url.js";

/** The schema of {@link OAuthClientOptions}, to spread into a `strictObject`. */
export const clientProperties = {
  clientId: text,
  clientSecret: text,
  clientSecretEnv: text,
  clientAuth: { enum: ["basic", "post"] },
  httpTimeoutMs: duration,
};

/** The library, and its configuration for one provider. */
export interface Provider {
  oidc: typeof OpenIdClient;
  config: OpenIdClient.Configuration;
}

/** An endpoint that the host gave, which makes discovery needless. */
export interface Endpoint {
  name: "token_endpoint" | "introspection_endpoint";
  url: URL;
}

/**
 * Checks the options now, naming them by `where`, and returns a function that loads openid-client and discovers the
 * issuer when first called. Concurrent calls share one discovery, and one that fails is tried again by the next.
 */
export function lazyProvider(
  options: OAuthClientOptions & { issuer?: string },
  where: string,
  endpoint?: Endpoint,
): () => Promise<Provider> {
  const secret = clientSecret(options, where);
  const url = endpoint?.url ?? secureUrl(options.issuer ?? "", `${where}.issuer`);
  const fetch = boundedFetch(options.httpTimeoutMs);

  async function connect(): Promise<Provider> {
    const oidc = await import("openid-client");
    const withSecret = options.clientAuth === "post" ? oidc.ClientSecretPost : oidc.ClientSecretBasic;
    const clientAuth = secret === undefined ? oidc.None() : withSecret(secret);
    // The library's https rule has no exception for loopback, so `boundedFetch` applies ours in its place.
    if (!endpoint) {
      const settings = { execute: [oidc.allowInsecureRequests], [oidc.customFetch]: fetch };
      return { oidc, config: await oidc.discovery(url, options.clientId, undefined, clientAuth, settings) };
    }
    const server = { issuer: options.issuer ?? url.origin, [endpoint.name]: url.href };
    const config = new oidc.Configuration(server, options.clientId, undefined, clientAuth);
    oidc.allowInsecureRequests(config);
    config[oidc.customFetch] = fetch;
    return { oidc, config };
  }

  let provider: Promise<Provider> | undefined;
  return () =>
    (provider ??= connect().catch((error: unknown) => {
      provider = undefined;
      throw error;
    }));
}

function clientSecret({ clientSecret, clientSecretEnv }: OAuthClientOptions, where: string): string | undefined {
  if (clientSecretEnv === undefined) return clientSecret;
  if (clientSecret !== undefined) throw new TypeError(`${where} has both clientSecret and clientSecretEnv; keep one`);
  return secretFromEnv(clientSecretEnv, `${where}.clientSecretEnv`);
}
