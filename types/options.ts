import type { EventEmitter } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { AgentCapabilities } from "@ag-ui/core";
import type { Agent } from "./agent.js";
import type { AuthOptions } from "./auth.js";
import type { InboxAnswer, InboxPage } from "./inbox.js";
import type { Logger } from "./logger.js";
import type { Caller, Principal } from "./principal.js";
import type { ThreadStore } from "./store.js";
import type {
  Notice,
  PageOptions,
  ThreadChanges,
  ThreadDetails,
  ThreadPage,
  ThreadQuery,
  ThreadReference,
  ThreadSummary,
  TurnStart,
} from "./threads.js";

/** Options of `createAguiMiddleware`. It needs `auth`, and `agent`, `bus` or both. */
export interface AguiOptions {
  /** Who may call. `false` admits everyone, as one shared identity. */
  auth: AuthOptions;
  /** The host's loop. Without it, the host's own `io.input` listener is the agent. */
  agent?: Agent;
  /** Where turns' events travel. Default: a private bus. */
  bus?: EventEmitter;
  /** Which other origins' pages may call. Default: none. */
  cors?: CorsOptions;
  /** The agent's name in `/agent/:name/…`, on the bus and in the store. Default: `"default"`. */
  name?: string;
  /** Keeps state as a document of scenes that follows `scene.*` events. Default: `false`. */
  emitState?: boolean;
  /** `"nexus"` speaks the Nexus engine's wire. Default: `"auto"`, AG-UI 1.0 or what an older client understands. */
  profile?: "auto" | "nexus";
  /** Where threads are kept. Default: this process's memory, within `limits.memoryBytes`. */
  store?: ThreadStore;
  /**
   * Whose messages the model sees: those that the input names, or the thread's current branch whatever the input holds.
   * Default: `"client"`.
   */
  history?: "client" | "server";
  /** Bounds on requests, turns and memory. */
  limits?: Partial<Limits>;
  /**
   * Who shares a `threadId`. A function returns the name of a group, or `undefined` to keep the caller alone.
   * Default: `"principal"`.
   */
  threadScope?: "principal" | "tenant" | ((principal: Principal) => string | undefined);
  /** Request headers that start with this reach `turn.headers`. Default: `"x-agui-"`; `"x-nexus-"` for that profile. */
  headerPrefix?: string;
  /** More bus events to send as `CUSTOM`. */
  customEvents?: readonly string[];
  /** The longest a stream stays silent before a comment is sent; 0 sends none. Default: 15,000. */
  heartbeatMs?: number;
  /** Holds deltas for up to this long, to send them in fewer writes. Default: none under a light load, and up to 50 under a heavy one. */
  flushIntervalMs?: number;
  /** Merged, group by group, over what `GET /capabilities` declares. */
  capabilities?: AgentCapabilities;
  /** Default: warnings and errors go to the console. */
  logger?: Logger;
}

/** Cross-origin access to the middleware's own routes. */
export interface CorsOptions {
  /** A list of origins, a comma-separated string of them, or `"*"`. */
  origins: string | readonly string[];
  /** Lets those origins send cookies. Not with `"*"`. Default: `false`. */
  credentials?: boolean;
}

/** Bounds on requests, turns and memory. */
export interface Limits {
  /** A request body. Past it: 413. Default: 16 MiB. */
  bodyBytes: number;
  /** Nesting in a request body, up to 1,000. Past it: 400. Default: 128. */
  jsonDepth: number;
  /** Values in a request body, at any depth. Past it: 413. Default: 500,000. */
  jsonValues: number;
  /** Messages in a request. Past it: 400. Default: 20,000. */
  messages: number;
  /** Frontend tools in a request. Past it: 400. Default: 512. */
  tools: number;
  /** Running and parked turns. Past it, turns parked on frontend tools are cancelled; then 503. Default: 20,000. */
  turns: number;
  /** The same for one caller, unless everyone shares one identity; then 429. Default: 256. */
  turnsPerPrincipal: number;
  /** Streams that follow one running turn, such as its tabs. Past it: 429. Default: 16. */
  streamsPerTurn: number;
  /** Output that a client has not read. Past it, the stream counts as dead. Default: 16 MiB. */
  bufferedBytes: number;
  /** How long a question or an approval stays open before its turn is cancelled. Default: 24 hours, or its own `timeoutMs`. */
  questionMs: number;
  /** The same for a frontend tool, when no question is open. Default: 15 minutes. */
  frontendToolMs: number;
  /** How long a request waits in an inbox before it expires. Default: 14 days, or its own `timeoutMs`. */
  inboxMs: number;
  /** How long a durable turn waits before it leaves memory, and the longest sleep that keeps the thread. Default: 60 seconds. */
  residentMs: number;
  /** How long a turn runs with no stream, or a stream goes unread, before it is given up. Default: 2 minutes. */
  detachedMs: number;
  /** How long one run may last before its turn is cancelled. Default: no limit. */
  runMs: number;
  /**
   * All threads held in this process; one caller gets an eighth. Past it, the oldest idle threads go, then turns
   * parked on frontend tools; then 503 or 429. Default: 512 MiB, or 40% of the heap's limit if that is less.
   */
  memoryBytes: number;
  /** One owner's threads in a shared store. Past it, new messages get 429. Default: 1 GiB. */
  storedBytes: number;
}

/** An Express router, to mount with `app.use` in Express 4, Express 5 or Connect. */
export interface AguiMiddleware {
  (request: IncomingMessage, response: ServerResponse, next: (error?: unknown) => void): void;
  /**
   * Refuses new runs, lets live ones finish for `graceMs` (default 5,000), ends the rest with `shutting_down`, and
   * releases every identity, timer and listener. Turns that can go on elsewhere are handed over.
   */
  close(options?: { graceMs?: number }): Promise<void>;
  /** Resolves to the caller of a request to one of your own routes, or rejects with an error that has `status` and `headers`. */
  authenticate(request: IncomingMessage): Promise<Principal | undefined>;
  /** Lists a caller's threads. `principal` is left out with `auth: false`. */
  listThreads(options?: PageOptions & { principal?: Caller; includeArchived?: boolean }): Promise<ThreadPage>;
  /** Reads a thread, or resolves to `undefined` if there is none. */
  getThread(thread: ThreadReference, query?: ThreadQuery): Promise<ThreadDetails | undefined>;
  /** Renames, archives or switches a thread, or resolves to `undefined` if there is none. */
  updateThread(thread: ThreadReference, changes: ThreadChanges): Promise<ThreadSummary | undefined>;
  /** Cancels a thread's turns and removes it from the store. Resolves to whether there was such a thread. */
  deleteThread(thread: ThreadReference): Promise<boolean>;
  /** Deletes every thread that a person owns or has written to, and resolves to how many there were. */
  deleteThreads(options: { principal?: Caller }): Promise<number>;
  /** Adds a notice to a thread, which is created if need be. Clients are shown it by their next run or reload. */
  appendMessage(thread: ThreadReference, message: Notice): Promise<{ id: string }>;
  /** Starts a turn for the thread's `principal`, or queues it if the thread is busy. Resolves once that is stored. */
  startTurn(thread: ThreadReference, start: TurnStart): Promise<{ turnId: string }>;
  /** Lists the requests that a person may answer. */
  listInbox(options: PageOptions & { principal: Caller }): Promise<InboxPage>;
  /** Answers a request or an interrupt, and resolves once that is stored. It rejects with a `status` of 400, 404 or 409. */
  answer(id: string, answer: InboxAnswer): Promise<void>;
}
