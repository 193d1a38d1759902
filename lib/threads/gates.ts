import { contentToText, type Message } from "@ag-ui/core";
import type { RunFacts } from "../../types/run.js";
import { inputEventOf } from "../bridge/input-event.js";
import { isInstruction } from "../conversation/match.js";
import { trailingUserIndex } from "../conversation/model-view.js";
import type { Failure } from "../conversation/turn-record.js";
import type { Turn } from "../turns/turn.js";

interface Gated {
  /** What the client wrote that the thread has not seen. */
  added: readonly Message[];
  /** The history that the model would see, with those. */
  history: readonly Message[];
  facts: RunFacts;
  /** The user message that is being answered. With none, the gates hear only of text that is new. */
  content?: string;
  /** Resolves when nobody is left to answer. */
  gone: Promise<unknown>;
}

/** Runs the `before:io.input` gates: first on any other text that the client has brought, together, and then on its message. */
export async function passInputGates(
  turn: Turn,
  { added, history, facts, content, gone }: Gated,
): Promise<Failure | undefined> {
  const asked = content === undefined ? undefined : history[trailingUserIndex(history)];
  const others = added.filter(
    (message) => message !== asked && message.role !== "tool" && message.role !== "activity" && !isInstruction(message),
  );
  const brought = others
    .flatMap((message) => [
      contentToText(message.content as string | undefined),
      ...((message.role === "assistant" && message.toolCalls?.map((call) => call.function.arguments)) || []),
    ])
    .filter(Boolean);
  for (const text of [
    ...(brought.length > 0 ? [brought.join("\n\n")] : []),
    ...(content === undefined ? [] : [content]),
  ]) {
    const verdict = turn.runtime.channel.gate("before:io.input", inputEventOf(turn, text, facts, history));
    const message = await Promise.race([verdict, gone.then(() => null)]);
    if (message !== undefined) return message === null ? undefined : { code: "vetoed", message };
  }
  return undefined;
}

/** Runs `before:tool.result` on the results that a client has brought. Resolves to the error for each that is withheld, by call. */
export async function screenResults(
  turn: Turn,
  added: readonly Message[],
  history: readonly Message[],
): Promise<Map<string, string>> {
  const withheld = new Map<string, string>();
  const results = added.filter((message) => message.role === "tool");
  if (results.length === 0) return withheld;
  const calls = history.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  const names = new Map(calls.map(({ id, function: { name } }) => [id, name]));
  await Promise.all(
    results.map(async ({ toolCallId, content, error }) => {
      const id = turn.log.conversation.current?.calls.get(toolCallId)?.hostId ?? toolCallId;
      const given = error ? { error, output: content } : { output: content };
      const screened = await turn.runtime.channel.screen(
        { turnId: turn.id, id, name: names.get(toolCallId) ?? "" },
        given,
      );
      if (screened !== given) withheld.set(toolCallId, screened.error as string);
    }),
  );
  return withheld;
}

/** The thread keeps the refusal in place of a withheld result, so that no later turn's model sees it either. */
export function withhold(added: readonly Message[], withheld: ReadonlyMap<string, string> | undefined): void {
  for (const message of withheld?.size ? added : []) {
    const error = message.role === "tool" ? withheld?.get(message.toolCallId) : undefined;
    if (error !== undefined) Object.assign(message, { content: error, error });
  }
}
