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
  const router = express.Router();
  const exactPosts = new Map<unknown, { route: object; serve: Handler }>();
  for (const [method, path, handle] of routes) {
    const serve: Handler = cors
      ? (request, response) => cors(request, response, () => handle(request, response))
      : handle;
    const route = router.route(path)[method](serve);
    if (cors) route.options(cors);
    if (method === "post") exactPosts.set(path, { route, serve });
  }

  // A URL that is exactly a route's path needs no matching, which would add a tenth to a short run, and leave the
  // router's closures on the request for as long as its stream is open.
  function middleware(request: IncomingMessage & { route?: object }, response: ServerResponse, next: () => void) {
    const exact = request.method === "POST" && exactPosts.get(request.url);
    if (!exact) return router(request as express.Request, response as express.Response, next);
    shareShape(request, "res");
    request.route = exact.route;
    return exact.serve(request, response);
  }
  return Object.setPrototypeOf(middleware, router) as Middleware;
}
