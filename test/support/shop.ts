import { createBus } from "../../lib/index.js";

export const REFUND = { id: "call-1", name: "refund", args: { order: 42 } };

const resultIn = (messages) => messages.findLast(({ role }) => role === "tool")?.content;

/**
 * One small agent, written for the adapter and for the bare bus. It asks to refund an order, and then says what came
 * of that. `refund(args, threadId)` is the side effect, and `model(threadId)` runs before the reply.
 */
export const shops = {
  "the adapter"({ refund, model = () => {}, resumes = true }) {
    async function run(turn) {
      if (turn.messages.at(-1).role === "user") await turn.callTool(REFUND);
      await model(turn.threadId);
      turn.text(resultIn(turn.messages));
    }
    const tool = {
      name: "refund",
      description: "Refunds an order",
      parameters: { type: "object", properties: { order: { type: "integer" } }, required: ["order"] },
      needsApproval: true,
      execute: (args, { turn }) => refund(args, turn.threadId),
    };
    return { bus: createBus(), agent: { run, resume: resumes ? run : undefined, tools: [tool] } };
  },

  "a bus-only host"({ refund, model = () => {}, resumes = true }) {
    const bus = createBus();
    const waiting = new Map();
    async function finish({ emit, live, threadId }, calls) {
      for (const { id, arguments: args } of calls) emit("tool.result", { id, output: await refund(args, threadId) });
      try {
        await model(threadId);
        emit("io.output", { content: resultIn(live.messages) });
        emit("agent.turn.end");
      } catch (error) {
        emit("agent.turn.end", { error });
      }
    }
    bus.on("io.input", (input) => {
      waiting.set(input.turnId, input);
      input.emit("tool.invoke", { id: REFUND.id, name: REFUND.name, arguments: REFUND.args });
      input.emit("hitl.requested", { id: "ask", kind: "approval", prompt: "Allow refund?", toolCallId: REFUND.id });
    });
    bus.on("hitl.responded", ({ turnId, approved, editedArgs = REFUND.args }) => {
      const input = waiting.get(turnId);
      if (!approved) input.emit("tool.result", { id: REFUND.id, error: "Not run: denied." });
      return finish(input, approved ? [{ id: REFUND.id, arguments: editedArgs }] : []);
    });
    if (resumes) bus.on("io.resume", (input) => finish(input, input.approvedCalls));
    return { bus };
  },
};

/** A refund that keeps the orders that it was called with. */
export function till() {
  const orders = [];
  return { orders, refund: ({ order }) => (orders.push(order), `Refunded ${order}.`) };
}
