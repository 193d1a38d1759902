import { randomUUID } from "node:crypto";
import type { Message, ResumeEntry } from "@ag-ui/core";
import type { RunResult } from "../../types/client.js";
import type { ThreadStore } from "../../types/store.js";
import type { TestChat, TestChatOptions, TestReplies, TestRequest, TestRun } from "../../types/testing.js";
import { cancel, resolve, resolveApproval, resumeInput } from "../client/resume.js";
import { toContent } from "../conversation/results.js";
import { callable, listOf, optionsChecker, strictObject, text } from "../options/check.js";
import { toJson } from "../protocol/json.js";
import { approverOn } from "./approver.js";
import { TestServer } from "./server.js";

const object = { type: "object" };

const requestProperties = {
  principal: strictObject({ id: text, issuer: text, tenant: text, scopes: listOf(text), claims: object }, ["id"]),
  frontendTools: listOf(object),
  state: {},
  context: listOf(object),
  forwardedProps: {},
  headers: { ...object, additionalProperties: { type: "string" } },
  onEvent: callable,
};

export const CHAT_OPTIONS = strictObject({
  ...requestProperties,
  threadId: text,
  // The middleware's own check looks inside these.
  ...{ agent: {}, bus: {}, name: {}, emitState: {}, limits: {}, threadScope: {}, customEvents: {}, logger: {} },
  history: {},
});

const checkOptions = optionsChecker("createTestChat", CHAT_OPTIONS);
const checkPerson = optionsChecker("TestChat", requestProperties.principal, "principal");
const checkRequest = optionsChecker("TestChat", strictObject(requestProperties), "request");
const checkReplies = optionsChecker(
  "TestChat",
  strictObject({
    answers: listOf(object),
    toolResults: { ...object, additionalProperties: strictObject({ output: {}, error: text }) },
  }),
  "replies",
);

type WaitKind = "question" | "approval" | "frontend call";

/** A server call that waits for an answer is pending too, so the page's own are told by their names. */
function frontendCallsIn({ messages, pendingToolCallIds }: RunResult, { frontendTools = [] }: TestRequest): string[] {
  const pending = new Set(pendingToolCallIds);
  return messages
    .flatMap((message) => (message.role === "assistant" && message.toolCalls) || [])
    .filter((call) => pending.has(call.id) && frontendTools.some(({ name }) => name === call.function.name))
    .map(({ id }) => id);
}

/**
 * Drives an agent, or a host that listens on a bus, through the real server and client with no HTTP between them.
 *
 * @example
 * const chat = createTestChat({ agent, principal: { id: "ada" } });
 * const asked = await chat.send("Refund order 42");
 * assert.equal(asked.outcome, "interrupt");
 * assert.equal((await chat.approve()).text, "Refunded.");
 */
export function createTestChat(options: TestChatOptions): TestChat {
  checkOptions(options);
  return openChat(options).chat;
}

