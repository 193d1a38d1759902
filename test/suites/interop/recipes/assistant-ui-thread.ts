import { HttpAgent, type Message } from "@ag-ui/client";
import { ExportedMessageRepository } from "@assistant-ui/core";
import { fromAgUiMessages, type UseAgUiRuntimeOptions } from "@assistant-ui/react-ag-ui";
import { createAguiClient } from "agui-middleware/client";

const withoutSubagents = (messages: Message[]) => messages.filter(({ subagentRunId }) => !subagentRunId);

export function openThread(endpoint: string, bearerToken: string, threadId: string): UseAgUiRuntimeOptions {
  const server = createAguiClient({ endpoint, bearerToken });
  let rejoin = false;
  let stopping: Promise<unknown> | undefined;

  async function send(_url: string, init: RequestInit) {
    const route = rejoin ? "connect" : "run";
    rejoin = false;
    await stopping;
    return fetch(`${endpoint}/agent/default/${route}`, init);
  }
  async function load() {
    const { messages = [], state, lastTurn } = (await server.getThread(threadId)) ?? {};
    const own = withoutSubagents(messages);
    if (lastTurn?.interrupts.length) {
      // assistant-ui looks for open interrupts on the last reply.
      const reply = own.findLast(({ role }) => role === "assistant" || role === "user");
      const metadata = { ...reply?.metadata, custom: { agui: { interrupts: lastTurn.interrupts } } };
      if (reply?.role === "assistant") reply.metadata = metadata;
      else own.push({ id: crypto.randomUUID(), role: "assistant", metadata });
    }
    rejoin = lastTurn?.status === "running";
    // assistant-ui will not add to a reply that it has loaded, so `connect` brings that.
    if (rejoin) own.length = own.findLastIndex(({ role }) => role === "user") + 1;
    const history = ExportedMessageRepository.fromArray(fromAgUiMessages(own));
    return { ...history, state: state as never, unstable_resume: rejoin };
  }
  const headers = { Authorization: `Bearer ${bearerToken}` };
  const agent = new HttpAgent({ url: endpoint, threadId, headers, fetch: send });
  agent.subscribe({ onMessagesSnapshotEvent: ({ event }) => void (event.messages = withoutSubagents(event.messages)) });
  return {
    agent,
    adapters: { history: { load, append: () => Promise.resolve() } },
    onCancel: () => void (stopping = server.stop(threadId).catch(console.error)),
  };
}
