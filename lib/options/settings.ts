import { types } from "node:util";
import { getHeapStatistics } from "node:v8";
import { AgentCapabilitiesSchema } from "@ag-ui/core/schemas";
import type { AguiOptions, Limits } from "../../types/options.js";
import { conformer, formatPath } from "../protocol/conform.js";
import { toJson } from "../protocol/json.js";
import { Violation } from "../protocol/violation.js";
import { fixedTools, indexTools } from "../tools/toolset.js";
import {
  callable,
  count,
  duration,
  flag,
  listOf,
  logger,
  longDuration,
  optionsChecker,
  strictObject,
  text,
  withMethods,
} from "./check.js";

const MIB = 2 ** 20;
const MINUTE_MS = 60_000;

const DEFAULT_LIMITS: Limits = {
  bodyBytes: 16 * MIB,
  jsonDepth: 128,
  jsonValues: 500_000,
  messages: 20_000,
  tools: 512,
  turns: 20_000,
  turnsPerPrincipal: 256,
  streamsPerTurn: 16,
  bufferedBytes: 16 * MIB,
  questionMs: 24 * 60 * MINUTE_MS,
  frontendToolMs: 15 * MINUTE_MS,
  inboxMs: 14 * 24 * 60 * MINUTE_MS,
  residentMs: MINUTE_MS,
  detachedMs: 2 * MINUTE_MS,
  runMs: Infinity,
  // With the data in flight and what turns may overdraw, this comes to 70% of the heap.
  memoryBytes: Math.min(512 * MIB, Math.floor(getHeapStatistics().heap_size_limit * 0.4)),
  storedBytes: 1024 * MIB,
};

const unlessCallable = (schema: object) => ({ if: callable, else: schema });
const durationOrZero = { ...duration, minimum: 0 };

const limits = strictObject({
  ...Object.fromEntries(Object.keys(DEFAULT_LIMITS).map((key) => [key, key.endsWith("Ms") ? duration : count])),
  // Deeper than this, the runtime's own JSON.stringify can overflow the stack.
  jsonDepth: { ...count, maximum: 1000 },
  questionMs: longDuration,
  inboxMs: longDuration,
  runMs: { if: { const: Infinity }, else: duration },
});

const check = optionsChecker(
  "createAguiMiddleware",
  strictObject(
    {
      // The authenticator checks what is inside.
      auth: {},
      agent: unlessCallable(
        strictObject({ run: callable, resume: callable, durable: flag, tools: unlessCallable({ type: "array" }) }, [
          "run",
        ]),
      ),
      bus: withMethods("emit", "prependListener", "rawListeners", "off"),
      cors: strictObject({ origins: { if: { type: "array" }, then: listOf(text), else: text }, credentials: flag }, [
        "origins",
      ]),
      name: { type: "string", pattern: "^[\\w.-]{1,64}$" },
      emitState: flag,
      profile: { enum: ["auto", "nexus"] },
      store: {
        ...withMethods("read", "commit", "list", "delete", "renew", "leases", "send", "listen"),
        hint: "Make a store from your connection with createSqliteStore, createPostgresStore or createRedisStore.",
      },
      history: { enum: ["client", "server"] },
      limits,
      threadScope: unlessCallable({ enum: ["principal", "tenant"] }),
      // The closing hyphen keeps a short prefix from matching `authorization` or `cookie`.
      headerPrefix: { type: "string", pattern: "^[A-Za-z0-9-]+-$" },
      customEvents: listOf(text),
      heartbeatMs: durationOrZero,
      flushIntervalMs: durationOrZero,
      capabilities: { type: "object" },
      logger,
    },
    ["auth"],
  ),
);

export const checkCloseOptions = optionsChecker("close", strictObject({ graceMs: durationOrZero }));

const conformCapabilities = conformer(AgentCapabilitiesSchema);

export type Settings = Omit<AguiOptions, "limits"> &
  Required<Pick<AguiOptions, "name" | "headerPrefix" | "heartbeatMs" | "history" | "emitState">> & {
    limits: Limits;
    /** The limits that the host has set itself. */
    givenLimits: Partial<Limits>;
  };

export function mistake(problem: string): TypeError {
  return new TypeError(`createAguiMiddleware: ${problem}`);
}

/** Checks the options and fills in their defaults. */
export function toSettings(options: AguiOptions): Settings {
  check(options);
  if (!options.agent && !options.bus) throw mistake("options.agent or options.bus is required");
  indexTools(fixedTools(options.agent) ?? []);
  if (typeof options.agent === "object" && options.agent.durable && types.isGeneratorFunction(options.agent.run))
    throw mistake(
      "options.agent.run cannot be a generator when it is durable: make it an async function that calls turn.pipe(() => source)",
    );
  try {
    conformCapabilities(toJson(options.capabilities ?? {}), (path) => {
      throw new Violation(`${formatPath(path)} is not a known key`);
    });
  } catch (error) {
    throw mistake(`options.capabilities.${(error as Error).message}`);
  }
  const givenLimits = Object.fromEntries(
    Object.entries(options.limits ?? {}).filter(([, value]) => value !== undefined),
  );
  return {
    ...options,
    name: options.name ?? "default",
    emitState: options.emitState ?? false,
    headerPrefix: options.headerPrefix?.toLowerCase() ?? (options.profile === "nexus" ? "x-nexus-" : "x-agui-"),
    heartbeatMs: options.heartbeatMs ?? 15_000,
    history: options.history ?? "client",
    limits: { ...DEFAULT_LIMITS, ...givenLimits },
    givenLimits,
  };
}
