import { randomUUID } from "node:crypto";
import type { TokenUsage } from "@ag-ui/core";
import type { PipeItem } from "../../types/agent.js";
import type { JsonObject } from "../protocol/json.js";
import { checkFinish } from "./finish.js";
import { type Naming, realNaming, renameKeys } from "./names.js";
import { ResponseDigest } from "./response-digest.js";
import { type Envelope, type Issuer, parseObject, seal } from "./signature.js";

type Counts = Omit<TokenUsage, "provider" | "model" | "totalTokens">;

/** A model's response, as the items that `turn.pipe` reads. */
export class Reply {
  /** What has been made since the stream last took from it. */
  readonly items: PipeItem[] = [];
  /** See {@link Envelope.request}. */
  request: Envelope["request"];
  /** The place of the next message in the response. */
  #place: Envelope["place"] = "first";
  /** The place of the next call. One that has only calls before it shares their message, and needs no mark. */
  #callPlace: Envelope["place"];
  readonly #openCalls = new Map<string, Envelope>();
  /** Arguments whose keys are stand-ins, which are held back until they are whole. */
  readonly #heldArgs = new Map<string, { json: string; keys: Naming["keys"] }>();
  readonly #openThoughts = new Map<string, Envelope>();
  /** Text has a message of its own only when something must be stored with it. Bare strings are faster. */
  #openText: { messageId: string; place: Envelope["place"] } | undefined;
  #said = new ResponseDigest();
  #usage: { model: string | undefined; counts: Counts } | undefined;
  /** The part of the counts that has been reported ahead of the rest. */
  #early: Counts = {};

  constructor(
    private readonly issuer: Issuer,
    private readonly provider: string | undefined,
  ) {}

