import type { AguiEvent, EventOf } from "../../types/protocol.js";
import { closerOf, type Opener } from "./ordering.js";
import { quote, Violation } from "./violation.js";

type Chunk = EventOf<"TEXT_MESSAGE_CHUNK" | "TOOL_CALL_CHUNK" | "REASONING_MESSAGE_CHUNK">;
type Fields = Partial<Record<string, unknown>>;

interface Form {
  start: string;
  content: string;
  id: string;
  /** What the opener says of the item, with each field's default. A later chunk may only repeat these. */
  describes: Fields;
  required: string[];
}

const FORMS: Record<Chunk["type"], Form> = {
  TEXT_MESSAGE_CHUNK: {
    start: "TEXT_MESSAGE_START",
    content: "TEXT_MESSAGE_CONTENT",
    id: "messageId",
    describes: { role: "assistant", name: undefined },
    required: ["messageId"],
  },
  TOOL_CALL_CHUNK: {
    start: "TOOL_CALL_START",
    content: "TOOL_CALL_ARGS",
    id: "toolCallId",
    describes: { toolCallName: undefined, parentMessageId: undefined },
    required: ["toolCallId", "toolCallName"],
  },
  REASONING_MESSAGE_CHUNK: {
    start: "REASONING_MESSAGE_START",
    content: "REASONING_MESSAGE_CONTENT",
    id: "messageId",
    describes: { role: "reasoning" },
    required: ["messageId"],
  },
};

const CLOSES_NOTHING = new Set([
  "RAW",
  "ACTIVITY_SNAPSHOT",
  "ACTIVITY_DELTA",
  "REASONING_ENCRYPTED_VALUE",
  "SUBAGENT_STARTED",
]);
const CLOSES_ALL = new Set(["RUN_STARTED", "RUN_FINISHED", "RUN_ERROR", "MESSAGES_SNAPSHOT"]);

function defined(fields: Fields): Fields {
  for (const key in fields) if (fields[key] === undefined) delete fields[key];
  return fields;
}

/** Expands `*_CHUNK` events into start, content and end. Each subagent, and the agent itself, has a lane. */
export class Chunks {
  readonly #lanes = new Map<string | undefined, Opener & Fields>();
  readonly #deliver: (event: AguiEvent) => void;

  constructor(deliver: (event: AguiEvent) => void) {
    this.#deliver = deliver;
  }

  /** Delivers the event, or those that it stands for, after the end of any chunked item that it closes. */
  accept(event: AguiEvent): void {
    if (event.type.endsWith("_CHUNK")) return this.#expand(event as Chunk);
    if (this.#lanes.size > 0 && !CLOSES_NOTHING.has(event.type)) {
      const owners = CLOSES_ALL.has(event.type) ? [...this.#lanes.keys()] : [(event as Chunk).subagentRunId];
      for (const owner of owners) this.close(owner);
    }
    this.#deliver(event);
  }

  /** The items that are being assembled. */
  get open(): Opener[] {
    return [...this.#lanes.values()];
  }

  close(owner: string | undefined): void {
    const opener = this.#lanes.get(owner);
    if (!opener) return;
    this.#lanes.delete(owner);
    this.#deliver(closerOf(opener));
  }

  #expand(chunk: Chunk & Fields): void {
    const form = FORMS[chunk.type];
    const continued = this.#continued(chunk, form);
    for (const field in continued && form.describes) {
      if (chunk[field] !== undefined && chunk[field] !== continued?.[field]) {
        throw new Violation(`the ${field} of ${chunk.type} contradicts the chunk that opened the item`);
      }
    }
    const opener = continued ?? this.#begin(chunk, form);
    const { delta, metadata } = chunk;
    const rawEvent: unknown = chunk.rawEvent;
    if (delta === undefined && rawEvent === undefined && (!continued || metadata === undefined)) return;
    const content: Fields = { type: form.content, [form.id]: opener[form.id], delta: delta ?? "" };
    if (opener.subagentRunId !== undefined) content.subagentRunId = opener.subagentRunId;
    if (metadata !== undefined) content.metadata = metadata;
    if (rawEvent !== undefined) content.rawEvent = rawEvent;
    this.#deliver(content as AguiEvent);
  }

  #continued(chunk: Chunk & Fields, form: Form): (Opener & Fields) | undefined {
    const id = chunk[form.id] as string | undefined;
    const fits = (opener?: Opener & Fields) =>
      opener?.type === form.start && (id === undefined || opener[form.id] === id);
    const own = this.#lanes.get(chunk.subagentRunId);
    if (fits(own)) return own;
    if (id === undefined && chunk.subagentRunId !== undefined) return undefined;
    const [other, another] = [...this.#lanes.values()].filter(fits);
    if (another) throw new Violation(`${chunk.type} could continue the work of more than one subagent`);
    if (other && chunk.subagentRunId !== undefined) {
      throw new Violation(`the subagentRunId of ${chunk.type} does not match the owner of ${quote(id ?? "")}`);
    }
    return other;
  }

  #begin(chunk: Chunk & Fields, form: Form): Opener & Fields {
    const absent = form.required.find((field) => chunk[field] === undefined);
    if (absent) throw new Violation(`the first ${chunk.type} of an item must have a ${absent}`);
    const { subagentRunId, metadata } = chunk;
    const fields: Fields = { type: form.start, [form.id]: chunk[form.id], subagentRunId, metadata };
    for (const field in form.describes) fields[field] = chunk[field] ?? form.describes[field];
    const opener = defined(fields) as Opener & Fields;
    this.close(subagentRunId);
    this.#deliver({ ...opener });
    this.#lanes.set(subagentRunId, opener);
    return opener;
  }
}
