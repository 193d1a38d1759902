import type { Context, Interrupt, Message, ResumeEntry, Tool, ToolCall, ToolMessage, UserMessage } from "@ag-ui/core";
import type { AguiClient } from "./client.js";
import type { AguiEvent } from "./protocol.js";
import type { ThreadDetails } from "./threads.js";

/** A tool that runs in the page. */
export interface PageTool extends Tool {
  /**
   * Does the work. The model gets what it returns, or the message of what it throws. `args` are the model's, and have
   * not been checked against `parameters`.
   */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the tool says what it expects
  execute(args: any, context: { toolCallId: string; signal: AbortSignal }): unknown;
}

/** Options of `createChat`. */
export interface ChatOptions<State = Record<string, unknown>> {
  /** From `createAguiClient`. */
  client: AguiClient;
  /** Default: a new thread. */
  threadId?: string;
  /** Offered to the agent with every run. */
  tools?: readonly PageTool[];
  /** The state until the server has the thread. Default: `{}`. */
  initialState?: State;
  /** Called before each run, for what else it should carry. */
  input?: () => { context?: Context[]; forwardedProps?: unknown };
  /** Pass `false` for an endpoint that only takes runs. The chat then lasts as long as the page. Default: `true`. */
  detachable?: boolean;
  /** How often to ask whether the thread has moved on, while anything subscribes. Default: 2,000. */
  pollMs?: number;
  /** How long a running turn may send nothing before it is `slow`. Default: 15,000. */
  slowMs?: number;
  /** Called with every event, and the request that it came from. */
  onEvent?: (event: AguiEvent, request: "run" | "connect") => void;
}

/** A tool call, and what has come of it. */
export interface ChatCall extends ToolCall {
  /**
   * `waiting` is for the user or the page. `referred` went to someone else, and appears again later with its real result.
   * `unfinished` has no result, and none is coming.
   */
  status: "running" | "waiting" | "referred" | "done" | "failed" | "unfinished";
  result?: ToolMessage;
}

/** A question or an approval. It is listed until the run that answers it ends, so that its form can outlive a failure. */
export interface ChatInterrupt extends Interrupt {
  /** The answer that waits for the other interrupts' answers, or is being sent. */
  answer?: ResumeEntry;
  /** Why the server did not accept the last answer. */
  problem?: string;
}

/** Why a turn or a request failed. */
export interface ChatError {
  /** The server's code, or else a `ClientErrorCode`. */
  code?: string;
  message: string;
  /** The HTTP status of a refusal. */
  status?: number;
}

/** What a page shows. It is never changed: a change makes a new one, which shares the messages that are the same. */
export interface ChatSnapshot<State = Record<string, unknown>> {
  /** `waiting` means that there are `interrupts` to answer. */
  status: "loading" | "idle" | "running" | "waiting";
  messages: readonly Message[];
  /** Every call in `messages`, by id. */
  calls: ReadonlyMap<string, ChatCall>;
  /** The names of the subagents that this page saw start, by `subagentRunId`. */
  subagents: ReadonlyMap<string, string>;
  interrupts: readonly ChatInterrupt[];
  /** The shared state, with this page's edits. */
  state: State;
  /** Why the last turn failed, or the last thing that this page tried. */
  error?: ChatError;
  /** Whether the last turn was stopped. */
  stopped: boolean;
  /** Whether the server is out of reach. The chat keeps trying, and catches up by itself. */
  offline: boolean;
  /** Whether the running turn has sent nothing for `slowMs`. */
  slow: boolean;
  /** What else the server says of the thread, once it has it. */
  thread?: Omit<ThreadDetails, "messages" | "truncated" | "state">;
}

/** One thread, for a page. No method rejects, and none needs its `this`: failures are in the snapshot's `error`. */
export interface Chat<State = Record<string, unknown>> {
  readonly threadId: string;
  /** What to show now. */
  getSnapshot(this: void): ChatSnapshot<State>;
  /** Calls `listener` after changes, until the function that it returns is called. The first one loads the thread. */
  subscribe(this: void, listener: () => void): () => void;
  /**
   * Sends a message. Text answers an open question that takes it; anything else dismisses the open interrupts.
   * Resolves when the run has ended or the connection is lost, so read `status` to learn which. It resolves to `false` if
   * the message was not sent, so that the page can keep the draft.
   */
  send(this: void, content: UserMessage["content"]): Promise<boolean>;
  /**
   * Answers an interrupt. The answers go together once each has one, so all but the last resolve at once. The last
   * resolves as `send` does. Resolves to `false` if the answer was neither sent nor kept.
   */
  answer(this: void, entry: ResumeEntry): Promise<boolean>;
  /** Cancels the running or waiting turn. */
  stop(this: void): Promise<void>;
  /**
   * Edits the state at once, and saves it when no turn is running. `edit` returns the new state. It is called again
   * if the server's state changes first, so it must have no other effect.
   */
  setState(this: void, edit: (state: State) => State): Promise<void>;
  /** Catches up now. */
  refresh(this: void): Promise<void>;
}
