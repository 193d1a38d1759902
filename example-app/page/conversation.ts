import { type BaseEvent, randomUUID, type ResumeEntry, type ToolCall } from "@ag-ui/client";
import { DeskAgent } from "./desk-agent.js";
import { pageTools, runPageTool } from "./tools.js";

const TIMELINE_ROWS = 200;
const tools = pageTools.map(({ execute, ...definition }) => definition);

/** Neighbouring events of one type share a row, which keeps the last of them. */
export interface TimelineRow {
  key: number;
  event: BaseEvent;
  count: number;
}

/** One thread, as the page needs it. The client holds the messages, the state and the open interrupts. */
export class Conversation {
  readonly agent: DeskAgent;
  readonly subagentNames = new Map<string, string>();
  /** The answers given so far. The open interrupts have to be answered together. */
  readonly answers = new Map<string, ResumeEntry>();
  timeline: TimelineRow[] = [];
  busy = false;
  /** Why the last run ended early, if it did. */
  notice = "";
  readonly #onChange: () => void;
  #pendingCallIds: string[] = [];
  #streamEnded = true;

  constructor(threadId: string, onChange: () => void) {
    this.agent = new DeskAgent(threadId);
    this.#onChange = onChange;
    this.agent.subscribe({
      onMessagesChanged: onChange,
      onStateChanged: onChange,
      onEvent: ({ event }) => this.#record(event),
      onSubagentStartedEvent: ({ event }) => void this.subagentNames.set(event.subagentRunId, event.name),
      onRunErrorEvent: ({ event }) => void (this.notice = event.message),
      onRunFinishedEvent: (finish) => {
        if (finish.outcome === "success") this.#pendingCallIds = finish.pendingToolCallIds;
        if (finish.outcome === "cancelled") this.notice = "Stopped.";
      },
    });
  }

  findCall(id: string | undefined): ToolCall | undefined {
    const calls = this.agent.messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
    return calls.find((call) => call.id === id);
  }

  restore(): Promise<void> {
    return this.#follow(() => this.agent.connectAgent());
  }

  send(content: string): Promise<void> {
    this.agent.addMessage({ id: randomUUID(), role: "user", content });
    return this.#follow(() => this.agent.runAgent({ tools }));
  }

  async answer(entry: ResumeEntry): Promise<void> {
    this.answers.set(entry.interruptId, entry);
    if (this.answers.size < this.agent.pendingInterrupts.length) return this.#onChange();
    await this.#follow(() => this.agent.runAgent({ tools, resume: [...this.answers.values()] }));
    // The server raises an interrupt again when its answer does not fit, and says why.
    const problem = this.agent.pendingInterrupts.find(({ metadata }) => metadata?.error)?.metadata?.error;
    if (problem) this.notice = `That answer was not accepted: ${problem}`;
    this.answers.clear();
    this.#onChange();
  }

  async stop(): Promise<void> {
    if (this.busy) return this.agent.stop().catch((error: Error) => this.#fail(error));
    // A waiting turn has no stream on which to report its end, so the thread is read again.
    this.answers.clear();
    await this.#follow(async () => {
      await this.agent.stop();
      await this.agent.connectAgent();
      this.notice = "Stopped.";
    });
  }

  /** Follows a run, and then as many more as it takes to answer the calls to this page's tools. */
  async #follow(start: () => Promise<unknown>): Promise<void> {
    this.busy = true;
    this.notice = "";
    this.#onChange();
    try {
      await start();
      while (this.#answerPageCalls()) await this.agent.runAgent({ tools });
      if (!this.#streamEnded) throw new Error("The connection was lost. Reload to catch up.");
    } catch (error) {
      this.#fail(error as Error);
    }
    this.busy = false;
    this.#onChange();
  }

  #answerPageCalls(): boolean {
    const calls = this.#pendingCallIds.splice(0).flatMap((id) => this.findCall(id) ?? []);
    for (const call of calls) {
      this.agent.addMessage({ id: randomUUID(), role: "tool", toolCallId: call.id, ...runPageTool(call) });
    }
    return calls.length > 0;
  }

  #fail(error: Error & { status?: number }): void {
    if (error.status === 401) this.notice = "Your session has ended. Reload to sign in again.";
    else this.notice = error instanceof TypeError ? "The server cannot be reached. Reload to catch up." : error.message;
    this.#onChange();
  }

  #record(event: BaseEvent): void {
    this.#streamEnded = event.type === "RUN_FINISHED" || event.type === "RUN_ERROR";
    const last = this.timeline.at(-1);
    if (last?.event.type === event.type) Object.assign(last, { event, count: last.count + 1 });
    else this.timeline = [...this.timeline.slice(1 - TIMELINE_ROWS), { key: (last?.key ?? 0) + 1, event, count: 1 }];
    this.#onChange();
  }
}
