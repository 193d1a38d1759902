import type { IncomingMessage, ServerResponse } from "node:http";
import { finished } from "node:stream";
import type { AguiMiddleware, AguiOptions } from "../../types/options.js";
import type { Principal } from "../../types/principal.js";
import { createAuthenticator } from "../auth/authenticator.js";
import { asRefusal, Refusal } from "../errors.js";
import { Log } from "../log.js";
import { toSettings } from "../options/settings.js";
import { DELEGATION_DEPTH_HEADER } from "../protocol/delegation.js";
import { isObject } from "../protocol/json.js";
import { Service } from "../service.js";
import { Hold, Transit, TRANSIT_STEP_BYTES } from "../streams/transit.js";
import { PRINCIPAL_SHARE } from "../threads/capacity.js";
import { readInput } from "../threads/read-input.js";
import { identityOf, type RunRequest, sessionIdOf } from "../turns/request.js";
import { bodyReader, hasBody } from "./body.js";
import { capabilitiesOf } from "./capabilities.js";
import { corsHandler, parseOrigins } from "./cors.js";
import { forwardedHeaders } from "./forwarded-headers.js";
import { sendJson, sendRefusal } from "./json.js";
import { ResponseSink } from "./response-sink.js";
import { createRouter } from "./router.js";

type Route = (
  request: IncomingMessage,
  response: ServerResponse,
  principal: Principal | undefined,
) => void | Promise<void>;

/** The last segment of a path. Decoded here, as the router would hand a malformed one to the host's error handler. */
function threadIdIn(url = ""): string {
  try {
    return decodeURIComponent(/([^/?]+)\/?(?:\?|$)/.exec(url)?.[1] ?? "");
  } catch {
    throw new Refusal("invalid_input", "threadId in the path is not valid percent-encoding");
  }
}

function releaseAfter(response: ServerResponse, hold: Hold): void {
  finished(response, () => hold.set(0));
}

/**
 * Creates the router that serves an agent over AG-UI.
 *
 * @example
 * app.use("/agui", createAguiMiddleware({
 *   agent: async (turn) => turn.text(`You said: ${turn.input}`),
 *   auth: { validators: [{ type: "jwks", issuer: "https://id.example.com/", audience: "agents" }] },
 * }));
 */
export function createAguiMiddleware(options: AguiOptions): AguiMiddleware {
  const settings = toSettings(options);
  const { name, limits } = settings;
  const log = new Log(settings.logger);
  const trustedOrigins = parseOrigins(settings.cors);
  const corsCredentials = settings.cors?.credentials ?? false;
  const realm = settings.profile === "nexus" ? "nexus-agui" : "agui";
  const authenticator = createAuthenticator(settings.auth, { realm, log, trustedOrigins, corsCredentials });
  const capabilities = capabilitiesOf(settings);
  const service = new Service(settings, log);
  const readBody = bodyReader(limits);
  const uploadsByOne = Math.max(2 * limits.bodyBytes, limits.memoryBytes * PRINCIPAL_SHARE);
  const uploads = new Transit(uploadsByOne, limits.memoryBytes / 2);
  const { unread } = service.threads.runtime.streams;
  const accountOf = (principal: Principal | undefined) => (authenticator.shared ? undefined : identityOf(principal));

  const streamRoute =
    (kind: RunRequest["kind"], detachable: boolean): Route =>
    async (request, response, principal) => {
      const { headers: sent, socket, readableEnded: isParsedByHost } = request;
      const account = accountOf(principal);

      const upload = new Hold(uploads, account);
      const { input, bytes, quirks } = readInput(await readBody(request, response, upload), kind, settings, log);
      const sessionId = sessionIdOf(settings, principal, input.threadId);
      const headers = forwardedHeaders(sent, settings.headerPrefix);
      const depth = Math.max(0, Math.trunc(Number(sent[DELEGATION_DEPTH_HEADER])) || 0);
      const sink = new ResponseSink(response, socket, limits.detachedMs, new Hold(unread, account), kind === "connect");

      // The input counts until its thread takes it, which may be a while.
      const size = bytes.kept + bytes.rest;
      const isLarge = size >= TRANSIT_STEP_BYTES;
      const refusal = isLarge && upload.set(size);
      if (refusal) throw refusal;
      try {
        await service.threads.handle(
          { kind, sessionId, account, principal, input, bytes, quirks, headers, depth, detachable },
          sink,
        );
      } finally {
        // No thread takes a follower's, and if the host has parsed it, it stays on the request.
        if (isLarge && kind === "connect" && isParsedByHost) releaseAfter(response, upload);
        else upload.set(0);
      }
    };

  const stopRoute: Route = async (request, response, principal) => {
    const sessionId = sessionIdOf(settings, principal, threadIdIn(request.url));
    const body = hasBody(request)
      ? await readBody(request, response, new Hold(uploads, accountOf(principal)))
      : undefined;
    const runId = isObject(body) && typeof body.runId === "string" ? body.runId : undefined;
    sendJson(response, 200, { stopped: await service.threads.handle({ kind: "stop", sessionId, runId }) });
  };

  const info = {
    version: "1.0.0",
    agents: { [name]: { name, description: capabilities.identity?.description ?? "", capabilities } },
  };

  const guarded = (route: Route) => async (request: IncomingMessage, response: ServerResponse) => {
    try {
      await route(request, response, await authenticator.authenticate(request));
    } catch (err) {
      sendRefusal(response, asRefusal(err, log));
    }
  };

  const router = createRouter(
    [
      ["post", "/", guarded(streamRoute("run", false))],
      ["post", `/agent/${name}/run`, guarded(streamRoute("run", true))],
      ["post", `/agent/${name}/connect`, guarded(streamRoute("connect", true))],
      ["post", new RegExp(`^/agent/${name.replaceAll(".", "\\.")}/stop/[^/]+/?$`), guarded(stopRoute)],
      ["get", "/capabilities", guarded((_, response) => sendJson(response, 200, capabilities))],
      ["get", "/info", guarded((_, response) => sendJson(response, 200, info))],
    ],
    settings.cors && corsHandler(trustedOrigins, corsCredentials),
  );
  return Object.assign(router, {
    close: service.close.bind(service),
    deleteThread: service.deleteThread.bind(service),
  });
}
