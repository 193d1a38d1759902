import type { ContentPart, PartSource } from "@ag-ui/core";
import type { TextBlock } from "../../types/providers.js";
import { enclose } from "./boundary.js";

/** A checked attachment: base64 bytes, an HTTP URL or the provider's own handle. */
export interface Media {
  source: PartSource["type"];
  value: string;
  /** `image/*` for an image that is not inline and came with no type. */
  mimeType: string;
}

/** What a model can read, and how its API spells it. */
interface MediaRules<Part> {
  mediaTypes?: readonly string[];
  provider?: string;
  /** Returns nothing for an attachment that the API has no place for. */
  spell(this: void, media: Media): Part | undefined;
}

export const IMAGE_TYPES = ["image/jpeg", "image/png", "image/gif", "image/webp"] as const;
export const PDF = "application/pdf";

const DEFAULT_MEDIA_TYPES = [...IMAGE_TYPES, PDF];
const DATA_URL = /^data:([^,;]*)[^,]{0,256};base64,/i;
const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;

export const isImage = (mimeType: string): boolean => mimeType.startsWith("image/");

/** Blank text makes no block, since some APIs refuse one. */
export function textBlocks(text: string | undefined): TextBlock[] {
  return text?.trim() ? [{ type: "text", text }] : [];
}

/** The text of the parts, if they hold nothing else. */
export function plainText(parts: readonly { type: string; text?: string }[]): string | undefined {
  return parts.every(({ type }) => type === "text") ? parts.map(({ text }) => text).join("\n\n") : undefined;
}

function essence(mimeType: string): string {
  return mimeType.split(";", 1).join().trim().toLowerCase();
}

function locate({ type, source }: Exclude<ContentPart, { type: "text" }>, provider?: string): Media | undefined {
  const inline = source.type === "file" ? null : DATA_URL.exec(source.value.slice(0, 512));
  if (inline || source.type === "data") {
    const value = source.value.slice(inline?.[0].length).replace(/[\r\n]/g, "");
    // The AI SDK would read anything but base64 as a URL.
    if (!BASE64.test(value)) return undefined;
    return { source: "data", value, mimeType: essence(inline?.[1] || source.mimeType || "") };
  }
  const reachable =
    source.type === "url"
      ? /^https?:\/\//i.test(source.value) && URL.canParse(source.value)
      : (source.provider ?? provider) === provider;
  if (!reachable) return undefined;
  const mimeType = essence(source.mimeType ?? (type === "document" ? PDF : `${type}/*`));
  return { source: source.type, value: source.value, mimeType };
}

function readPart<Part>(part: ContentPart, rules: MediaRules<Part>): (TextBlock | Part)[] | undefined {
  if (part.type === "text") return textBlocks(part.text);
  const media = locate(part, rules.provider);
  if (!media) return undefined;
  const { source, value, mimeType } = media;
  if (source === "data" && (mimeType.startsWith("text/") || mimeType === "application/json")) {
    return textBlocks(enclose("document", Buffer.from(value, "base64").toString()));
  }
  const { mediaTypes = DEFAULT_MEDIA_TYPES } = rules;
  const readable =
    source !== "data" && mimeType === "image/*" ? mediaTypes.some(isImage) : mediaTypes.includes(mimeType);
  const spelled = readable ? rules.spell(media) : undefined;
  return spelled ? [spelled] : undefined;
}

/** A message's content in an API's spelling. What `skipped` returns stands in for a part that the model cannot read. */
export function readContent<Part>(
  content: string | readonly ContentPart[],
  rules: MediaRules<Part>,
  skipped: (part: ContentPart) => TextBlock[] = () => [],
): (TextBlock | Part)[] {
  if (typeof content === "string") return textBlocks(content);
  return content.flatMap((part) => readPart(part, rules) ?? skipped(part));
}
