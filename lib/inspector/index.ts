import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Inspector, InspectorOptions } from "../../types/inspector.js";
import { httpUrl } from "../oidc/secure-url.js";
import { optionsChecker, strictObject, text } from "../options/check.js";

export type * from "../../types/inspector.js";

const check = optionsChecker("createInspector", strictObject({ endpoint: text }, ["endpoint"]));

/** Assets are named in the query, which a browser resolves alike under any mount, with or without its last slash. */
const page = (endpoint: string) => `<!doctype html>
<html lang="en">
  <meta charset="utf-8" />
  <meta name="viewport" content="width=device-width, initial-scale=1" />
  <meta name="endpoint" content="${endpoint.replace(/[&"<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)}" />
  <title>AG-UI inspector</title>
  <link rel="icon" href="?asset=icon.svg" />
  <link rel="stylesheet" href="?asset=page.css" />
  <script type="module" src="?asset=page.js"></script>
</html>
`;

function document(type: string, body: string | Buffer) {
  const etag = `"${createHash("sha256").update(body).digest("base64url")}"`;
  return { type: `${type}; charset=utf-8`, body, etag };
}

function built(name: string, type: string) {
  return [name, document(type, readFileSync(createRequire(import.meta.url).resolve(`#inspector/${name}`)))] as const;
}

/** Where the page may send requests, as a Content-Security-Policy source. */
function sourceOf(endpoint: string): string {
  if (/^\/(?![/\\])/.test(endpoint)) return "'self'";
  const url = httpUrl(endpoint);
  if (url) return url.origin;
  throw new TypeError(
    "createInspector: options.endpoint must be a path that starts with a slash, or an http or https URL with no user name or password",
  );
}

/**
 * Serves a page for trying an AG-UI endpoint and seeing inside its turns. It holds no data and no rights: the page calls
 * `endpoint` as whoever opened it.
 *
 * @example
 * app.use("/inspector", createInspector({ endpoint: "/agui" }));
 */
export function createInspector(options: InspectorOptions): Inspector {
  check(options);
  // It replaces the host's policy, which may not allow the endpoint, or may upgrade a plain http page's requests.
  const policy = `default-src 'self'; connect-src ${sourceOf(options.endpoint)}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`;
  const documents = new Map<string | null, ReturnType<typeof document>>([
    [null, document("text/html", page(options.endpoint))],
    built("page.js", "text/javascript"),
    built("page.css", "text/css"),
    built("icon.svg", "image/svg+xml"),
  ]);

  return ({ method, url = "/", headers }, response, next) => {
    const [path, query] = url.split("?");
    const found = documents.get(new URLSearchParams(query).get("asset"));
    if (!found || path !== "/" || (method !== "GET" && method !== "HEAD")) return next();
    const fresh = headers["if-none-match"] === found.etag;
    response.statusCode = fresh ? 304 : 200;
    response.setHeader("Content-Type", found.type);
    response.setHeader("Content-Security-Policy", policy);
    response.setHeader("X-Content-Type-Options", "nosniff");
    response.setHeader("Cache-Control", "no-cache");
    response.setHeader("ETag", found.etag);
    response.end(fresh ? undefined : found.body);
  };
}
