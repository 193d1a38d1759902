import type { IntrospectValidator } from "../../../types/auth.js";
import { describeFailure } from "../../oidc/failure.js";
import { lazyProvider } from "../../oidc/provider.js";
import { isObject, type JsonObject } from "../../protocol/json.js";
import { DEFAULT_CLOCK_SKEW_MS, judgeClaims, requireRecipient } from "../claims.js";
import { VerdictCache } from "../verdict-cache.js";
import { rejected, type TokenVerifier, unavailable, type Verdict } from "../verdict.js";

/** RFC 7662 has no member for a token's kind, so providers use these. An offline token is Keycloak's lasting one. */
const KIND_CLAIMS = ["token_type", "token_use", "typ"];
const REFRESH = /^(refresh|offline)([ _-]?token)?$/i;

const FOREIGN = rejected("the token is not the issuer's");

/** A token that is known to be someone else's is never shown to the provider, which could use it there. */
export function introspectVerifier(
  options: IntrospectValidator,
  where: string,
  isStaticToken: (token: string) => boolean,
): TokenVerifier {
  requireRecipient(options, where);
  const { tokenTypeHint = "access_token", cacheTtlMs = 60_000, negativeCacheTtlMs = 30_000 } = options;
  const provider = lazyProvider(options, where, "introspectionUrl");

  async function introspect(token: string): Promise<JsonObject> {
    const { oidc, config } = await provider();
    try {
      return await oidc.tokenIntrospection(config, token, tokenTypeHint ? { token_type_hint: tokenTypeHint } : {});
    } catch (error) {
      // How some providers answer for a JWT. It is a verdict on the token, not an outage.
      if (isObject(error) && error.error === "unsupported_token_type") return { active: false };
      throw error;
    }
  }

  return new VerdictCache(async (token) => {
    if (isStaticToken(token) || (await namesOtherIssuer(token, options.issuer))) return { verdict: FOREIGN };
    const askedAt = Date.now();
    let answer: JsonObject;
    try {
      answer = await introspect(token);
    } catch (error) {
      return { verdict: unavailable("introspection failed", describeFailure(error)) };
    }
    // Some providers echo the token, as `jti` or under a name of their own.
    const claims = Object.fromEntries(Object.entries(answer).filter(([, value]) => value !== token));
    const verdict = judge(claims, options);
    if (!("principal" in verdict)) return { verdict, until: askedAt + negativeCacheTtlMs };
    return { verdict, until: Math.min(askedAt + cacheTtlMs, Number(claims.exp ?? Infinity) * 1000) };
  }).verify;
}

async function namesOtherIssuer(token: string, issuer: string): Promise<boolean> {
  const { decodeJwt } = await import("jose");
  try {
    return (decodeJwt(token).iss ?? issuer) !== issuer;
  } catch {
    return false;
  }
}

/** RFC 7662 makes every member but `active` optional, so issuer and times are checked when they are given. */
function judge(claims: JsonObject, options: IntrospectValidator): Verdict {
  const { active, iss = options.issuer, exp = Infinity, nbf = 0 } = claims;
  const { clockSkewMs = DEFAULT_CLOCK_SKEW_MS } = options;
  if (active !== true) return rejected("the token is not active");
  if (KIND_CLAIMS.some((name) => typeof claims[name] === "string" && REFRESH.test(claims[name]))) {
    return rejected("the token is a refresh token");
  }
  if (iss !== options.issuer) return rejected('"iss" is not the issuer');
  if (typeof exp !== "number" || exp * 1000 + clockSkewMs <= Date.now()) return rejected("the token has expired");
  if (typeof nbf !== "number" || nbf * 1000 - clockSkewMs > Date.now()) return rejected("the token is not valid yet");
  return judgeClaims(claims, options);
}
