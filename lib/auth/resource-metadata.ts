import type { ResourceMetadataHandler, ResourceMetadataOptions } from "../../types/auth.js";
import { secureUrl } from "../oidc/secure-url.js";
import { listOf, optionsChecker, strictObject, text } from "../options/check.js";

const FACTORY = "createResourceMetadataHandler";

const check = optionsChecker(
  FACTORY,
  strictObject(
    {
      resource: text,
      authorizationServers: { ...listOf(text), minItems: 1 },
      scopesSupported: listOf(text),
      resourceName: text,
    },
    ["resource", "authorizationServers"],
  ),
);

/** Where RFC 9728 puts a resource's document: the well-known part goes between the host and the path. */
export function metadataUrl(resource: string, where: string): URL {
  const url = secureUrl(resource, where);
  if (url.href.includes("#")) throw new TypeError(`${where} must not have a fragment`);
  url.pathname = `/.well-known/oauth-protected-resource${url.pathname === "/" ? "" : url.pathname}`;
  return url;
}

/**
 * Serves the RFC 9728 document that tells clients where to get a token for the agent. It lives outside the agent's
 * path, so mount the handler at the root.
 *
 * @example
 * app.use(createResourceMetadataHandler({
 *   resource: "https://api.example.com/agui",
 *   authorizationServers: ["https://id.example.com/"],
 * }));
 */
export function createResourceMetadataHandler(options: ResourceMetadataOptions): ResourceMetadataHandler {
  check(options);
  const { resource, authorizationServers, scopesSupported, resourceName } = options;
  const { pathname } = metadataUrl(resource, `${FACTORY}: options.resource`);
  authorizationServers.forEach((issuer, index) =>
    secureUrl(issuer, `${FACTORY}: options.authorizationServers[${index}]`),
  );
  const body = JSON.stringify({
    resource,
    authorization_servers: authorizationServers,
    bearer_methods_supported: ["header"],
    scopes_supported: scopesSupported,
    resource_name: resourceName,
  });

  return (request, response, next) => {
    const { method, url, originalUrl = url } = request as typeof request & { originalUrl?: string };
    if ((method !== "GET" && method !== "HEAD") || originalUrl?.split("?", 1)[0] !== pathname) return next();
    response.writeHead(200, {
      "Content-Type": "application/json",
      "Content-Length": Buffer.byteLength(body),
      "Cache-Control": "public, max-age=3600",
      // The document is public, and a page needs it before it has any credential.
      "Access-Control-Allow-Origin": "*",
    });
    response.end(body);
  };
}
