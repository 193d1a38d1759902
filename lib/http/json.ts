import type { ServerResponse } from "node:http";
import type { Refusal } from "../errors.js";

const RETRY_AFTER_SECONDS = "5";

export function sendJson(
  response: ServerResponse,
  status: number,
  body: unknown,
  headers: Record<string, string> = {},
): void {
  if (response.headersSent) return;
  response.writeHead(status, {
    "Content-Type": "application/json; charset=utf-8",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    ...headers,
  });
  response.end(JSON.stringify(body));
}

export function sendRefusal(response: ServerResponse, { status, code, message, challenge }: Refusal): void {
  sendJson(
    response,
    status,
    { error: { code, message } },
    {
      ...(challenge && { "WWW-Authenticate": challenge }),
      ...((status === 429 || status === 503) && { "Retry-After": RETRY_AFTER_SECONDS }),
    },
  );
}
