import type {
  AssistantMessage,
  Context,
  DeveloperMessage,
  ReasoningMessage,
  SystemMessage,
  ToolMessage,
  UserMessage,
} from "@ag-ui/core";
import type { Principal } from "./principal.js";

/** A message as a model should see it. A failed call's tool message has `error` set. */
export type ModelMessage = UserMessage | AssistantMessage | ToolMessage | ReasoningMessage;

/** What the request behind the current run said. Each run of a turn replaces these. */
export interface RunFacts {
  /** The client's id for the run. */
  readonly runId: string;
  /** The verified caller; `undefined` with `auth: false`. */
  readonly principal: Principal | undefined;
  /** The system and developer messages that the client sent. Treat them as the user's words. */
  readonly clientInstructions: readonly (SystemMessage | DeveloperMessage)[];
  /** The context entries that the client wants the model to see. */
  readonly context: readonly Context[];
  /** The client's `forwardedProps`, untouched. */
  readonly forwardedProps: unknown;
  /** Request headers under `headerPrefix`, without it. Nothing authenticates them. */
  readonly headers: Readonly<Record<string, string>>;
  /** `_principal_id`, `_header.*` and the context entries, by key. A client cannot write a key that starts with `_`. */
  readonly tags: Readonly<Record<string, string>>;
  /** How many agents delegated to reach this one; 0 when a user called it. */
  readonly depth: number;
}

/** How a call ended: with an `output` or an `error`. */
export interface ToolResult {
  /** Text, a list of AG-UI content parts, or any JSON value, which the model and the client see as JSON text. */
  output?: unknown;
  /** Why the call failed, in words for the model. */
  error?: string;
}
