import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";

const root = new URL("../../", import.meta.url);
const { scripts } = JSON.parse(readFileSync(new URL("package.json", root), "utf8"));
const SETTINGS = /^(OPENAI_|OIDC_|APP_URL$)/;

/**
 * Runs the `start` script on a free port, with none of the developer's own settings. It rejects with what the app
 * printed if the app exits first.
 */
export async function launch(settings = {}) {
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !SETTINGS.test(name)));
  const [command, ...args] = scripts.start.split(" ");
  const child = spawn(process.execPath, [createRequire(root).resolve(`${command}/cli`), ...args], {
    cwd: root,
    env: { ...inherited, PORT: "0", SCRIPT_WORD_MS: "1", ...settings },
  });
  const closed = once(child, "close");
  const app = { origin: "", stdout: "", stderr: "", stop: () => (child.kill(), closed) };
  child.stderr.on("data", (text) => (app.stderr += text));
  await new Promise((resolve, reject) => {
    child.stdout.on("data", (text) => /Model:.*\n/.test((app.stdout += text)) && resolve());
    closed.then(([code]) => reject(new Error(`exit ${code}: ${app.stderr}`)), reject);
  });
  app.origin = /running at (\S+)/.exec(app.stdout)[1];
  return app;
}

/** A Chat Completions API on loopback. `next()` resolves to the next request, which the test answers at its own pace. */
export async function startModel() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  async function next() {
    const [request, response] = await once(server, "request");
    const closed = once(response, "close");
    const body = await json(request);
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    const end = (delta, reason) => (send(delta, reason), response.end("data: [DONE]\n\n"));
    return {
      body,
      headers: request.headers,
      closed,
      write: (content) => send({ content }),
      finish: (content) => end({ content }, "stop"),
      call(...calls) {
        const tool_calls = calls.map(([name, args], index) => ({
          index,
          id: `call_${index}`,
          function: { name, arguments: JSON.stringify(args) },
        }));
        end({ tool_calls }, "tool_calls");
      },
    };
  }
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    next,
    stop: () => server.close().closeAllConnections(),
  };
}
