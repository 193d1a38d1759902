import type { JWTPayload, ProtectedHeaderParameters } from "jose";
import type { JwksValidator } from "../../../types/auth.js";
import type { Log } from "../../log.js";
import { DEFAULT_HTTP_TIMEOUT_MS } from "../../oidc/bounded-fetch.js";
import { describeFailure } from "../../oidc/failure.js";
import { forTenant, hasTenantPlaceholder } from "../../oidc/tenant.js";
import { withinTime } from "../../time-limit.js";
import { DEFAULT_CLOCK_SKEW_MS, judgeClaims, requireRecipient } from "../claims.js";
import { DEFAULT_KEY_TTL_MS, type FoundKey, type Keys, KeySet, KeysUnavailable } from "../key-set.js";
import { type TimedVerdict, VerdictCache } from "../verdict-cache.js";
import { rejected, type TokenVerifier, unavailable } from "../verdict.js";

/** One value that `iss` may have: the host's issuer, or its template filled in for one tenant. */
interface Issuer {
  rules: JwksValidator;
  keys: Keys;
  tenant?: string;
}

export function jwksVerifier(options: JwksValidator, where: string, log: Log): TokenVerifier {
  requireRecipient(options, where);
  if (options.getKey && options.jwksUrl) throw new TypeError(`${where} has both jwksUrl and getKey; keep one`);
  if (hasTenantPlaceholder(options.issuer) !== (options.tenants !== undefined)) {
    throw new TypeError(`${where} needs both or neither of {tenantid} in issuer and tenants, the tenants to admit`);
  }

  const issuers = new Map<unknown, Issuer>();
  const cache = new VerdictCache((token) => check(token, issuers));
  const keysByUrl = new Map<string, Keys>();
  for (const tenant of options.tenants ?? [undefined]) {
    const rules = tenant === undefined ? options : rulesOfTenant(options, tenant);
    const url = rules.jwksUrl ?? rules.issuer;
    const keys =
      keysByUrl.get(url) ??
      (rules.getKey ? hostKeys(rules) : new KeySet(rules, where, log, () => cache.forgetAccepted()));
    keysByUrl.set(url, keys);
    issuers.set(rules.issuer, { rules, keys, tenant });
  }
  return cache.verify;
}

function rulesOfTenant(options: JwksValidator, tenant: string): JwksValidator {
  const { issuer, jwksUrl, principalIssuer, tenantClaim = "tid" } = options;
  return {
    ...options,
    issuer: forTenant(issuer, tenant),
    jwksUrl: jwksUrl && forTenant(jwksUrl, tenant),
    principalIssuer: principalIssuer && forTenant(principalIssuer, tenant),
    tenantClaim,
  };
}

function hostKeys(options: JwksValidator): Keys {
  const { httpTimeoutMs = DEFAULT_HTTP_TIMEOUT_MS, cacheTtlMs = DEFAULT_KEY_TTL_MS } = options;
  const late = `getKey took longer than ${httpTimeoutMs} ms`;
  return {
    async *candidates(header) {
      const key = await withinTime(httpTimeoutMs, late, () => options.getKey?.(header)).catch((error: unknown) => {
        throw new KeysUnavailable(describeFailure(error));
      });
      if (key) yield { key, freshUntil: Date.now() + cacheTtlMs };
    },
  };
}

/** What can be told without a key comes first, so that another validator's token causes no fetch and no 503. */
async function check(token: string, issuers: ReadonlyMap<unknown, Issuer>): Promise<TimedVerdict> {
  const { decodeJwt, decodeProtectedHeader } = await import("jose");
  const never = (reason: string): TimedVerdict => ({ verdict: rejected(reason), until: Infinity });

  let header: ProtectedHeaderParameters, claims: JWTPayload;
  try {
    [header, claims] = [decodeProtectedHeader(token), decodeJwt(token)];
  } catch {
    return never("the token is not a JWT");
  }
  const issuer = issuers.get(claims.iss);
  if (!issuer) return never('"iss" is not the issuer');
  if (issuer.tenant !== undefined && claims.tid !== issuer.tenant) return never('"tid" is not the tenant in "iss"');
  const { algorithms = ["RS256"] } = issuer.rules;
  if (!algorithms.some((alg) => alg === header.alg)) return never('"alg" is not one of algorithms');

  try {
    return await verify(token, header, issuer);
  } catch (error) {
    if (!(error instanceof KeysUnavailable)) throw error;
    return { verdict: unavailable("the token's key is not at hand", error.message) };
  }
}

async function verify(token: string, header: ProtectedHeaderParameters, issuer: Issuer): Promise<TimedVerdict> {
  const { jwtVerify, errors } = await import("jose");
  const { rules, keys, tenant } = issuer;
  const { typ, clockSkewMs = DEFAULT_CLOCK_SKEW_MS } = rules;
  const checks = { typ, requiredClaims: ["exp"], clockTolerance: clockSkewMs / 1000 };

  let verdict = rejected("the token's key is not one of the issuer's");
  for await (const found of keys.candidates(header)) {
    if (!signsFor(found, tenant)) continue;
    try {
      const { payload } = await jwtVerify<{ exp: number }>(token, found.key, checks);
      const until = Math.min(payload.exp * 1000, found.freshUntil);
      return { verdict: judgeClaims(payload, rules, rules.principalIssuer), until };
    } catch (error) {
      if (error instanceof errors.JWTExpired) return { verdict: rejected("the token has expired") };
      if (error instanceof errors.JWTClaimValidationFailed)
        return { verdict: rejected(`"${error.claim}" is missing or not met`) };
      verdict = rejected("the signature could not be verified", describeFailure(error));
    }
  }
  return { verdict };
}

/** Entra's common set has keys for one tenant alone. Their `issuer` has the v2 form, though they sign v1 tokens too. */
function signsFor({ issuer }: FoundKey, tenant: string | undefined): boolean {
  return tenant === undefined || typeof issuer !== "string" || forTenant(issuer, tenant).split("/").includes(tenant);
}
