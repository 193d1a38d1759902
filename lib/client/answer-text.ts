import type { Message } from "@ag-ui/core";

const isOwn = ({ subagentRunId }: Message) => subagentRunId === undefined;

/** Finds what the agent itself newly said. Some servers only stream it, some only restate it, and most do both. */
export class AnswerText {
  readonly #question: Message | undefined;
  /** How much of each assistant message the caller already had. */
  readonly #heard = new Map<string, number>();
  /** Each message as the run streamed it, whatever a snapshot has made of it since. */
  #streamed = new Map<string, Message>();
  /** The order of the last snapshot. The transcript has another, since it appends the messages that are new to it. */
  #places = new Map<string, number>();
  #canWithdraw = false;

  constructor(input: readonly Message[]) {
    this.#question = input.findLast((message) => message.role === "user" && isOwn(message));
    for (const message of input) {
      if (message.role === "assistant") this.#heard.set(message.id, message.content?.length ?? 0);
    }
  }

  /** From 1.0, a snapshot that leaves out streamed text takes it back. Before, it may only be out of date. */
  begin(protocolVersion: string | undefined): void {
    this.#streamed = new Map();
    this.#canWithdraw = protocolVersion !== undefined;
  }

  stream(message: Message | undefined): void {
    if (message && isOwn(message)) this.#streamed.set(message.id, message);
  }

  takeSnapshot(snapshot: readonly Message[]): void {
    this.#places = new Map(snapshot.map(({ id }, index) => [id, index]));
  }

  textIn(messages: readonly Message[]): string {
    const placeOf = ({ id }: Message) => this.#places.get(id) ?? Number.MAX_SAFE_INTEGER;
    const own = messages.filter(isOwn).sort((a, b) => placeOf(a) - placeOf(b));
    // In a snapshot that lacks the question, what follows the last user message is an earlier turn's answer.
    const said =
      this.#streamed.size === 0 || this.#holdsQuestion(own)
        ? own.slice(own.findLastIndex(({ role }) => role === "user") + 1)
        : own.filter(({ id }) => this.#streamed.has(id));
    return this.#join(said) || (this.#canWithdraw ? "" : this.#join([...this.#streamed.values()]));
  }

  /** A server may give the question an id of its own. */
  #holdsQuestion(messages: Message[]): boolean {
    const question = this.#question;
    if (!question || messages.some(({ id }) => id === question.id)) return true;
    return messages.findLast(({ role }) => role === "user")?.content === question.content;
  }

  #join(messages: Message[]): string {
    return messages
      .map((message) => (message.role === "assistant" ? message.content?.slice(this.#heard.get(message.id)) : ""))
      .filter(Boolean)
      .join("\n\n");
  }
}
