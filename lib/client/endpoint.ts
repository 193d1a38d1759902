import type { EndpointOptions, RequestOptions } from "../../types/client.js";
import type { RunInput } from "../../types/protocol.js";
import { Log } from "../log.js";
import { httpUrl, isSecure } from "../oidc/secure-url.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import { quote } from "../protocol/violation.js";
import { AguiClientError } from "./error.js";
import { TimedRequest } from "./timed-request.js";
import { TOKEN } from "./options.js";
import { NODE_TIMEOUT_MS, untimedFetch } from "./untimed-fetch.js";
import type { RunReader } from "./run-reader.js";

const DOCUMENT_CHARS = 2 ** 20;
/** How long to wait for what is optional: a refusal's body, or a late error from a run that has ended. */
const LINGER_MS = 1000;
const WARNINGS_PER_CALL = 20;

export interface Call extends RequestOptions {
  /** The route's path under the endpoint. */
  route?: string[];
  query?: Record<string, string | number | boolean | undefined>;
  /** Default: `POST` with a body, and otherwise `GET`. */
  method?: string;
  token?: string;
}

/** The HTTP side of one agent. */
export class Endpoint {
  readonly log: Log;
  readonly #options: EndpointOptions;
  readonly #url: URL;
  readonly #idleMs: number;

  constructor(where: string, options: EndpointOptions, sendsToken: boolean) {
    const page = (globalThis as { location?: { href: string } }).location?.href;
    const url = httpUrl(options.endpoint, page);
    if (!url) throw new TypeError(`${where}.endpoint must be an http or https URL with no user name or password`);
    this.log = new Log(options.logger);
    this.#options = options;
    this.#url = url;
    this.#idleMs = options.idleTimeoutMs ?? 300_000;
    if (!isSecure(url) && (sendsToken || new Headers(options.headers).has("authorization"))) {
      this.log.warn({ origin: url.origin }, `${where}.endpoint is plain http, so its credential is sent unencrypted`);
    }
  }

  /** Returns a function that logs one call's warnings: each once, and only the first few. */
  warner(): (warning: string) => void {
    const said = new Set<string>();
    return (warning) => {
      if (said.size >= WARNINGS_PER_CALL || said.has(warning)) return;
      said.add(warning);
      // The query may hold a key.
      const endpoint = this.#url.origin + this.#url.pathname;
      this.log.warn({ endpoint, warning }, "part of an AG-UI exchange was not understood");
    };
  }

  /** Posts a run and feeds its stream to `reader`. It yields before each read, so its caller sets the pace. */
  async *postRun(input: RunInput, reader: RunReader, call: Call): AsyncGenerator<void, void> {
    // Activities are for display, and the protocol forbids sending them back.
    const messages = input.messages.filter(({ role }) => role !== "activity");
    const request = new TimedRequest(call.signal);
    try {
      await this.#open(request, "text/event-stream", { ...input, messages }, call);
      const linger = lingering(request, call.signal);
      for (;;) {
        yield;
        const piece = await (reader.answered ? linger() : request.read(this.#idleMs));
        if (piece === undefined) return;
        reader.feed(piece);
      }
    } finally {
      request.close();
    }
  }

  /** Gets a JSON object, or sends `body` for one. */
  async document(call: Call, body?: object, maxChars = DOCUMENT_CHARS): Promise<JsonObject> {
    const request = new TimedRequest(call.signal);
    try {
      await this.#open(request, "application/json", body, call);
      return await readObject(request, this.#idleMs, maxChars);
    } finally {
      request.close();
    }
  }

  async #open(request: TimedRequest, accept: string, body: object | undefined, call: Call): Promise<void> {
    const headers = this.#headers(call);
    headers.set("accept", accept);
    if (body) headers.set("content-type", "application/json");
    const url = new URL(this.#url);
    if (call.route) url.pathname = [url.pathname.replace(/\/$/, ""), ...call.route.map(segment)].join("/");
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const init = { method: call.method ?? (body ? "POST" : "GET"), headers, body: JSON.stringify(body) };
    const send = this.#options.fetch ?? (this.#idleMs > NODE_TIMEOUT_MS ? untimedFetch : fetch);
    const response = await request.open(send, url, init, this.#idleMs);
    if (!response.ok) throw await rejection(response.status, request, call);
    const type = response.headers.get("content-type")?.split(";")[0]?.trim().toLowerCase() ?? "";
    if (type === accept) return;
    throw new AguiClientError("unexpected_response", `the response's type is ${quote(type)}, not ${accept}`);
  }

  #headers({ headers: extra = {}, token }: Call): Headers {
    // Headers would quote a value that it refuses, and a value may be a secret.
    if (token !== undefined && !TOKEN.test(token)) {
      throw new AguiClientError("no_credential", "the token is empty, or holds a character that a header cannot");
    }
    const headers = new Headers(this.#options.headers);
    if (token) headers.set("authorization", `Bearer ${token}`);
    for (const [name, value] of Object.entries(extra)) {
      try {
        headers.set(name, value);
      } catch {
        throw new AguiClientError("invalid_input", `the header ${quote(name)} is not valid`);
      }
    }
    return headers;
  }
}

/** A server that has ended the run, and then drops the connection or leaves it open, has still ended it. */
function lingering(request: TimedRequest, signal: AbortSignal | undefined): () => Promise<string | undefined> {
  let leftMs = LINGER_MS;
  return async () => {
    if (leftMs <= 0) return undefined;
    const began = performance.now();
    const piece = await request.read(leftMs).catch(() => void signal?.throwIfAborted());
    leftMs -= performance.now() - began;
    return piece;
  };
}

/** A URL reads `.` and `..` as steps, however they are escaped, which would reach another route. */
function segment(name: string): string {
  if (/^\.{0,2}$|\p{Surrogate}/u.test(name))
    throw new AguiClientError("invalid_input", `${quote(name)} cannot go in a URL`);
  return encodeURIComponent(name);
}

async function readObject(request: TimedRequest, timeoutMs: number, maxChars = DOCUMENT_CHARS): Promise<JsonObject> {
  let body = "";
  for (let piece; (piece = await request.read(timeoutMs)) !== undefined;) {
    body += piece;
    if (body.length > maxChars) throw new AguiClientError("too_large", `the response is larger than ${maxChars} bytes`);
  }
  try {
    const value: unknown = JSON.parse(body);
    if (isObject(value)) return value;
  } catch {
    // Reported below, as any other body that is not an object is.
  }
  throw new AguiClientError("unexpected_response", "the response is not a JSON object");
}

/** A router passes on a request for another agent's name, so the 404 is the host's own and says nothing. */
function adviceOn(status: number, { route: [first, agent] = [] }: Call): string | undefined {
  if (status !== 404 || first !== "agent" || agent === undefined) return undefined;
  return `no agent named ${quote(agent)} is at this endpoint; give createAguiClient the router's name as \`agent\``;
}

async function rejection(status: number, request: TimedRequest, call: Call): Promise<AguiClientError> {
  const { error: said } = await readObject(request, LINGER_MS).catch((): JsonObject => ({}));
  const { code, message } = isObject(said) ? said : ({} as JsonObject);
  const refusal = typeof code === "string" && typeof message === "string" ? { code, message } : undefined;
  const why = status < 400 ? "redirects are not followed" : (refusal?.message.slice(0, 300) ?? adviceOn(status, call));
  const error = new AguiClientError("rejected", `the server answered HTTP ${status}${why ? `: ${why}` : ""}`);
  return Object.assign(error, { status }, refusal && { refusal });
}
