import type { AgentCapabilities } from "@ag-ui/core";
import { AgentCapabilitiesSchema } from "@ag-ui/core/schemas";
import type {
  AguiClient,
  AguiClientOptions,
  ClientInput,
  RequestOptions,
  RunResult,
  ServerInfo,
  StreamOptions,
  WatchOptions,
} from "../../types/client.js";
import type { AguiEvent } from "../../types/protocol.js";
import { isObject } from "../protocol/json.js";
import { ResponseLimit, MAX_RESPONSE_BYTES } from "./limits.js";
import { type Call, Endpoint } from "./endpoint.js";
import { AguiClientError, unexpected } from "./error.js";
import { abortable } from "./timed-request.js";
import { completeInput } from "./input.js";
import { checkOptions, CLIENT_RULES } from "./options.js";
import { RunReader } from "./run-reader.js";
import { threadRoutes } from "./threads.js";

function withPartial(error: unknown, reader: RunReader): unknown {
  if (error instanceof AguiClientError && !error.partial) {
    Object.defineProperty(error, "partial", { value: reader.delivered });
  }
  return error;
}

/**
 * Creates a client for any AG-UI agent. It checks every event, and never takes a cut-off stream for a success.
 *
 * @example
 * const client = createAguiClient({ endpoint: "https://agents.example.com/agui", bearerToken });
 * const { outcome, text } = await client.run({ messages: [{ id: "1", role: "user", content: "Hello" }] });
 */
export function createAguiClient(options: AguiClientOptions): AguiClient {
  checkOptions("createAguiClient: options", options, CLIENT_RULES);
  const { bearerToken, token, agent = "default", maxFrameBytes, maxResponseBytes } = options;
  if (bearerToken && token) throw new TypeError("createAguiClient: give bearerToken or token, not both");
  const endpoint = new Endpoint("createAguiClient: options", options, Boolean(bearerToken ?? token));

  async function callTo(route: string[] | undefined, { signal, headers }: RequestOptions = {}): Promise<Call> {
    try {
      return { route, signal, headers, token: token ? ((await abortable(token(), signal)) ?? "") : bearerToken };
    } catch (cause) {
      signal?.throwIfAborted();
      throw new AguiClientError("no_credential", "the token function failed", { cause });
    }
  }

  const runRoute = ({ detachable }: StreamOptions) => (detachable ? ["agent", agent, "run"] : undefined);

  async function begin(given: ClientInput, route: Call["route"], request: RequestOptions & WatchOptions) {
    const onWarning = endpoint.warner();
    const input = completeInput(given, onWarning);
    const sizeLimit = new ResponseLimit(maxResponseBytes);
    const anyThread = !given.threadId && !given.runId;
    const reader = new RunReader(input, { onEvent: request.onEvent, onWarning, maxFrameBytes, sizeLimit, anyThread });
    return { reader, reads: endpoint.postRun(input, reader, await callTo(route, request)) };
  }

  async function readWhole<Result extends RunResult | undefined>(
    input: ClientInput,
    route: Call["route"],
    request: RequestOptions & WatchOptions,
    conclude: (reader: RunReader) => Result,
  ): Promise<Result> {
    const events: AguiEvent[] = [];
    const keep = (event: AguiEvent) => (events.push(event), request.onEvent?.(event));
    const { reader, reads } = await begin(input, route, request.events ? { ...request, onEvent: keep } : request);
    try {
      while (!(await reads.next()).done);
      const result = conclude(reader);
      if (result && request.events) result.events = events;
      return result;
    } catch (error) {
      throw withPartial(error, reader);
    }
  }

  return {
    // A thread or an inbox holds what users wrote, and so may be as large as a run.
    ...threadRoutes(async (target, request, body) =>
      endpoint.document(
        { ...(await callTo(target.route, request)), ...target },
        body,
        maxResponseBytes ?? MAX_RESPONSE_BYTES,
      ),
    ),

    run: (input = {}, request = {}) => readWhole(input, runRoute(request), request, (reader) => reader.end()),

    async *stream(input = {}, request = {}) {
      const ready: AguiEvent[] = [];
      const onEvent = (event: AguiEvent) => void ready.push(event);
      const { reader, reads } = await begin(input, runRoute(request), { ...request, onEvent });
      try {
        while (!(await reads.next()).done) for (const event of ready.splice(0)) yield event;
        reader.end();
      } catch (error) {
        // Events that arrived together with the faulty one, and ahead of it, were sound.
        yield* ready;
        throw withPartial(error, reader);
      } finally {
        await reads.return();
      }
      yield* ready;
    },

    connect: (threadId, request = {}) =>
      readWhole({ threadId }, ["agent", agent, "connect"], request, (reader) => reader.finish()),

    async stop(threadId, request = {}) {
      const call = await callTo(["agent", agent, "stop", threadId], request);
      const { stopped } = await endpoint.document(call, { runId: request.runId });
      return typeof stopped === "boolean" ? stopped : unexpected("the answer to a stop");
    },

    async info(request) {
      const info = await endpoint.document(await callTo(["info"], request));
      const fits = typeof info.version === "string" && isObject(info.agents);
      return fits ? (info as unknown as ServerInfo) : unexpected("a list of agents");
    },

    async capabilities(request) {
      const { data } = AgentCapabilitiesSchema.safeParse(
        await endpoint.document(await callTo(["capabilities"], request)),
      );
      return (data as AgentCapabilities | undefined) ?? unexpected("a capabilities document");
    },
  };
}
