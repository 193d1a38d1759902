import type { Message, ToolCall, ToolMessage } from "@ag-ui/client";
import type { Conversation } from "./conversation.js";

const textOf = ({ content = "" }: Message) => (typeof content === "string" ? content : JSON.stringify(content));

function statusOf(call: ToolCall, result: ToolMessage | undefined, { agent, busy }: Conversation) {
  if (result) return result.error || result.metadata?.isError ? "failed" : "done";
  if (busy) return "running";
  return agent.pendingInterrupts.some(({ toolCallId }) => toolCallId === call.id) ? "waiting" : "unfinished";
}

function ToolCard({ call, conversation }: { call: ToolCall; conversation: Conversation }) {
  const result = conversation.agent.messages.find(
    (message): message is ToolMessage => message.role === "tool" && message.toolCallId === call.id,
  );
  const status = statusOf(call, result, conversation);
  return (
    <details class="tool">
      <summary>
        <b>{call.function.name}</b>
        <code>{call.function.arguments}</code>
        <span class={`badge ${status}`}>{status}</span>
      </summary>
      <h4>Arguments</h4>
      <pre>{call.function.arguments}</pre>
      {result && <h4>Result</h4>}
      {result && <pre>{textOf(result)}</pre>}
    </details>
  );
}

function Entry({ message, conversation }: { message: Message; conversation: Conversation }) {
  const text = textOf(message);
  switch (message.role) {
    case "user":
      return <p class="user">{text}</p>;
    case "reasoning":
      return (
        <p class="reasoning">
          <b>Reasoning</b> {text}
        </p>
      );
    case "assistant":
      return (
        <>
          {text && <p class="assistant">{text}</p>}
          {message.toolCalls?.map((call) => (
            <ToolCard key={call.id} call={call} conversation={conversation} />
          ))}
        </>
      );
    default:
      return null;
  }
}

/** The transcript. A subagent's messages are gathered in one card, at the place of the first. */
export function Messages({ messages, conversation }: { messages: Message[]; conversation: Conversation }) {
  const groups = new Map<string, Message[]>();
  for (const message of messages) {
    const key = message.subagentRunId ?? message.id;
    groups.set(key, [...(groups.get(key) ?? []), message]);
  }
  return [...groups].map(([key, group]) => {
    const entries = group.map((message) => <Entry key={message.id} message={message} conversation={conversation} />);
    if (!group[0]?.subagentRunId) return entries[0];
    // A restored transcript has a finished subagent's messages, but not its name.
    const name = conversation.subagentNames.get(key) ?? "Subagent";
    return (
      <section key={key} class="subagent" aria-label={name}>
        <h3>{name}</h3>
        {entries}
      </section>
    );
  });
}