/** A chat, with the server behind it. */
export function openChat(options: TestChatOptions, store?: ThreadStore): { chat: TestChat; server: TestServer } {
  const { principal, frontendTools, context, forwardedProps, headers, onEvent, ...rest } = options;
  const { threadId = randomUUID(), state, ...serving } = rest;
  const defaults = { principal, frontendTools, context, forwardedProps, headers, onEvent };
  const server = new TestServer(serving, store);
  let held: Pick<RunResult, "messages" | "state" | "interrupts"> = { messages: [], state, interrupts: [] };
  let frontendCalls: string[] = [];
  let last: { error: TestRun["error"]; principal: TestRequest["principal"] } | undefined;

  async function run(added: Message[], answers: readonly ResumeEntry[], given: TestRequest = {}): Promise<TestRun> {
    checkRequest(given);
    const request = { ...defaults, state: held.state, ...given };
    const { interrupts } = held;
    const input = {
      ...resumeInput({ threadId, interrupts }, ...answers),
      messages: [...held.messages, ...added],
      state: request.state,
      tools: request.frontendTools?.slice(),
      context: request.context?.slice(),
      forwardedProps: request.forwardedProps,
    };
    return hold(await server.run(input, request), request);
  }

  function hold(result: TestRun, request: TestRequest): TestRun {
    // Like the official client, the chat keeps its interrupts through an error, so that an answer can be sent again.
    const open = result.outcome === "error" ? held.interrupts : result.interrupts;
    held = toJson({ messages: result.messages, state: result.state, interrupts: open });
    frontendCalls = frontendCallsIn(result, request);
    last = { error: result.error, principal: request.principal };
    return result;
  }

  async function resume(replies: TestReplies, request?: TestRequest): Promise<TestRun> {
    checkReplies(replies);
    const { answers = [], toolResults = {} } = replies;
    const messages = Object.entries(toolResults).map(([toolCallId, result]): Message => {
      return { id: randomUUID(), role: "tool", toolCallId, content: toContent(result).content, error: result.error };
    });
    return run(messages, answers, request);
  }

  /** Why there is nothing to answer, as a sentence to add to an error. */
  async function whyNothing(): Promise<string> {
    if (!last) return " The chat has sent nothing.";
    const thread = await server.getThread(threadId, last.principal);
    const error = last.error ?? thread?.lastTurn?.error;
    if (error) return ` The last run failed with ${error.code}: ${error.message}`;
    if (thread?.lastTurn?.status === "waiting") return " The agent is waiting for the chat's own user.";
    if (!thread?.otherTurns.some(({ requestIds }) => requestIds.length > 0)) return "";
    return last.principal
      ? " A request is open for someone else: give as() an id or the scopes that it names, and the user's issuer and tenant."
      : " A request is open, but reaches no inbox until createTestChat is given a principal.";
  }

  async function theOnly(wanted: WaitKind): Promise<string> {
    const waits = [
      ...held.interrupts.map(({ id, reason }) => ({ id, kind: reason === "tool_call" ? "approval" : "question" })),
      ...frontendCalls.map((id) => ({ id, kind: "frontend call" })),
    ];
    if (waits.length === 1 && waits[0]?.kind === wanted) return waits[0].id;
    const kinds = waits.map(({ kind }) => kind).join(", ") || "nothing";
    const hint =
      waits.length > 1 ? " Answer them together with resume()." : waits.length === 0 ? await whyNothing() : "";
    throw new Error(`Expected one open ${wanted}, but the agent is waiting for: ${kinds}.${hint}`);
  }

  const chat: TestChat = {
    send: (content, request) =>
      run(
        [{ id: randomUUID(), role: "user", content }],
        held.interrupts.map(({ id }) => cancel(id)),
        request,
      ),
    answer: async (payload, request) => run([], [resolve(await theOnly("question"), payload)], request),
    approve: async ({ editedArgs, ...request } = {}) =>
      run([], [resolveApproval(await theOnly("approval"), true, { editedArgs })], request),
    deny: async ({ reason, ...request } = {}) =>
      run([], [resolveApproval(await theOnly("approval"), false, { reason })], request),
    toolResult: async (result, request) =>
      resume({ toolResults: { [await theOnly("frontend call")]: result } }, request),
    resume,
    async stop(request = {}) {
      checkRequest(request);
      const stopped = await server.stop(threadId, { ...defaults, ...request }.principal);
      if (stopped) [held.interrupts, frontendCalls] = [[], []];
      return stopped;
    },
    async reload(given = {}) {
      checkRequest(given);
      const request = { ...defaults, ...given };
      // This says what is wrong, where connecting to no thread gives only an empty stream.
      await chat.thread({ principal: request.principal });
      return hold(await server.run({ threadId, messages: [] }, request, "connect"), request);
    },
    async thread(request = {}) {
      checkRequest(request);
      const thread = await server.getThread(threadId, { ...defaults, ...request }.principal);
      if (!thread) throw new Error("The thread does not exist: this principal has sent it nothing.");
      return thread;
    },
    as(person) {
      checkPerson(person);
      return approverOn(server, person, whyNothing);
    },
    async advance(ms) {
      if (!Number.isFinite(ms) || ms < 0) throw new TypeError("TestChat: ms must be a finite number, 0 or more");
      return server.advance(ms);
    },
    restart: () => server.restart(),
    close: () => server.close(),
  };
  return { chat, server };
}
