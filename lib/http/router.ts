import type { IncomingMessage, ServerResponse } from "node:http";
import express from "express";
import { shareShape } from "./shape.js";

/** Answers a request, and never passes it on. */
type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;
type Middleware = (request: IncomingMessage, response: ServerResponse, next: () => void) => void;

/** An Express router for these routes, each behind `cors` if there is one. */
export function createRouter(
  routes: [method: "get" | "post", path: string | RegExp, handle: Handler][],
  cors: Middleware | undefined,
): Middleware {
  const inner = express.Router();
  for (const [method, path, handle] of routes) {
    if (cors) inner.route(path).options(cors)[method](cors, handle);
    else inner[method](path, handle);
  }
  const posts = new Set<unknown>(routes.flatMap(([method, path]) => (method === "post" ? [path] : [])));

  // Named as Express names its own, since instrumentation goes by that.
  function router(request: express.Request, response: express.Response, next: () => void): void {
    if (request.method !== "POST" || !posts.has(request.url)) return void inner(request, response, next);
    shareShape(request, "res");
    const hostsNext = request.next;
    inner(request, response, next);
    // This router's own `next` leads only to the host's, and would keep its closures for as long as the stream is open.
    request.next = hostsNext;
  }
  return Object.setPrototypeOf(router, inner) as Middleware;
}
