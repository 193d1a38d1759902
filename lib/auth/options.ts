import type { SchemaObject } from "ajv";
import type { AuthOptions, SharedTokenAuth, ValidatorChainAuth } from "../../types/auth.js";
import { HEADER_NAME, TOKEN } from "../client/options.js";
import { connectionProperties } from "../oidc/bounded-fetch.js";
import { clientProperties } from "../oidc/provider.js";
import { secretFromEnv } from "../oidc/secret.js";
import { TENANT_ID } from "../oidc/tenant.js";
import {
  bearerToken as token,
  callable,
  duration,
  listOf,
  optionsChecker,
  strictObject,
  text,
  withMethods,
} from "../options/check.js";
import { isObject } from "../protocol/json.js";

const FACTORY = "createAguiMiddleware";
const ROOT = "options.auth";

/** How a start-up error about `auth` begins. */
export const WHERE = `${FACTORY}: ${ROOT}`;

const ALGORITHMS = [
  ...["RS", "PS", "ES"].flatMap((kind) => [256, 384, 512].map((bits) => kind + bits)),
  "EdDSA",
  "Ed25519",
];

const someOf = (items: SchemaObject): SchemaObject => ({ ...listOf(items), minItems: 1 });
const oneOrSome = (item: SchemaObject): SchemaObject => ({ if: { type: "array" }, then: someOf(item), else: item });
const upTo = (maximum: number): SchemaObject => ({ type: "number", minimum: 0, maximum });
const name = { type: "string", pattern: "\\S" };
const header = { type: "string", pattern: HEADER_NAME.source };

const mapping = {
  principalClaim: oneOrSome(text),
  tenantClaim: oneOrSome(text),
  scopesClaim: oneOrSome(text),
  scopesSeparator: text,
};

const userMapping = { ...mapping, claims: listOf(text), issuer: text };

const tokenRules = {
  ...mapping,
  issuer: text,
  audience: { if: { const: false }, else: oneOrSome(text) },
  requiredClaims: {
    type: "object",
    additionalProperties: oneOrSome({ anyOf: [text, { type: "number" }, { type: "boolean" }] }),
  },
  clockSkewMs: upTo(300_000),
  ...connectionProperties,
};

const VALIDATORS: Record<string, [properties: Record<string, SchemaObject>, required: string[]]> = {
  static: [
    {
      tokens: someOf(
        strictObject({ token, principal: name, tenant: name, scopes: listOf(text) }, ["token", "principal"]),
      ),
      issuer: text,
    },
    ["tokens"],
  ],
  jwks: [
    {
      ...tokenRules,
      tenants: someOf({ type: "string", pattern: TENANT_ID.source }),
      principalIssuer: text,
      typ: text,
      jwksUrl: text,
      getKey: callable,
      algorithms: someOf({ enum: ALGORITHMS }),
      header,
      cacheTtlMs: duration,
      maxStaleMs: { ...duration, minimum: 0 },
      negativeCacheTtlMs: duration,
    },
    ["issuer", "audience"],
  ],
  introspect: [
    {
      ...tokenRules,
      ...clientProperties,
      introspectionUrl: text,
      tokenTypeHint: { type: "string" },
      cacheTtlMs: upTo(900_000),
      negativeCacheTtlMs: upTo(900_000),
    },
    ["issuer", "audience", "clientId"],
  ],
  proxyHeaders: [
    {
      trustedProxyCidrs: someOf(text),
      principalHeader: header,
      tenantHeader: header,
      scopesHeader: header,
      scopesSeparator: text,
      issuer: text,
    },
    ["trustedProxyCidrs", "principalHeader"],
  ],
  session: [userMapping, []],
  passport: [
    { ...userMapping, strategy: withMethods("authenticate"), options: { type: "object" }, timeoutMs: duration },
    ["strategy"],
  ],
};

const validator = {
  if: { type: "object" },
  then: {
    required: ["type"],
    properties: { type: { enum: Object.keys(VALIDATORS) } },
    allOf: Object.entries(VALIDATORS).map(([type, [properties, required]]) => ({
      if: { required: ["type"], properties: { type: { const: type } } },
      then: strictObject({ type: text, ...properties }, required),
    })),
  },
  else: callable,
};

const shared = { bearerToken: token, bearerTokenEnv: text };
const chain = { validators: someOf(validator), requiredScopes: listOf(text), authorize: callable, resource: text };

// Apart, so that a host with one token does not wait for the chain's schema to compile.
const checkShared = optionsChecker(FACTORY, strictObject(shared), ROOT);
const checkChain = optionsChecker(FACTORY, strictObject(chain, ["validators"]), ROOT);

/** Checks `auth`, and spells a shared token as the chain that it stands for. */
export function readAuthOptions(options: Exclude<AuthOptions, false>): ValidatorChainAuth & { shared: boolean } {
  const needed = `${WHERE} needs validators, bearerToken or bearerTokenEnv; to admit everyone, set it to false`;
  if (!isObject(options)) throw new TypeError(needed);
  const given = (keys: object) => Object.keys(keys).filter((key) => options[key] !== undefined);
  const [sharedKeys, chainKeys] = [given(shared), given(chain)];
  if (sharedKeys.length > 0 && chainKeys.length > 0) {
    throw new TypeError(`${WHERE} has both ${sharedKeys.join(", ")} and ${chainKeys.join(", ")}; keep one spelling`);
  }
  if (chainKeys.length > 0) {
    checkChain(options);
    return { ...(options as unknown as ValidatorChainAuth), shared: false };
  }

  checkShared(options);
  const { bearerToken, bearerTokenEnv } = options as SharedTokenAuth;
  const secret = bearerToken ?? (bearerTokenEnv && secretFromEnv(bearerTokenEnv, `${WHERE}.bearerTokenEnv`));
  if (!secret) throw new TypeError(needed);
  if (!TOKEN.test(secret))
    throw new TypeError(`${WHERE}.bearerTokenEnv holds a space, a line break or text outside ASCII`);
  return {
    validators: [{ type: "static", issuer: "bearerToken", tokens: [{ token: secret, principal: "shared" }] }],
    shared: true,
  };
}
