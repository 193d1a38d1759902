import type { Message } from "@ag-ui/core";
import type { ModelMessage } from "../../types/run.js";
import type { Transcript } from "../protocol/transcript.js";
import { copyOfContent, type ErrorOf, isForModel, toModelView } from "./model-view.js";

const callsOf = (message: Message) => (message.role === "assistant" && message.toolCalls) || [];

/** The latest index from which the view can be rebuilt: no later than any change, or the call of any later result. */
function restartIndex(messages: readonly Message[], changed: Set<Message>): number {
  const answered = new Set<string>();
  let index = messages.length;
  while (index > 0 && changed.size + answered.size > 0) {
    const message = messages[--index] as Message;
    changed.delete(message);
    if (!isForModel(message)) continue;
    if (message.role === "tool") answered.add(message.toolCallId);
    for (const { id } of callsOf(message)) answered.delete(id);
  }
  return index;
}

/** The model's view of a transcript that is being written. An update builds only what has changed, and checks the rest at a glance. */
export class GrowingView {
  readonly #view: ModelMessage[] = [];
  /** What each message of the view says. A loop that adds to its prompt in place must not find that there next time. */
  readonly #contents: ModelMessage["content"][] = [];
  /** For each message of the transcript, and its end, how much of the view comes before. */
  readonly #starts = [0];
  #changes?: readonly Message[];
  #read = 0;

  update(transcript: Transcript, errorOf: ErrorOf): readonly ModelMessage[] {
    const { messages, changes } = transcript;
    // A message that changes again is not listed again, so the last one read may have.
    const from =
      changes === this.#changes ? restartIndex(messages, new Set(changes.slice(Math.max(0, this.#read - 1)))) : 0;
    this.#changes = changes;
    this.#read = changes.length;

    const rest = messages.slice(from);
    let length = (this.#view.length = this.#contents.length = this.#starts[from] as number);
    this.#view.forEach((message, index) => {
      const content = copyOfContent(this.#contents[index]);
      // The loop may have frozen it.
      if (message.content !== content) Reflect.set(message, "content", content);
    });
    this.#starts.length = from + 1;
    for (const message of rest) {
      if (isForModel(message) && message.role !== "tool") length += 1 + callsOf(message).length;
      this.#starts.push(length);
    }
    for (const message of toModelView(rest, errorOf)) {
      this.#view.push(message);
      this.#contents.push(copyOfContent(message.content));
    }
    return this.#view;
  }
}
