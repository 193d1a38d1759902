import { isObject, type JsonObject } from "../protocol/json.js";

/** Who issued a signature: the API, and the service that spoke it. */
export type Issuer = `openai/${string}` | `anthropic/${string}` | "ai-sdk";

/** The object that JSON text holds, if it holds one. */
export function parseObject(text: string | undefined): JsonObject | undefined {
  if (!text) return undefined;
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** An `encryptedValue` that remembers its issuer, since a thread may move between providers. */
export function wrapSignature(issuer: Issuer, signature: JsonObject): string {
  return JSON.stringify({ issuer, signature });
}

/** The signature, if `issuer` made it. It has been through the client, so its members may be anything. */
export function unwrapSignature(issuer: Issuer, encryptedValue: string | undefined): JsonObject | undefined {
  const wrapped = parseObject(encryptedValue);
  return wrapped?.issuer === issuer && isObject(wrapped.signature) ? wrapped.signature : undefined;
}
