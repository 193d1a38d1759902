import { randomUUID } from "node:crypto";
import { mock } from "node:test";
import supertest from "supertest";
import { startProvider } from "../support/oidc.js";
import { input, listen, serve } from "../support/server.js";

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** A time in a token: seconds since the epoch, this many from now. */
export const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds;

export const runInput = (fields) => input({ threadId: randomUUID(), ...fields });

export const eventsOf = (text) => [...text.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data));

/** Call inside `describe`. Whatever its functions start is stopped after each test. */
export function fixtures() {
  const cleanups = [];
  afterEach(async () => {
    mock.timers.reset();
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });

  async function provider(options) {
    const started = await startProvider(options);
    cleanups.push(started.stop);
    return started;
  }

  /** Mounts an agent whose result is its caller, unless `options` brings another. */
  async function host(auth, { app, ...options } = {}) {
    const {
      origin,
      router: middleware,
      logs,
    } = await serve({ auth, agent: (turn) => turn.principal, ...options }, { app });
    // Unlike fetch, supertest sends any header as it is given, repeats included.
    const post = (path, headers = {}, body = undefined) =>
      supertest(origin).post(`/agui${path}`).set(headers).send(body);
    const run = (headers, fields) => post("", headers, runInput(fields));
    return {
      origin,
      middleware,
      logs,
      post,
      run,
      /** The principal that the agent saw. */
      async principal(headers) {
        const { status, text } = await run(headers);
        if (status !== 200) throw new Error(`refused: ${text} ${JSON.stringify(logs)}`);
        return eventsOf(text).at(-1).result;
      },
      /** The caller's id, or a refusal such as `"401 invalid_token"`. */
      async answer(headers) {
        const { status, body, text } = await run(headers);
        return status === 200 ? eventsOf(text).at(-1).result?.id : `${status} ${body.error.code}`;
      },
    };
  }

  /** Stops the calendar, for the provider too, and returns a function that moves it on. Timers are left alone. */
  function clock() {
    mock.timers.enable({ apis: ["Date"], now: inSeconds(1) * 1000 });
    return (ms) => mock.timers.tick(ms);
  }

  /** A stand-in for a provider's endpoint. Replace `respond` to change what it does. */
  async function endpoint(body) {
    const peer = { hits: 0, respond: (response) => json(response, body) };
    const { origin } = await listen((_request, response) => {
      peer.hits++;
      peer.respond(response);
    });
    peer.url = origin;
    return peer;
  }

  return { provider, host, clock, endpoint };
}

export function json(response, body, status = 200) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** Ways for a provider's endpoint to fail, given what it would have said. */
export const FAULTS = {
  "answers 500": (response, body) => json(response, body, 500),
  "answers with a page": (response) => response.writeHead(200, { "content-type": "text/html" }).end("<html>"),
  "answers with other JSON": (response) => json(response, { status: "ok" }),
  "answers with more than 1 MiB": (response, body) => json(response, { ...body, padding: "x".repeat(2 ** 20) }),
  redirects: (response, body) =>
    response.req.url === "/moved" ? json(response, body) : response.writeHead(307, { location: "/moved" }).end(),
  "never answers": () => {},
  "stalls halfway": (response) => response.writeHead(200, { "content-type": "application/json" }).write("{"),
};
