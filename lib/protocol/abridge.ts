import { contentHasMedia, contentToText, type Message, type ToolMessage } from "@ag-ui/core";
import { estimateBytes } from "./size.js";

/** Keeps a frame under 8 MB, with room for what is put around an event. The official client stops reading at 10 MB. */
export const MAX_EVENT_BYTES = 7_900_000;
const KEPT_CHARACTERS = 2000;
/** The most bytes that JSON takes for one character. */
const WORST_CASE = 6;

type Content = ToolMessage["content"];

export function abridgeContent(content: Content): Content {
  const text = contentToText(content);
  if (text.length <= KEPT_CHARACTERS && !contentHasMedia(content)) return content;
  return `${text.slice(0, KEPT_CHARACTERS)}\n[Abridged: the server has the whole of this.]`;
}

/** A message without its attachments or the bulk of its text. It is the same every time, so it is known when it is sent back. */
export function abridge(message: Message): Message {
  if (message.role === "activity" || message.content === undefined) return message;
  return { ...message, content: abridgeContent(message.content) } as Message;
}

export const bytesOnWire = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

const mayExceed = (value: unknown, bytes: number): boolean => estimateBytes(value) * WORST_CASE > bytes;

export const exceeds = (value: unknown, bytes: number): boolean =>
  mayExceed(value, bytes) && bytesOnWire(value) > bytes;

/** The messages within these bounds. The oldest are abridged first, results and attachments before text, and left out last. */
export function fitMessages(messages: Message[], maxBytes: number, maxCount: number): Message[] {
  if (messages.length <= maxCount && !mayExceed(messages, maxBytes)) return messages;
  const fitted = messages.slice(-maxCount);
  const sizes = fitted.map(bytesOnWire);
  let excess = sizes.reduce((sum, size) => sum + size + 1, -maxBytes);
  const isBulk = ({ role, content }: Message) => role === "tool" || Array.isArray(content);
  for (const bulkOnly of [true, false]) {
    for (let index = 0; excess > 0 && index < fitted.length; index++) {
      const message = fitted[index] as Message;
      if (isBulk(message) !== bulkOnly) continue;
      const size = bytesOnWire((fitted[index] = abridge(message)));
      excess -= (sizes[index] as number) - size;
      sizes[index] = size;
    }
  }
  let first = 0;
  while (excess > 0 && first < fitted.length) excess -= (sizes[first++] as number) + 1;
  return fitted.slice(first);
}
