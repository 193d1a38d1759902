import type { BusEvents } from "../../types/bus.js";
import type { RemoteAgentArgs, RemoteAgentTool } from "../../types/remote.js";
import { toolContextFor } from "../agent/tool-context.js";
import type { Channel } from "../bus/channel.js";

/** Offers a tool to a host whose loop lives on the bus. */
export function offerOnBus(channel: Channel, tool: RemoteAgentTool): void {
  const { name, description, parameters } = tool;

  async function answer(call: BusEvents["tool.invoke"]): Promise<void> {
    // Every other listener hears of the call before anything that it causes, and may mark it as handled.
    await Promise.resolve();
    if (call.handled) return;
    const { turnId, id, subagentRunId } = call;
    const context = toolContextFor(channel, turnId, id) ?? { toolCallId: id, emit: channel.emitterFor(turnId) };
    const answered = { turnId, id, ...(subagentRunId !== undefined && { subagentRunId }) };
    const result = await tool.execute(call.arguments as RemoteAgentArgs, context);
    channel.emit("tool.result", { ...answered, ...(await channel.screen({ ...answered, name }, result)) });
  }

  channel.on("tool.catalog.query", ({ tools }) => {
    if (!tools.some((listed) => listed.name === name)) tools.push({ name, description, parameters });
  });
  channel.on("tool.invoke", (call) => {
    if (call.name !== name) return;
    answer(call).catch((err: unknown) => channel.log.error({ err }, "a call to a remote agent failed"));
  });
}
