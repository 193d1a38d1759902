import { type Agent, askUserTool, createRemoteAgentTool, type Tool, type Turn } from "agui-middleware";
import { findOrder, refundOrder } from "../orders.js";
import type { DeskState } from "../shared.js";
import { createLoop, type Model } from "./loop.js";

const SYSTEM = `You work at a shop's order desk. Use your tools for every fact about an order.
Ask the user when you need their decision. Answer briefly, in plain text.`;

/** The verified caller, never an id that the model or the page supplies. With `auth` on, every turn has one. */
const userOf = (turn: Turn) => turn.principal!.id;

const orderId = { type: "string", description: "The order's number, such as 1001." };

const lookUp: Tool<{ orderId: string }> = {
  name: "find_order",
  description: "Looks up one of the user's orders.",
  parameters: { type: "object", properties: { orderId }, required: ["orderId"] },
  execute: ({ orderId }, { turn }) => findOrder(userOf(turn), orderId),
};

const refund: Tool<{ orderId: string; amount: number }> = {
  name: "refund_order",
  description: "Refunds all or part of an order. The user is asked to approve, and may change the amount.",
  parameters: {
    type: "object",
    properties: { orderId, amount: { type: "integer", minimum: 1, description: "In whole dollars." } },
    required: ["orderId", "amount"],
  },
  needsApproval: true,
  approvalPrompt: ({ orderId, amount }) => `Refund $${amount} on order ${orderId}?`,
  execute: ({ orderId, amount }, { turn }) => ({ amount, order: refundOrder(userOf(turn), orderId, amount) }),
};

const addTask: Tool<{ text: string }> = {
  name: "add_task",
  description: "Adds a task to the list that you share with the user.",
  parameters: { type: "object", properties: { text: { type: "string", minLength: 1 } }, required: ["text"] },
  execute({ text }, { turn }) {
    turn.state.update<DeskState>((state) => {
      (state.tasks ??= []).push({ text, done: false });
    });
    return "Added.";
  },
};

const listTasks: Tool = {
  name: "list_tasks",
  description: "Reads the shared task list, which the user may have edited.",
  parameters: { type: "object", properties: {} },
  execute: (_args, { turn }) => turn.state.get<DeskState>().tasks ?? [],
};

/** The agent that the user talks to. The page adds its own tools to these, with each run. */
export function createDeskAgent(model: Model, shipping: { endpoint: string; bearerToken: string }): Agent {
  const askShipping = createRemoteAgentTool({
    ...shipping,
    name: "Shipping agent",
    toolName: "ask_shipping",
    description: "Asks the shipping team's agent where a parcel is. Name the parcel in the task.",
    // A parcel moves, so an earlier answer is no use.
    cache: false,
  });
  const run = createLoop(model, SYSTEM);
  return { run, resume: run, tools: [lookUp, refund, addTask, listTasks, askUserTool, askShipping] };
}
