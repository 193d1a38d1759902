import type { AssistantMessage, ReasoningMessage, ToolCall } from "@ag-ui/core";
import type { TextBlock } from "../../types/providers.js";
import type { Outcome } from "./content.js";
import { digest, modelNaming, type Naming, renameKeys } from "./names.js";
import { type Envelope, type Issuer, parseObject, unseal } from "./signature.js";
import { textBlocks, wellFormed, wellFormedJson } from "./text.js";

export interface CallPart {
  type: "call";
  id: string;
  name: string;
  /** The arguments: an object, as the model wrote it, with every digit. */
  json: string;
}

/** Something that the model said, with the signature that this provider put on it. */
export type ReplyPart = Omit<Envelope, "place"> & (TextBlock | { type: "reasoning"; text: string } | CallPart);

export type Result<Part> = Outcome<Part> & { id: string; name: string };

/** One response of the model, with a result for each of its calls. */
export interface ModelStep<ResultPart> {
  role: "assistant";
  parts: ReplyPart[];
  results: Result<ResultPart>[];
}

export type Step<UserPart, ResultPart> = { role: "user"; parts: (TextBlock | UserPart)[] } | ModelStep<ResultPart>;

/** The parts up to the last that `canEnd` a response. The Responses API refuses reasoning that led to nothing. */
export function endingIn(parts: ReplyPart[], canEnd: (part: ReplyPart) => boolean): ReplyPart[] {
  return parts.slice(0, parts.findLastIndex(canEnd) + 1);
}

/** What an API asks of a history. */
export interface HistoryRules {
  issuer: Issuer;
  /** The call ids that it accepts. */
  callId: RegExp;
  /** Set where the user may not speak straight after a result, as at Mistral. */
  answersResults?: boolean;
}

/** A history in the order that every API accepts: the user first, no step empty, and every call answered. */
export class Steps<UserPart, ResultPart> {
  readonly #steps: Step<UserPart, ResultPart>[] = [];
  /** By the history's call id, the results that have yet to be filled in. */
  readonly #unanswered = new Map<string, Result<ResultPart>[]>();
  readonly #callIds = new Set<string>();
  /** Reasoning is sent only along with the text or call that it led to. */
  #reasoning: ReplyPart[] = [];
  /** Whether that reasoning began a response. */
  #opensResponse = false;

  constructor(
    private readonly rules: HistoryRules,
    private readonly namings: ReadonlyMap<string, Naming>,
  ) {}

  user(parts: (TextBlock | UserPart)[]): void {
    this.#reasoning = [];
    this.#opensResponse = false;
    this.#addUser(parts);
  }

  reasoning({ content, encryptedValue }: ReasoningMessage): void {
    const { place, ...signed } = unseal(this.rules.issuer, encryptedValue);
    const part: ReplyPart = { type: "reasoning", text: wellFormed(content), ...signed };
    const last = this.#steps.at(-1);
    if (place === "after-call" && last?.role === "assistant") return void last.parts.push(part);
    // Reasoning that was still waiting came from an attempt that failed.
    if (place === "first") [this.#reasoning, this.#opensResponse] = [[], true];
    this.#reasoning.push(part);
  }

  assistant({ content, toolCalls = [], encryptedValue }: AssistantMessage): void {
    const texts = textBlocks(content);
    if (texts.length === 0 && toolCalls.length === 0) return;
    const { signature, place } = unseal(this.rules.issuer, encryptedValue);
    const step = this.#stepFor(place ?? unseal(this.rules.issuer, toolCalls[0]?.encryptedValue).place);
    for (const thought of this.#reasoning.splice(0)) step.parts.push(thought);
    for (const text of texts) step.parts.push({ ...text, signature });
    for (const { id } of toolCalls) this.#unanswered.set(id, []);
    for (const call of toolCalls) this.#addCall(step, call);
  }

  result(callId: string, outcome: Outcome<ResultPart>): void {
    Object.assign(this.#unanswered.get(callId)?.shift() ?? {}, outcome);
  }

  end(): Step<UserPart, ResultPart>[] {
    this.#ensureModelIsNext();
    return this.#steps;
  }

  #addUser(parts: (TextBlock | UserPart)[]): void {
    if (parts.length === 0) return;
    const last = this.#steps.at(-1);
    if (last?.role === "user") return parts.forEach((part) => last.parts.push(part));
    if (last?.results.length && this.rules.answersResults)
      this.#steps.push({ role: "assistant", parts: textBlocks("Understood."), results: [] });
    this.#steps.push({ role: "user", parts });
  }

  /** APIs refuse an empty history, and either refuse one that ends with the model's words or carry on mid-sentence. */
  #ensureModelIsNext(): void {
    const last = this.#steps.at(-1);
    if (!last || (last.role === "assistant" && last.results.length === 0)) this.#addUser(textBlocks("Continue."));
  }

  /** A new response is preceded by just what its request ended with, so that the prefix stays the same. */
  #stepFor(place: Envelope["place"]): ModelStep<ResultPart> {
    const last = this.#steps.at(-1);
    const opens = this.#opensResponse;
    this.#opensResponse = false;
    if (last?.role === "assistant" && !opens && (place === "after-call" || last.results.length === 0)) return last;
    this.#ensureModelIsNext();
    const step: ModelStep<ResultPart> = { role: "assistant", parts: [], results: [] };
    this.#steps.push(step);
    return step;
  }

  #addCall(step: ModelStep<ResultPart>, { id: givenId, function: called, encryptedValue }: ToolCall): void {
    const id = this.#usableId(givenId);
    const { name, keys } = this.namings.get(called.name) ?? modelNaming(called.name);
    // Servers parse the arguments in a history, and one malformed call would fail every later request.
    const json = parseObject(called.arguments) ? renameKeys(wellFormedJson(called.arguments), keys) : "{}";
    const { signature } = unseal(this.rules.issuer, encryptedValue);
    step.parts.push({ type: "call", id, name, json, signature });
    const result = { id, name, failed: true, content: "The call has no result." };
    step.results.push(result);
    this.#unanswered.get(givenId)?.push(result);
  }

  /**
   * A replacement depends only on what came before it, so that requests keep a common prefix for the cache. It has the
   * nine letters and digits that Mistral demands.
   */
  #usableId(given: string): string {
    let id = given;
    while (!this.rules.callId.test(id) || this.#callIds.has(id)) id = digest(`${this.#callIds.size} ${id}`).slice(0, 9);
    this.#callIds.add(id);
    return id;
  }
}
