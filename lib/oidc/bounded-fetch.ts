import { secureUrl } from "./secure-url.js";

const MAX_RESPONSE_BYTES = 1024 * 1024;

export const DEFAULT_HTTP_TIMEOUT_MS = 5_000;

/**
 * The `fetch` that jose and openid-client are given. Neither caps a response, and an endpoint that discovery found has
 * not been held to the URL rule yet.
 */
export function boundedFetch(timeoutMs = DEFAULT_HTTP_TIMEOUT_MS): (url: string, init: object) => Promise<Response> {
  return async (url, init) => {
    const response = await fetch(secureUrl(url, "the identity provider's endpoint"), {
      ...init,
      redirect: "manual",
      signal: AbortSignal.timeout(Math.ceil(timeoutMs)),
    });
    if (!response.body) return response;
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
      bytes += chunk.length;
      if (bytes > MAX_RESPONSE_BYTES) throw new TypeError("the identity provider's response is larger than 1 MiB");
      chunks.push(chunk);
    }
    return new Response(Buffer.concat(chunks), response);
  };
}
