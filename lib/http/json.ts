import type { IncomingMessage, ServerResponse } from "node:http";
import bodyParser from "body-parser";
import { Refusal } from "../errors.js";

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

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0;
}

/** Returns a function that resolves to a request's JSON body, whether or not the host has parsed it already. */
export function jsonReader(limit: number): (request: IncomingMessage, response: ServerResponse) => Promise<unknown> {
  const parse = bodyParser.json({ limit, strict: false, type: () => true });
  const tooLarge = () => new Refusal("body_too_large", `The body is larger than limits.bodyBytes, ${limit} bytes`);

  function refusalFor({ status, message }: Error & { status?: number }): Refusal {
    if (status === 413) return tooLarge();
    return status === 415
      ? new Refusal("unsupported_media_type", message)
      : new Refusal("invalid_json", `The body is not valid JSON: ${message}`);
  }

  return (request: IncomingMessage & { body?: unknown }, response) =>
    new Promise((resolve, reject) => {
      // A form can be posted from any site, and a host's form parser can make one look like a run's input.
      if (!/^application\/json\s*(;|$)/i.test(request.headers["content-type"] ?? "")) {
        throw new Refusal("unsupported_media_type", "Content-Type must be application/json");
      }
      if (Number(request.headers["content-length"]) > limit) throw tooLarge();
      const { body } = request;
      // A host's raw or text parser has read the body, but left it unparsed.
      if (typeof body === "string" || Buffer.isBuffer(body)) {
        try {
          return resolve(JSON.parse(body.toString()));
        } catch (error) {
          throw refusalFor(error as Error);
        }
      }
      parse(request, response, (error?: Error) => (error ? reject(refusalFor(error)) : resolve(request.body)));
    });
}
