import assert from "node:assert/strict";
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
import { headers, locate, TOKEN } from "../host.js";
import { openThread } from "../recipes/assistant-ui-thread.js";
import { callLine, eventually, nested } from "../transcript.js";
import { renderHook } from "./render.js";

export function linesOf(messages) {
  return messages.flatMap(({ role, content }) =>
    content.flatMap(({ type, text, toolName, result, messages = [] }) => {
      if (type !== "tool-call") return text ? `${type === "text" ? role : type}: ${text}` : [];
      const results = result === undefined ? [] : [typeof result === "string" ? result : JSON.stringify(result)];
      return [callLine(toolName, results), ...linesOf(messages).map(nested)];
    }),
  );
}

const bare = (url) => ({ agent: new HttpAgent({ url, headers, threadId: "t" }) });

/** `afterLoad` is awaited between reading the thread and showing it. */
export function withHistory(endpoint, { afterLoad = undefined } = {}) {
  const options = openThread(endpoint, TOKEN, "t");
  const { history } = options.adapters;
  return { ...options, adapters: { history: { ...history, load: () => history.load().finally(afterLoad) } } };
}

export const assistantUi =
  (optionsFor = bare) =>
  async (url, execute, settings?) => {
    const options = optionsFor(url, settings);
    const errors = [];
    let runtime;
    function Provider({ children }) {
      runtime = useAgUiRuntime({ ...options, onError: ({ message }) => errors.push(message) });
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
    await eventually(() => assert.ok(!runtime.thread.getState().isLoading || runtime.thread.getState().isRunning));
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
  };
