import type { Context, ResumeEntry, Tool as ToolDefinition, UserMessage } from "@ag-ui/core";
import type { ToolResult } from "./run.js";
import type { RunResult } from "./client.js";
import type { AguiOptions } from "./options.js";
import type { Principal } from "./principal.js";
import type { AguiEvent } from "./protocol.js";

/** What a test's request carries. Given to `createTestChat` it holds for every run; given to a call, for that one. */
export interface TestRequest {
  /** The caller, as if verified. `issuer` defaults to `"test"`. Default: nobody, as with `auth: false`. */
  principal?: Pick<Principal, "id"> & Partial<Principal>;
  /** The tools that the page offers. */
  frontendTools?: readonly ToolDefinition[];
  /** The page's state. The chat carries it on from run to run, with the agent's changes. Default: `{}`. */
  state?: unknown;
  /** Becomes `turn.context`. */
  context?: readonly Context[];
  /** Becomes `turn.forwardedProps`. */
  forwardedProps?: unknown;
  /** Becomes `turn.headers`, so the names have no prefix. */
  headers?: Readonly<Record<string, string>>;
  /** Called with each event as it arrives. What it throws ends the call, as a dropped connection. */
  onEvent?: (event: AguiEvent) => void;
}

/** Options of `createTestChat`. It needs `agent`, `bus` or both, as the middleware does. */
export interface TestChatOptions
  extends
    TestRequest,
    Pick<AguiOptions, "agent" | "bus" | "name" | "emitState" | "limits" | "threadScope" | "customEvents" | "logger"> {
  /** Default: a random id. */
  threadId?: string;
}

/** How a run ended, as a client sees it. */
export interface TestRun extends RunResult {
  /** Every event of the run, in order. */
  events: AguiEvent[];
}

/** Answers to several waits at once. */
export interface TestReplies {
  /** One for each open interrupt, from the builders in `agui-middleware/client`. */
  answers?: readonly ResumeEntry[];
  /** The results of frontend calls, by call id. */
  toolResults?: Readonly<Record<string, ToolResult>>;
}

/**
 * One conversation with an agent, with no HTTP. `answer`, `approve`, `deny` and `toolResult` reject unless the agent
 * is waiting for exactly that one thing; `resume` answers several.
 */
export interface TestChat {
  /** Sends a user message, declining any open interrupts. Resolves when the run ends or the turn parks. */
  send(content: UserMessage["content"], request?: TestRequest): Promise<TestRun>;
  /** Answers the open question with `{ choiceId }`, `{ freeText }`, or what its `responseSchema` asks for. */
  answer(payload: unknown, request?: TestRequest): Promise<TestRun>;
  /** Approves the open call, to run with `editedArgs` if they are given. */
  approve(request?: TestRequest & { editedArgs?: unknown }): Promise<TestRun>;
  /** Denies the open call. The model is told the `reason`. */
  deny(request?: TestRequest & { reason?: string }): Promise<TestRun>;
  /** Returns the result of the pending frontend call. */
  toolResult(result: ToolResult, request?: TestRequest): Promise<TestRun>;
  /** Answers everything that the turn waits for. */
  resume(replies: TestReplies, request?: TestRequest): Promise<TestRun>;
  /** Cancels the running or parked turn. Resolves to whether there was one. */
  stop(request?: Pick<TestRequest, "principal">): Promise<boolean>;
  /** Replaces the server and keeps its store, as a deploy does, so that the next answer goes to `resume`. */
  restart(): Promise<void>;
  /** Aborts what is left and takes the server's listeners off the bus. A chat that is left open keeps no process alive. */
  close(): Promise<void>;
}

/** One rule of the store contract. */
export interface ContractCase {
  /** The rule, worded to follow "it". */
  name: string;
  /** Rejects when the store breaks the rule. */
  run: () => Promise<void>;
}
