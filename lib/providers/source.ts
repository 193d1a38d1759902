import type { PipeItem } from "../../types/agent.js";
import type { ModelStream } from "../../types/providers.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import { asModelError } from "./finish.js";
import type { Reply } from "./reply.js";

/** How the stream that each bridge reads begins. */
const OPENINGS = {
  fromOpenAI: (chunk: JsonObject) => "choices" in chunk,
  fromOpenAIResponses: ({ type }: JsonObject) => typeof type === "string" && type.startsWith("response."),
  fromAnthropic: ({ type }: JsonObject) => type === "message_start",
  fromAiSdk: ({ type }: JsonObject) => type === "start",
};

type Bridge = keyof typeof OPENINGS;

function checkBridge(bridge: Bridge, firstChunk: unknown): void {
  if (!isObject(firstChunk))
    throw new TypeError(`${bridge}: expected a stream of the API's events, not of text or bytes`);
  const [right = bridge] = Object.entries(OPENINGS).find(([, opens]) => opens(firstChunk)) ?? [];
  if (right !== bridge) throw new TypeError(`${bridge}: this is another API's stream; read it with ${right}`);
}

/** Writes one API's chunks to a {@link Reply}. */
export interface Reader<Chunk> {
  readonly bridge: Bridge;
  readonly reply: Reply;
  read(chunk: Chunk): void;
  /** Called when the stream has ended. Throws if the answer is not whole. */
  end(): void;
}

/** A model's stream that is being read. The OpenAI and Anthropic SDKs' have the `controller` of their request. */
interface OpenStream {
  chunks: AsyncIterator<unknown>;
  controller?: Partial<AbortController>;
}

async function* itemsOf<Chunk>(stream: Promise<OpenStream>, reader: Reader<Chunk>): AsyncGenerator<PipeItem> {
  const { reply } = reader;
  let failure: { error: unknown } | undefined;
  try {
    const { chunks } = await stream;
    let first = true;
    for await (const chunk of { [Symbol.asyncIterator]: () => chunks }) {
      if (first) checkBridge(reader.bridge, chunk);
      first = false;
      reader.read(chunk as Chunk);
      for (const item of reply.items.splice(0)) yield item;
    }
    reader.end();
  } catch (error) {
    failure = { error: asModelError(error) };
  }
  reply.endMessages();
  // A response that failed was still charged for.
  reply.reportUsage();
  yield* reply.items;
  if (failure) throw failure.error;
}

/** A source for `turn.pipe`. `advice` is what to say when `source` turns out not to be a stream. */
export function readStream<Chunk>(
  source: ModelStream<unknown>,
  reader: Reader<Chunk>,
  advice = "make the request with `stream: true`",
): AsyncIterable<PipeItem> {
  const stream = Promise.resolve(source).then((resolved): OpenStream => {
    if (!(Symbol.asyncIterator in Object(resolved)))
      throw new TypeError(`${reader.bridge}: expected a stream; ${advice}`);
    return { chunks: resolved[Symbol.asyncIterator](), controller: (resolved as Partial<OpenStream>).controller };
  });
  // A cancelled turn may never read the source, and its aborted request must not become an unhandled rejection.
  stream.catch(() => {});
  const items = itemsOf(stream, reader);
  const iterator: AsyncIterator<PipeItem> = {
    next: () => items.next(),
    return() {
      // A generator's own `return` waits behind a pending read, which a silent model never ends.
      stream.then(({ chunks, controller }) => (controller?.abort?.(), chunks.return?.())).catch(() => {});
      return items.return(undefined);
    },
  };
  return { [Symbol.asyncIterator]: () => iterator };
}
