import type { PipeItem } from "../../../types/agent.js";
import type { ModelStream, ProviderOptions } from "../../../types/providers.js";
import { optionsChecker, strictObject } from "../../options/check.js";
import type { JsonObject } from "../../protocol/json.js";
import { reported } from "../finish.js";
import { providerKeys } from "../options.js";
import { Reply } from "../reply.js";
import { type Reader, readStream } from "../source.js";
import { takeFingerprint } from "./fingerprint.js";

interface Usage {
  input_tokens?: number | null;
  output_tokens?: number | null;
  cache_read_input_tokens?: number | null;
  cache_creation_input_tokens?: number | null;
  output_tokens_details?: { thinking_tokens?: number } | null;
}

type BlockStart =
  | { type: "text"; text: string }
  | { type: "thinking"; thinking: string; signature?: string }
  | { type: "redacted_thinking"; data: string }
  | { type: "tool_use"; id: string; name: string; input?: JsonObject };

interface BlockDelta {
  text?: string;
  thinking?: string;
  signature?: string;
  partial_json?: string;
}

interface Stop {
  stop_reason?: string | null;
  stop_details?: { explanation?: string | null } | null;
}

type StreamEvent =
  | { type: "message_start"; message: { model?: string; usage?: Usage } }
  | { type: "content_block_start"; index: number; content_block: BlockStart }
  | { type: "content_block_delta"; index: number; delta: BlockDelta }
  | { type: "content_block_stop"; index: number }
  | { type: "message_delta"; delta: Stop; usage?: Usage }
  | { type: "error"; error: unknown };

/** An open content block. */
interface Block {
  extend(delta: BlockDelta): void;
  stop?(): void;
}

const checkOptions = optionsChecker("fromAnthropic", strictObject(providerKeys));

/** Returns nothing for the blocks of tools that Anthropic runs itself, which the loop must not answer. */
function openBlock(reply: Reply, start: BlockStart): Block | undefined {
  switch (start.type) {
    case "text":
      reply.noteBlock("text");
      reply.text(start.text);
      return { extend: ({ text }) => reply.text(text) };
    case "thinking": {
      const id = reply.startReasoning();
      let { signature } = start;
      reply.reasoning(id, start.thinking);
      return {
        extend(delta) {
          reply.reasoning(id, delta.thinking);
          signature = delta.signature ?? signature;
        },
        stop: () => reply.endReasoning(id, signature ? { signature } : undefined),
      };
    }
    case "redacted_thinking":
      reply.endReasoning(reply.startReasoning(), { data: start.data });
      return undefined;
    case "tool_use": {
      const id = reply.startCall(start.id, start.name);
      let streamed = false;
      return {
        extend({ partial_json }) {
          streamed ||= Boolean(partial_json);
          reply.args(id, partial_json);
        },
        stop() {
          if (!streamed) reply.args(id, JSON.stringify(start.input ?? {}));
        },
      };
    }
    default:
      reply.noteBlock("other");
  }
}

class EventReader implements Reader<StreamEvent> {
  readonly bridge = "fromAnthropic";
  readonly #blocks = new Map<number, Block | undefined>();
  #model: string | undefined;
  #usage: Usage = {};
  #stop: Stop = {};

  constructor(readonly reply: Reply) {}

  read(event: StreamEvent): void {
    switch (event.type) {
      case "content_block_delta":
        return this.#blocks.get(event.index)?.extend(event.delta);
      case "content_block_start":
        this.#blocks.set(event.index, openBlock(this.reply, event.content_block));
        return;
      case "content_block_stop":
        return this.#blocks.get(event.index)?.stop?.();
      case "message_start":
        this.#model = event.message.model;
        this.#count(event.message.usage);
        return this.reply.reportInput();
      case "message_delta":
        if (event.delta.stop_reason) this.#stop = event.delta;
        return this.#count(event.usage);
      case "error":
        throw reported(event.error);
    }
  }

  end(): void {
    this.reply.finish(this.#stop.stop_reason, this.#stop.stop_details?.explanation);
  }

  /** Counts are cumulative, a null one is unchanged, and `input_tokens` leaves out the cache. */
  #count(update: Usage = {}): void {
    const usage = this.#usage;
    Object.assign(usage, Object.fromEntries(Object.entries(update).filter(([, count]) => count !== null)));
    const { input_tokens: fresh, cache_read_input_tokens: read, cache_creation_input_tokens: written } = usage;
    this.reply.count(this.#model, {
      inputTokens: typeof fresh === "number" ? fresh + (read ?? 0) + (written ?? 0) : undefined,
      outputTokens: usage.output_tokens,
      reasoningTokens: usage.output_tokens_details?.thinking_tokens,
      cachedInputTokens: read,
      cacheWriteInputTokens: written,
    });
  }
}

/**
 * A Messages stream as a source for `turn.pipe`. It throws unless the stream holds a whole answer.
 *
 * @example
 * const stream = anthropic.messages.create({ model, max_tokens: 4096, ...toAnthropic(turn) }, { signal: turn.signal });
 * const { toolCalls } = await turn.pipe(fromAnthropic(stream));
 */
export function fromAnthropic(
  stream: ModelStream<{ type: string }>,
  options: ProviderOptions = {},
): AsyncIterable<PipeItem> {
  checkOptions(options);
  const { provider = "anthropic" } = options;
  const reply = new Reply(`anthropic/${provider}`, provider);
  reply.request = takeFingerprint();
  return readStream(stream, new EventReader(reply));
}
