import cookieSession from "cookie-session";
import { Router } from "express";
import * as oidc from "openid-client";
import { notice } from "./notice.js";

export const CALLBACK_PATH = "/callback";
const SESSION_MS = 8 * 60 * 60 * 1000;
const SIGN_IN_LINK = '<a class="button primary" href="/login">Sign in</a>';

declare global {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- the way that Express's types are extended
  namespace Express {
    interface User {
      id: string;
      name: string;
    }
    interface Request {
      user?: User | undefined;
    }
  }
}

/** An OpenID provider, and this app's registration with it. */
export interface Registration {
  issuer: string;
  clientId: string;
  clientSecret?: string;
}

function discover({ issuer, clientId, clientSecret }: Registration) {
  const url = new URL(issuer);
  const isLoopback = ["127.0.0.1", "localhost", "[::1]"].includes(url.hostname);
  const authentication = clientSecret ? oidc.ClientSecretBasic(clientSecret) : oidc.None();
  const execute = isLoopback ? [oidc.allowInsecureRequests] : [];
  return oidc.discovery(url, clientId, undefined, authentication, { execute });
}

/** Sign-in by authorization code with PKCE. The user goes in a signed cookie; no token reaches the browser. */
export async function createSignIn(registration: Registration, origin: string, secret: string): Promise<Router> {
  const config = await discover(registration);
  const router = Router();

  router.use(cookieSession({ name: "order-desk", secret, sameSite: "lax", maxAge: SESSION_MS }));
  router.use((request, _response, next) => {
    // `maxAge` binds only the browser, so the signed cookie carries its own end.
    if (request.session?.expiresAt > Date.now()) request.user = request.session?.user;
    next();
  });

  // The cookie has to be set on the host that the provider returns to, even for a user who typed `localhost`.
  router.get("/login", (_request, response) => response.redirect(`${origin}/login/start`));

  router.get("/login/start", async (request, response) => {
    const checks = { pkceCodeVerifier: oidc.randomPKCECodeVerifier(), expectedState: oidc.randomState() };
    request.session = { ...request.session, checks };
    const url = oidc.buildAuthorizationUrl(config, {
      redirect_uri: origin + CALLBACK_PATH,
      scope: "openid profile",
      state: checks.expectedState,
      code_challenge: await oidc.calculatePKCECodeChallenge(checks.pkceCodeVerifier),
      code_challenge_method: "S256",
    });
    response.redirect(url.href);
  });

  router.get(CALLBACK_PATH, async (request, response) => {
    try {
      const checks = request.session?.checks;
      if (!checks) throw new Error("this browser did not start it");
      const url = new URL(request.originalUrl, origin);
      const tokens = await oidc.authorizationCodeGrant(config, url, { ...checks, idTokenExpected: true });
      const { sub, name = sub } = tokens.claims()!;
      request.session = { user: { id: sub, name }, expiresAt: Date.now() + SESSION_MS };
      response.redirect("/");
    } catch (error) {
      console.warn(`A sign-in failed: ${(error as Error).message}`);
      response.status(400).send(notice("Sign-in failed", `<p>It was refused, or took too long.</p>${SIGN_IN_LINK}`));
    }
  });

  router.post("/logout", (request, response) => {
    if (request.user) request.session = null;
    response.redirect(303, "/signed-out");
  });
  router.get("/signed-out", (_request, response) => response.send(notice("You are signed out", SIGN_IN_LINK)));

  return router;
}
