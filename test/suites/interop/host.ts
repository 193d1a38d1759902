import { EventEmitter, once } from "node:events";
import { askUserTool, createRemoteAgentTool } from "../../../lib/index.js";
import { serve } from "../../support/server.js";
import { linesOf } from "./transcript.js";

export const TOKEN = "interop-token-0123456789abcdef";
export const MANAGER_TOKEN = "manager-token-0123456789abcdef";
const tokens = [
  { token: TOKEN, principal: "ada" },
  { token: MANAGER_TOKEN, principal: "grace", scopes: ["payouts.approve"] },
];

/** Every client has to send these, so each test also shows that its way of setting a header works. */
export const headers = { Authorization: `Bearer ${TOKEN}` };

/** The frontend tool that every client offers. */
export const locate = { name: "locate", description: "Where the user is" };

const COLOURS = [
  { id: "red", label: "Red" },
  { id: "blue", label: "Blue" },
];

/** The calls that the scripted model makes for each user message, one list for each round. */
const CALLS = {
  locate: [[["locate"]]],
  refund: [[["refund", { order: 7 }]]],
  refunds: [
    [
      ["refund", { order: 7 }],
      ["refund", { order: 8 }],
    ],
  ],
  sequence: [[["refund", { order: 7 }]], [["locate"]], [["refund", { order: 8 }]]],
  ask: [[["ask_user", { prompt: "Which colour?", choices: COLOURS }]]],
  mixed: [[["clock"], ["refund", { order: 7 }], ["locate"]]],
  unguarded: [[["clock"], ["locate"]]],
  research: [[["research", { task: "clock" }]]],
  delegate: [[["research", { task: "refund" }]]],
  review: [[["research", { task: "clock" }]], [["refund", { order: 7 }]]],
  clock: [[["clock"]]],
  payout: [[["payout"]]],
};

function* reply(text, calls) {
  yield* text.split(/(?<= )/);
  for (const [index, [toolCallName, args = {}]] of calls.entries()) {
    // As some models do, it numbers its calls afresh in each reply.
    const toolCallId = `call_${index}`;
    yield { type: "TOOL_CALL_START", toolCallId, toolCallName };
    yield { type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(args) };
    yield { type: "TOOL_CALL_END", toolCallId };
  }
}

async function callTools(turn, rounds, { before, after, onModelCall }) {
  for (const calls of rounds) {
    await onModelCall?.(turn);
    const { toolCalls } = await turn.pipe(reply(before, calls));
    await Promise.all(toolCalls.map((call) => turn.callTool(call)));
  }
  await onModelCall?.(turn);
  await turn.pipe(reply(after, []));
}

/** Serves a scripted agent behind a bearer token. What the user says picks the script. */
export async function startHost({ onModelCall = undefined, ...options } = {}) {
  const gate = new EventEmitter();
  const turns = [];
  const refunds = [];
  const payouts = [];
  const parameters = { type: "object" };
  const tools = [
    { name: "clock", description: "The time", parameters, execute: () => "noon" },
    {
      name: "refund",
      description: "Refund an order",
      parameters,
      needsApproval: true,
      execute: ({ order }) => (refunds.push(order), `refunded ${order}`),
    },
    {
      name: "payout",
      description: "Pay a large sum",
      parameters,
      needsApproval: true,
      approvers: { scopes: ["payouts.approve"] },
      execute: (_, { approvedBy }) => (payouts.push(approvedBy.id), "paid"),
    },
  ];
  const remote = await serve({
    agent: { tools, run: (turn) => callTools(turn, CALLS[turn.input], { before: "Digging.", after: "Found it." }) },
  });
  const research = createRemoteAgentTool({
    name: "researcher",
    toolName: "research",
    endpoint: remote.url,
    interrupts: "forward",
  });

  const scripts = {
    think(turn) {
      turn.reasoning("Hmm.");
      turn.text("Thought.");
    },
    async confirm(turn) {
      turn.text("One question.");
      const { freeText } = await turn.ask({ prompt: "Your name?" });
      turn.text(`Hello, ${freeText}.`);
    },
    async name(turn) {
      turn.text(`Hello, ${(await turn.ask({ prompt: "Your name?" })).freeText}.`);
    },
    count(turn) {
      turn.state.set("count", (turn.state.get()?.count ?? 0) + 1);
      turn.text("Counted.");
    },
    async slow(turn) {
      turn.text("One,");
      await once(gate, "open", { signal: turn.signal });
      turn.text(" two.");
    },
    async slowRefund(turn) {
      await turn.callTool({ name: "clock" });
      await scripts.slow(turn);
      await turn.callTool({ name: "refund", args: { order: 7 } });
    },
    fail(turn) {
      turn.text("Trying.");
      throw new Error("a secret cause");
    },
  };

  function run(turn) {
    const { input, signal } = turn;
    turns.push({ input, signal, messages: linesOf(turn.messages), state: turn.state.get() });
    if (input in scripts) return scripts[input](turn);
    return callTools(turn, CALLS[input] ?? [], {
      before: "On it.",
      after: input in CALLS ? "All done." : "Hello there.",
      onModelCall,
    });
  }

  const agent = { run, tools: [...tools, askUserTool, research] };
  const server = await serve({ agent, auth: { validators: [{ type: "static", tokens }] }, ...options });
  const responses = [];
  server.server.on("request", (_, response) => responses.push(response));
  return {
    ...server,
    turns,
    refunds,
    payouts,
    letSlowFinish: () => gate.emit("open"),
    /** Cuts the streams that are open, as a page does when it goes. */
    dropStreams: () => responses.filter(({ writableEnded }) => !writableEnded).forEach((each) => each.destroy()),
    /** Resolves when the next request has been answered in full. */
    nextResponse: () =>
      new Promise((resolve) => server.server.once("request", (_, response) => response.once("close", resolve))),
  };
}
