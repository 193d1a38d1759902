import { createHash } from "node:crypto";
import type { AssistantMessage, ContentPart, ToolMessage } from "@ag-ui/core";
import type { ObjectSchema, PromptOptions, PromptSource, TextBlock } from "../../types/providers.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import { enclose } from "./boundary.js";
import { type Media, plainText, readContent, textBlocks } from "./content.js";
import { type Issuer, parseObject, unwrapSignature } from "./signature.js";

/** What sets one API's prompts apart. */
export interface Dialect<UserPart, ResultPart> {
  issuer: Issuer;
  /** The call ids that the API accepts. */
  callId: RegExp;
  userMedia(this: void, media: Media): UserPart | undefined;
  resultMedia(this: void, media: Media): ResultPart | undefined;
}

/** Something that the model said, with the signature that this provider put on it. */
export type ReplyPart = { signature?: JsonObject } & (
  TextBlock | { type: "reasoning"; text: string } | { type: "call"; id: string; name: string; args: JsonObject }
);

export interface Result<Part> {
  id: string;
  name: string;
  failed: boolean;
  /** Text, unless the result holds media. A failure is always text. */
  content: string | (TextBlock | Part)[];
}

export type Entry<UserPart, ResultPart> =
  | { role: "user"; parts: (TextBlock | UserPart)[] }
  | { role: "assistant"; parts: ReplyPart[] }
  | { role: "tool"; parts: Result<ResultPart>[] };

/** A turn in the shape that every API wants: no entry is empty, neighbours differ in role, and the model is next. */
interface Prompt<UserPart, ResultPart> {
  system?: string;
  entries: Entry<UserPart, ResultPart>[];
  tools?: { name: string; description: string; parameters: ObjectSchema }[];
}

const noteSkipped = ({ type }: ContentPart) => textBlocks(`[An attached ${type} was left out: you cannot read it.]`);

/** A failed result's content may repeat its error, add to it or be empty. Anthropic refuses an empty failure. */
function describeFailure(error: string, content = ""): string {
  return (content.includes(error) ? content : `${error}\n\n${content}`).trim() || "The call failed.";
}

class Conversation<UserPart, ResultPart extends { type: string }> {
  readonly entries: Entry<UserPart, ResultPart>[] = [];
  /** By the history's id, the newest call that had it. */
  readonly #calls = new Map<string, { id: string; name: string }>();
  #callCount = 0;
  /** Reasoning is sent only along with the text or call that it led to. */
  #reasoning: ReplyPart[] = [];

  constructor(
    private readonly dialect: Dialect<UserPart, ResultPart>,
    private readonly media: { mediaTypes?: readonly string[]; provider?: string },
  ) {}

  user(content: string | readonly ContentPart[]): void {
    this.#reasoning = [];
    const parts = readContent(content, { ...this.media, spell: this.dialect.userMedia }, noteSkipped);
    this.#append({ role: "user", parts });
  }

  reasoning(text: string, encryptedValue?: string): void {
    this.#reasoning.push({ type: "reasoning", text, signature: this.#signature(encryptedValue) });
  }

  assistant({ content, toolCalls = [], encryptedValue }: AssistantMessage): void {
    const parts: ReplyPart[] = textBlocks(content).map((text) => ({
      ...text,
      signature: this.#signature(encryptedValue),
    }));
    for (const { id, function: called, encryptedValue } of toolCalls) {
      const call = { id: this.#usableId(id), name: called.name };
      this.#calls.set(id, call);
      // Servers parse the arguments in a history, and one malformed call would fail every later request.
      const args = parseObject(called.arguments) ?? {};
      parts.push({ type: "call", ...call, args, signature: this.#signature(encryptedValue) });
    }
    if (parts.length > 0) this.#append({ role: "assistant", parts: [...this.#reasoning.splice(0), ...parts] });
  }

  result({ toolCallId, content, error }: ToolMessage): void {
    const call = this.#calls.get(toolCallId);
    if (!call) return;
    const failed = error !== undefined;
    const parts = readContent(content, { ...this.media, spell: failed ? () => undefined : this.dialect.resultMedia });
    const text = plainText(parts);
    const shown = failed ? describeFailure(error, text) : (text ?? parts);
    this.#append({ role: "tool", parts: [{ ...call, failed, content: shown }] });
  }

  #append(entry: Entry<UserPart, ResultPart>): void {
    const last = this.entries.at(-1);
    if (last?.role === entry.role) for (const part of entry.parts) (last.parts as unknown[]).push(part);
    else if (entry.parts.length > 0) this.entries.push(entry);
  }

  /** A replacement depends only on what came before it, so that requests keep a common prefix for the cache. */
  #usableId(id: string): string {
    const position = this.#callCount++;
    if (this.dialect.callId.test(id) && !this.#calls.has(id)) return id;
    return `call_${createHash("sha256").update(`${position} ${id}`).digest("hex").slice(0, 24)}`;
  }

  #signature(encryptedValue?: string): JsonObject | undefined {
    return unwrapSignature(this.dialect.issuer, encryptedValue);
  }
}

function objectSchema(parameters: unknown): ObjectSchema {
  const declared = isObject(parameters) && Object.keys(parameters).length > 0;
  return { ...(declared ? parameters : { properties: {} }), type: "object" };
}

export function buildPrompt<UserPart, ResultPart extends { type: string }>(
  turn: PromptSource,
  { system, trustClientInstructions, ...media }: PromptOptions & { provider?: string },
  dialect: Dialect<UserPart, ResultPart>,
): Prompt<UserPart, ResultPart> {
  const trusted = trustClientInstructions ? turn.clientInstructions : [];
  const instructions = trusted.map(({ content }) => enclose("client_instructions", content));
  const context = turn.context.map(
    ({ description, value }) => `<context>${enclose("description", description)}${enclose("value", value)}</context>`,
  );

  const conversation = new Conversation(dialect, media);
  conversation.user(context.join("\n"));
  for (const message of turn.messages) {
    if (message.role === "user") conversation.user(message.content);
    else if (message.role === "reasoning") conversation.reasoning(message.content, message.encryptedValue);
    else if (message.role === "assistant") conversation.assistant(message);
    else conversation.result(message);
  }
  // APIs refuse an empty history, and either refuse one that ends with the model's words or carry on mid-sentence.
  if ((conversation.entries.at(-1)?.role ?? "assistant") === "assistant") conversation.user("Continue.");

  const tools = turn.tools.map(({ name, description, parameters }) => ({
    name,
    description,
    parameters: objectSchema(parameters),
  }));
  return {
    system: [system, ...instructions].filter(Boolean).join("\n\n") || undefined,
    entries: conversation.entries,
    tools: tools.length > 0 ? tools : undefined,
  };
}
