import type { ThreadRecord } from "../../types/store.js";
import { isWide } from "../protocol/weight.js";

/** A history with less text than this stays as it is. */
const MIN_BYTES = 32 * 1024;
/** How much larger than its texts a buffer may be, and is made, so that a thread which grows a little keeps it. */
const MAX_SLACK = 1.25;
const NEW_SLACK = 1.1;

type Message = { content?: unknown };
type WithMessages = ThreadRecord & { messages?: unknown };

/** A record whose messages' texts are in `buffer`, one after another. */
export interface Shelved {
  /** Its messages have empty text. */
  readonly record: WithMessages;
  readonly buffer: Buffer;
  /** The bytes of each message's text, negative where it has two for each character. */
  readonly sizes: number[];
}

const encodingOf = (size: number) => (size < 0 ? "utf16le" : "latin1");

function sizeOf({ content }: Message): number {
  return typeof content === "string" ? content.length * (isWide(content) ? -2 : 1) : 0;
}

/**
 * Keeps the text of long, idle histories outside the JavaScript heap. On it, the collector would copy each history twice
 * and then walk it for as long as it is kept, which doubles the cost of its run and slows the host's other work.
 */
export class Shelf {
  /** Buffers are used again, as V8 answers a steady flow of new ones with full collections. Oldest first. */
  readonly #spare: Buffer[] = [];
  readonly #maxSpareBytes: number;
  #spareBytes = 0;

  constructor(maxSpareBytes: number) {
    this.#maxSpareBytes = maxSpareBytes;
  }

  /** Leaves the record as it is, since a turn that has just ended may still be reading it. */
  put(record: WithMessages): Shelved | undefined {
    if (!Array.isArray(record.messages)) return undefined;
    const whole = record.messages as Message[];
    const sizes = whole.map(sizeOf);
    const bytes = sizes.reduce((sum, size) => sum + Math.abs(size), 0);
    if (bytes < MIN_BYTES) return undefined;
    const buffer = this.#take(bytes);
    let at = 0;
    const messages = whole.map((message, index) => {
      const size = sizes[index];
      if (!size) return message;
      at += buffer.write(message.content as string, at, encodingOf(size));
      return { ...message, content: "" };
    });
    return { record: { ...record, messages }, buffer, sizes };
  }

  read({ record, buffer, sizes }: Shelved): WithMessages {
    let at = 0;
    const messages = (record.messages as Message[]).map((message, index) => {
      const size = sizes[index];
      return size ? { ...message, content: buffer.toString(encodingOf(size), at, (at += Math.abs(size))) } : message;
    });
    return { ...record, messages };
  }

  /** After this its buffer may hold another thread. */
  remove({ buffer }: Shelved): void {
    this.#spare.push(buffer);
    this.#spareBytes += buffer.length;
    while (this.#spareBytes > this.#maxSpareBytes) this.#spareBytes -= this.#spare.shift()?.length ?? 0;
  }

  #take(bytes: number): Buffer {
    const index = this.#spare.findLastIndex(({ length }) => length >= bytes && length <= bytes * MAX_SLACK);
    const [spare] = index < 0 ? [] : this.#spare.splice(index, 1);
    this.#spareBytes -= spare?.length ?? 0;
    return spare ?? Buffer.allocUnsafeSlow(Math.ceil(bytes * NEW_SLACK));
  }
}