  text(delta: string | null | undefined): void {
    if (!delta) return;
    this.#said.add(delta);
    if (this.#place === "first") this.#place = undefined;
    else if (this.#place && !this.#openText) this.startText();
    const messageId = this.#openText?.messageId;
    this.items.push(messageId ? { type: "TEXT_MESSAGE_CONTENT", messageId, delta } : delta);
  }

  startText(): void {
    const place = this.#startMessage();
    const messageId = randomUUID();
    this.#openText = { messageId, place: place === "first" ? undefined : place };
    this.items.push({ type: "TEXT_MESSAGE_START", messageId, role: "assistant" });
  }

  endText(signature?: JsonObject): void {
    if (!this.#openText) return;
    const { messageId, place } = this.#openText;
    this.#openText = undefined;
    this.items.push({ type: "TEXT_MESSAGE_END", messageId });
    this.#seal("message", messageId, { place, signature });
  }

  /** Returns the new message's id. */
  startReasoning(): string {
    const messageId = randomUUID();
    this.#openThoughts.set(messageId, { place: this.#startMessage(), request: this.request });
    this.#said.open("reasoning");
    this.items.push(
      { type: "REASONING_START", messageId },
      { type: "REASONING_MESSAGE_START", messageId, role: "reasoning" },
    );
    return messageId;
  }

  reasoning(messageId: string, delta: string | undefined): void {
    if (!delta) return;
    this.#said.add(delta);
    this.items.push({ type: "REASONING_MESSAGE_CONTENT", messageId, delta });
  }

  endReasoning(messageId: string, signature?: JsonObject): void {
    this.items.push({ type: "REASONING_MESSAGE_END", messageId });
    this.#seal("message", messageId, { ...this.#openThoughts.get(messageId), said: this.#said.digest, signature });
    this.#openThoughts.delete(messageId);
    this.items.push({ type: "REASONING_END", messageId });
  }

  /** Returns the call's id: the model's, unless it gave none or gave the same one to two calls. */
  startCall(id: string | null | undefined, name: string): string {
    this.endText();
    const toolCallId = id && !this.#openCalls.has(id) ? id : `call_${randomUUID().replaceAll("-", "")}`;
    this.#said.open(id ?? "", name);
    this.#openCalls.set(toolCallId, { place: this.#callPlace });
    this.#place = "after-call";
    const { name: toolCallName, keys } = realNaming(name);
    if (keys.size > 0) this.#heldArgs.set(toolCallId, { json: "", keys });
    this.items.push({ type: "TOOL_CALL_START", toolCallId, toolCallName });
    this.signCall(toolCallId, undefined);
    return toolCallId;
  }

  args(toolCallId: string, delta: string | undefined): void {
    if (!delta) return;
    this.#said.add(delta);
    const held = this.#heldArgs.get(toolCallId);
    if (held) held.json += delta;
    else this.items.push({ type: "TOOL_CALL_ARGS", toolCallId, delta });
  }

  /** Adds to the call's signature. */
  signCall(toolCallId: string, signature: JsonObject | undefined): void {
    const envelope = this.#openCalls.get(toolCallId) ?? {};
    if (signature) envelope.signature = { ...envelope.signature, ...signature };
    this.#seal("tool-call", toolCallId, envelope);
  }

  endCall(toolCallId: string): void {
    const held = this.#heldArgs.get(toolCallId);
    this.#heldArgs.delete(toolCallId);
    if (held?.json) {
      const delta = parseObject(held.json) ? renameKeys(held.json, held.keys) : held.json;
      this.items.push({ type: "TOOL_CALL_ARGS", toolCallId, delta });
    }
    if (this.#openCalls.delete(toolCallId)) this.items.push({ type: "TOOL_CALL_END", toolCallId });
  }

  /** Notes the start of a block that makes no item. The history joins neighbouring texts, and lacks any other such block. */
  noteBlock(kind: "text" | "other"): void {
    this.#said.open(kind);
  }

  endMessages(): void {
    this.endText();
    for (const id of this.#openThoughts.keys()) this.endReasoning(id);
  }

  /** Ends the calls only now, because until the finish reason nothing says that their arguments are whole. */
  finish(reason: string | null | undefined, explanation?: string | null): void {
    checkFinish(reason, explanation);
    this.endMessages();
    for (const id of this.#openCalls.keys()) this.endCall(id);
    this.#startOver();
  }

  /** Makes everything so far safe from {@link withdraw}. */
  keep(): void {
    this.items.push({ mark: true });
  }

  /** Takes back the response so far, because the SDK is trying again. */
  withdraw(): void {
    if (this.#place !== "first") this.items.push({ reset: true });
    this.#startOver();
  }

  /** Replaces the counts so far. One that the provider did not report stays absent. */
  count(model: string | undefined, counts: { [Key in keyof Counts]: number | null | undefined }): void {
    const reported: Counts = Object.fromEntries(
      Object.entries(counts).filter(([, count]) => Number.isSafeInteger(count) && Number(count) >= 0),
    );
    if (Object.keys(reported).length > 0) this.#usage = { model, counts: reported };
  }

  /** Reports what the prompt cost at once, since a turn that is stopped reads nothing more from its source. */
  reportInput(): void {
    const { outputTokens, reasoningTokens, ...input } = this.#usage?.counts ?? {};
    if (!input.inputTokens) return;
    this.#report(input);
    this.#early = input;
  }

  /** Reports the rest of the response's counts. */
  reportUsage(): void {
    if (this.#usage) this.#report(this.#usage.counts);
    this.#usage = undefined;
    this.#early = {};
  }

  /** A turn adds up its reports, so each holds only what is new. */
  #report(counts: Counts): void {
    const { provider } = this;
    const model = this.#usage?.model;
    const usage: TokenUsage = { ...(provider && { provider }), ...(model && { model }) };
    for (const [key, count] of Object.entries(counts) as [keyof Counts, number][])
      usage[key] = Math.max(0, count - (this.#early[key] ?? 0));
    // Only the last report has a total, and that is the whole response's.
    if (counts.inputTokens !== undefined && counts.outputTokens !== undefined)
      usage.totalTokens = counts.inputTokens + counts.outputTokens;
    this.items.push({ usage });
  }

  #startOver(): void {
    for (const open of [this.#openCalls, this.#openThoughts, this.#heldArgs]) open.clear();
    this.#place = "first";
    this.#callPlace = this.#openText = undefined;
    this.#said = new ResponseDigest();
  }

  /** Returns the message's place. */
  #startMessage(): Envelope["place"] {
    this.endText();
    const place = this.#place;
    if (place === "after-call") this.#callPlace = place;
    else this.#place = undefined;
    return place;
  }

  #seal(subtype: "message" | "tool-call", entityId: string, envelope: Envelope): void {
    if (!envelope.signature && envelope.place !== "after-call") return;
    const encryptedValue = seal(this.issuer, envelope);
    this.items.push({ type: "REASONING_ENCRYPTED_VALUE", subtype, entityId, encryptedValue });
  }
}
