import { checkOptions, ENDPOINT_RULES } from "../client/options.js";
import { clientProperties } from "../oidc/provider.js";
import {
  bearerToken,
  callable,
  duration,
  listOf,
  logger,
  optionsChecker,
  strictObject,
  text,
  withMethods,
} from "../options/check.js";

/** What model providers accept as a tool's name. */
export const TOOL_NAME = /^[\w-]{1,64}$/;

const grant = strictObject(
  {
    ...clientProperties,
    issuer: text,
    tokenUrl: text,
    scope: text,
    audience: text,
    resource: text,
    parameters: { type: "object", additionalProperties: { type: "string" } },
  },
  ["clientId"],
);

const defaults = {
  timeoutMs: duration,
  maxTimeoutMs: duration,
  cache: {
    if: { type: "boolean" },
    else: strictObject({
      size: { type: "integer", minimum: 0 },
      ttlMs: { ...duration, type: "integer" },
      scope: { enum: ["session", "shared"] },
    }),
  },
  bus: withMethods("prependListener", "rawListeners"),
  logger,
};

const agent = strictObject(
  {
    ...Object.fromEntries(Object.keys(ENDPOINT_RULES).map((key) => [key, {}])),
    ...defaults,
    name: text,
    toolName: { type: "string", pattern: TOOL_NAME.source },
    description: text,
    bearerToken,
    bearerTokenEnv: text,
    token: {
      if: callable,
      else: {
        ...strictObject({
          clientCredentials: grant,
          tokenExchange: grant,
          onBehalfOf: { ...grant, required: ["clientId", "scope"] },
        }),
        minProperties: 1,
        maxProperties: 1,
      },
    },
    interrupts: { enum: ["error", "forward"] },
  },
  ["name", "endpoint"],
);

/** The schemas here only list the connection options, which have the client's rules. */
export function checkConnection(where: string, options: object): void {
  const connection = Object.entries(options).filter(([key]) => Object.hasOwn(ENDPOINT_RULES, key));
  checkOptions(where, Object.fromEntries(connection), ENDPOINT_RULES);
}

export const checkAgent = optionsChecker("createRemoteAgentTool", agent);

export const checkAgents = optionsChecker(
  "createRemoteAgentTools",
  strictObject({ ...defaults, agents: { ...listOf(agent), minItems: 1 } }, ["agents"]),
);
