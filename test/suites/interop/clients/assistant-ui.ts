import { HttpAgent } from "@ag-ui/client";
import { AssistantRuntimeProvider } from "@assistant-ui/core/react";
import {
  useAgUiInterrupts,
  useAgUiRuntime,
  useAgUiSetState,
  useAgUiState,
  useAgUiSteerAway,
  useAgUiSubmitInterruptResponses,
} from "@assistant-ui/react-ag-ui";
import { createElement } from "react";
import { headers, locate } from "../host.js";
import { callLine, nested } from "../transcript.js";
import { renderHook } from "./render.js";

function linesOf(messages) {
  return messages.flatMap(({ role, content }) =>
    content.flatMap(({ type, text, toolName, result, messages = [] }) => {
      if (type !== "tool-call") return text ? `${type === "text" ? role : type}: ${text}` : [];
      const results = result === undefined ? [] : [typeof result === "string" ? result : JSON.stringify(result)];
      return [callLine(toolName, results), ...linesOf(messages).map(nested)];
    }),
  );
}

export async function assistantUi(url, execute) {
  const agent = new HttpAgent({ url, headers, threadId: "t" });
  const errors = [];
  let runtime;
  function Provider({ children }) {
    runtime = useAgUiRuntime({ agent, onError: ({ message }) => errors.push(message) });
    return createElement(AssistantRuntimeProvider, { runtime }, children);
  }
  const hooks = await renderHook(
    () => ({
      interrupts: useAgUiInterrupts(),
      submit: useAgUiSubmitInterruptResponses(),
      steerAway: useAgUiSteerAway(),
      state: useAgUiState(),
      setState: useAgUiSetState(),
    }),
    (child) => createElement(Provider, null, child),
  );
  const tool = { type: "frontend", description: locate.description, parameters: { type: "object" }, execute };
  runtime.registerModelContextProvider({ getModelContext: () => ({ tools: { [locate.name]: tool } }) });
  const report = ({ message }) => errors.push(message);
  return {
    errors,
    thread: runtime.thread,
    say: (text) => runtime.thread.append(text),
    steerAway: (text) => void hooks.current.steerAway(text).catch(report),
    stop: () => runtime.thread.cancelRun(),
    isRunning: () => runtime.thread.getState().isRunning,
    lines: () => linesOf(runtime.thread.getState().messages),
    interrupts: () => hooks.current.interrupts,
    answer: (entries) => void hooks.current.submit(entries).catch(report),
    state: () => hooks.current.state,
    setState: (state) => hooks.current.setState(state),
    close: hooks.unmount,
  };
}
