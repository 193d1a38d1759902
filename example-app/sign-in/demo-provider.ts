import { randomUUID } from "node:crypto";
import type { Server } from "node:http";
import { fileURLToPath } from "node:url";
import express, { type ErrorRequestHandler } from "express";
import { exportJWK, generateKeyPair } from "jose";
import { LRUCache } from "lru-cache";
import Provider, { type Adapter, type AdapterPayload } from "oidc-provider";
import { listen } from "../listen.js";
import { notice } from "./notice.js";
import type { Registration } from "./routes.js";

const ACCOUNTS = ["user-a", "user-b"];
const TTL_SECONDS = 600;

const CHOOSER = notice(
  "Sign in to Order desk",
  `<p>This demo provider stands in for your company's single sign-on. Its accounts have no passwords.</p>
  <form method="post">
    ${ACCOUNTS.map((id) => `<button class="primary" name="account" value="${id}">Continue as ${id}</button>`).join("")}
  </form>`,
);

const FAILED = notice("Sign-in failed", "<p>Go back to the app and sign in again.</p>");

/** It forgets sessions, so that every sign-in offers the choice of account. */
function memoryAdapter(model: string): Adapter {
  const held = new LRUCache<string, AdapterPayload>({ max: 1000, ttl: TTL_SECONDS * 1000 });
  const forget = async (id: string) => void held.delete(id);
  const nothing = async () => undefined;
  return {
    upsert: model === "Session" ? nothing : async (id, payload) => void held.set(id, payload),
    find: async (id) => held.get(id),
    consume: forget,
    destroy: forget,
    findByUid: nothing,
    findByUserCode: nothing,
    revokeByGrantId: nothing,
  };
}

/** A real OpenID provider on loopback, which lets anyone in. It is for trying the app, never for deploying it. */
export async function startDemoProvider(redirectUri: string): Promise<Registration & { server: Server }> {
  const { server, origin: issuer } = await listen();
  const [clientId, clientSecret] = ["order-desk", randomUUID()];
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(issuer, {
    adapter: memoryAdapter,
    clients: [{ client_id: clientId, client_secret: clientSecret, redirect_uris: [redirectUri] }],
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: [randomUUID()] },
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false }, rpInitiatedLogout: { enabled: false } },
    ttl: Object.fromEntries(["AccessToken", "Grant", "IdToken", "Interaction", "Session"].map((k) => [k, TTL_SECONDS])),
    expiresWithSession: () => false,
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    renderError: (context) => void (context.body = FAILED),
  });

  const app = express();
  app.use(express.static(fileURLToPath(new URL("../public", import.meta.url))));
  app.get("/interaction/:id", (_request, response) => response.send(CHOOSER));
  app.post("/interaction/:id", express.urlencoded(), async (request, response) => {
    const accountId = ACCOUNTS.find((id) => id === request.body?.account);
    if (!accountId) return response.status(400).send(CHOOSER);
    const grant = new provider.Grant({ accountId, clientId });
    grant.addOIDCScope("openid profile");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  });
  app.use(provider.callback());
  app.use(((_error, _request, response, _next) => response.status(400).send(FAILED)) satisfies ErrorRequestHandler);
  server.on("request", app);
  return { issuer, clientId, clientSecret, server };
}
