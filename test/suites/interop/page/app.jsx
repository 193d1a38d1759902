import {
  CopilotChat,
  CopilotChatAssistantMessage,
  CopilotKitProvider,
  useAgent,
  useFrontendTool,
  useInterrupt,
  useRenderTool,
} from "@copilotkit/react-core/v2";
import "@copilotkit/react-core/v2/styles.css";
import { createRoot } from "react-dom/client";

const { headers, locate } = JSON.parse(document.getElementById("settings").textContent);

// The stock renderer redraws a paragraph when its source position changes, and rehype-harden 1.1.12 drops positions.
const markdownRenderer = (props) => (
  <CopilotChatAssistantMessage.MarkdownRenderer key={props.content} mode="static" {...props} />
);
const messageView = { assistantMessage: { markdownRenderer } };

function Interrupt({ interrupt: { reason, message, metadata }, resolve }) {
  const options =
    reason === "tool_call"
      ? [
          ["Approve", { approved: true }],
          ["Deny", { approved: false }],
        ]
      : metadata.choices.map(({ id, label }) => [label, { choiceId: id }]);
  return (
    <fieldset>
      <legend>{message}</legend>
      {options.map(([label, payload]) => (
        <button key={label} style={{ marginRight: 16 }} onClick={() => resolve(payload)}>
          {label}
        </button>
      ))}
    </fieldset>
  );
}

function Chat() {
  const { agent } = useAgent();
  useFrontendTool({ ...locate, handler: async () => "Oslo" });
  useRenderTool({
    name: "*",
    render: ({ name, result }) => <pre data-call>{`${name}() -> ${result ?? "nothing"}`}</pre>,
  });
  useInterrupt({ render: (props) => <Interrupt {...props} /> });
  return (
    <main style={{ height: "95vh" }}>
      <output>{JSON.stringify(agent.state)}</output>
      <CopilotChat threadId="t" messageView={location.search === "?stock" ? undefined : messageView} />
    </main>
  );
}

createRoot(document.getElementById("root")).render(
  <CopilotKitProvider runtimeUrl="/agui" headers={headers} enableInspector={false}>
    <Chat />
  </CopilotKitProvider>,
);
