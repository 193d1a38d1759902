import type { TokenUsage } from "@ag-ui/core";
import type { AguiEvent } from "../../types/protocol.js";
import { toInterrupt } from "../conversation/interrupts.js";
import { messagesSnapshot, stateSnapshot } from "../conversation/snapshots.js";
import type { Stream, Terminal } from "../streams/stream.js";
import type { Home } from "./core.js";
import { NOT_STORED } from "./failures.js";

/** The snapshots that go before an interrupt, for streams that have followed the run. */
export function beforeInterrupt({ conversation, runtime }: Home, repair: AguiEvent[]): AguiEvent[] {
  const { messages } = conversation;
  // They have seen everything, and assistant-ui shows a subagent's work twice if it is restated.
  const restates = runtime.oneWaitPerRun || messages.every(({ subagentRunId }) => subagentRunId === undefined);
  return [
    ...stateSnapshot(conversation, runtime.settings.emitState),
    ...(restates ? messagesSnapshot(messages) : repair),
  ];
}

/**
 * Ends runs on what the thread is waiting for, if anything. An interrupt is stored before it is sent, so one that a
 * user sees can be answered on any replica. `lead` gives the events that go just before the terminal one.
 */
export async function raise(
  thread: Home,
  streams: readonly Stream[],
  lead: (interrupted: boolean) => AguiEvent[],
  { usage, problems }: { usage?: TokenUsage[]; problems?: ReadonlyMap<string, string> },
): Promise<Terminal> {
  const { waits, calls, transcript } = thread.conversation;
  const raised = waits.interrupts(thread.runtime.oneWaitPerRun);
  const events = lead(raised.length > 0);
  const undo = { delivered: waits.delivered, calls: calls.pending.filter((call) => !call.delivered) };
  if (streams.length > 0 && waits.open.length > 0) {
    for (const call of undo.calls) call.delivered = true;
    if (waits.deliver(raised) || undo.calls.length > 0) thread.dirty = true;
  }

  const interrupts = raised.map((wait) => {
    const interrupt = toInterrupt(wait, transcript.call(wait.toolCallId ?? ""));
    const error = problems?.get(wait.id);
    return error ? { ...interrupt, metadata: { ...interrupt.metadata, error } } : interrupt;
  });
  let terminal: Terminal = {
    outcome: interrupts.length > 0 ? { type: "interrupt", interrupts } : { type: "success" },
    usage,
  };
  if (thread.dirty && !(await thread.save()) && interrupts.length > 0) {
    waits.delivered = undo.delivered;
    for (const call of undo.calls) call.delivered = false;
    terminal = { ...NOT_STORED, usage };
  }
  for (const stream of streams) stream.end("code" in terminal ? [] : events, terminal);
  return terminal;
}
