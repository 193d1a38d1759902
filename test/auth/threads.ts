import { openRun } from "../support/server.js";
import { eventsOf, runInput } from "./host.js";

/** One caller's requests about one thread. Each resolves to the events that it was sent. */
export function caller({ origin, post }, headers, threadId = "thread-1") {
  const input = (fields) => runInput({ threadId, ...fields });
  async function stream(path, fields) {
    const { status, text } = await post(path, headers, input(fields));
    if (status !== 200) throw Object.assign(new Error(text), { status });
    return eventsOf(text);
  }
  return {
    run: (fields) => stream("", fields),
    /** Answers the question that `events` ended on. */
    resume(events, fields) {
      const resume = [{ interruptId: interruptOf(events).id, status: "resolved", payload: { freeText: "yes" } }];
      return stream("", { messages: [], resume, ...fields });
    },
    connect: () => stream("/agent/default/connect", { messages: [] }),
    stop: () => post(`/agent/default/stop/${threadId}`, headers),
    /** Resolves once the run has begun, to a function that drops its socket. */
    open: async (path = "") => (await openRun(`${origin}/agui${path}`, input(), headers)).abort,
  };
}

export const interruptOf = (events) => events.at(-1).outcome?.interrupts?.[0];

/** Asks a question, then says whose run asked it and whose answered. */
export async function askingAgent(turn) {
  const askedBy = turn.principal.id;
  turn.text(`a secret of ${askedBy}`);
  await turn.ask({ prompt: "Go on?" });
  return { askedBy, answeredBy: turn.principal.id };
}
