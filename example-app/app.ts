import { fileURLToPath } from "node:url";
import { type Agent, createAguiMiddleware } from "agui-middleware";
import { build } from "esbuild";
import express, { type Router } from "express";
import { ordersOf } from "./orders.js";
import type { Me } from "./shared.js";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** Stands in for your frontend build. */
async function bundlePage(): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [here("page/main.tsx")],
    bundle: true,
    format: "esm",
    // The package's `"sideEffects": false` speaks for the SDK, not for this page.
    ignoreAnnotations: true,
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}

interface AppParts {
  /** Puts the signed-in user in `request.user`. */
  signIn: Router;
  agent: Agent;
  modelLabel: string;
}

/** An ordinary Express app. The agent is one more route, behind the login that the app already has. */
export async function createApp({ signIn, agent, modelLabel }: AppParts) {
  const script = await bundlePage();
  const app = express();
  app.set("trust proxy", "loopback");
  app.use((_request, response, next) => {
    response.set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'");
    next();
  });
  app.use(express.static(here("public")));
  app.get("/page.js", (_request, response) => response.type("js").send(script));
  app.get("/healthz", (_request, response) => response.json({ ok: true }));
  app.use(signIn);

  const agui = createAguiMiddleware({ name: "desk", agent, auth: { validators: [{ type: "session" }] } });
  app.use("/agui", agui);

  app.get("/", ({ user }, response) =>
    user ? response.sendFile("index.html", { root: here("page") }) : response.redirect("/login"),
  );
  app.get("/api/me", ({ user }, response) =>
    user ? response.json({ name: user.name, model: modelLabel } satisfies Me) : response.sendStatus(401),
  );
  app.get("/api/orders", ({ user }, response) => (user ? response.json(ordersOf(user.id)) : response.sendStatus(401)));

  return { app, agui };
}
