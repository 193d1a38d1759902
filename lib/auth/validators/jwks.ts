import type { JWSHeaderParameters } from "jose";
import type { JwksValidator } from "../../../types/auth.js";
import type { Log } from "../../log.js";
import { DEFAULT_HTTP_TIMEOUT_MS } from "../../oidc/bounded-fetch.js";
import { describeFailure } from "../../oidc/failure.js";
import { withinTime } from "../../time-limit.js";
import { DEFAULT_CLOCK_SKEW_MS, judgeClaims, requireRecipient } from "../claims.js";
import { DEFAULT_KEY_TTL_MS, type FoundKey, KeySet, KeysUnavailable } from "../key-set.js";
import { type Ruling, VerdictCache } from "../verdict-cache.js";
import { rejected, type TokenVerifier, unavailable } from "../verdict.js";

type Keys = Pick<KeySet, "find">;

class UnknownKey extends Error {}

export function jwksVerifier(options: JwksValidator, where: string, log: Log): TokenVerifier {
  requireRecipient(options, where);
  if (options.getKey && options.jwksUrl) throw new TypeError(`${where} has both jwksUrl and getKey; keep one`);
  const cache: VerdictCache = new VerdictCache((token) => check(token, options, keys));
  const keys = options.getKey ? hostKeys(options) : new KeySet(options, where, log, () => cache.forgetAccepted());
  return cache.verify;
}

function hostKeys(options: JwksValidator): Keys {
  const { httpTimeoutMs = DEFAULT_HTTP_TIMEOUT_MS } = options;
  return {
    async find(header): Promise<FoundKey | undefined> {
      try {
        const key = await withinTime(httpTimeoutMs, `getKey took longer than ${httpTimeoutMs} ms`, () =>
          options.getKey?.(header),
        );
        return key && { key, freshUntil: Date.now() + (options.cacheTtlMs ?? DEFAULT_KEY_TTL_MS) };
      } catch (error) {
        throw new KeysUnavailable(describeFailure(error));
      }
    },
  };
}

async function check(token: string, options: JwksValidator, keys: Keys): Promise<Ruling> {
  const { decodeJwt, jwtVerify, errors } = await import("jose");
  const { issuer, algorithms = ["RS256"], clockSkewMs = DEFAULT_CLOCK_SKEW_MS } = options;

  // Another validator's token must not cause a fetch of this issuer's keys, nor a 503 when this issuer is down.
  try {
    if (decodeJwt(token).iss !== issuer) return { verdict: rejected('"iss" is not the issuer'), until: Infinity };
  } catch {
    return { verdict: rejected("the token is not a JWT"), until: Infinity };
  }

  let freshUntil = 0;
  async function findKey(header: JWSHeaderParameters) {
    const found = await keys.find(header);
    if (!found) throw new UnknownKey();
    freshUntil = found.freshUntil;
    return found.key;
  }

  try {
    const { payload } = await jwtVerify<{ exp: number }>(token, findKey, {
      issuer,
      algorithms: [...algorithms],
      requiredClaims: ["exp"],
      clockTolerance: clockSkewMs / 1000,
    });
    return { verdict: judgeClaims(payload, options), until: Math.min(payload.exp * 1000, freshUntil) };
  } catch (error) {
    if (error instanceof KeysUnavailable)
      return { verdict: unavailable("the token's key is not at hand", error.message) };
    if (error instanceof UnknownKey) return { verdict: rejected("the token's key is not one of the issuer's") };
    if (error instanceof errors.JWTExpired) return { verdict: rejected("the token has expired") };
    if (error instanceof errors.JWTClaimValidationFailed)
      return { verdict: rejected(`"${error.claim}" is missing or not met`) };
    if (error instanceof errors.JOSEAlgNotAllowed) return { verdict: rejected('"alg" is not one of algorithms') };
    return { verdict: rejected("the signature could not be verified", describeFailure(error)) };
  }
}
