import assert from "node:assert/strict";
import { join } from "node:path";
import { build } from "esbuild";
import express from "express";
import { closeServers } from "../../support/server.js";
import { launchChromium } from "../browser/chromium.js";
import { headers, locate, startHost } from "./host.js";
import { LOCATED, REFUNDED, turnOf } from "./scenarios.js";
import { eventually } from "./transcript.js";

const dist = join(import.meta.dirname, "dist");
const HTML = `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><link rel="stylesheet" href="/app.css">
<script id="settings" type="application/json">${JSON.stringify({ headers, locate })}</script>
<div id="root"></div><script type="module" src="/app.js"></script>`;

describe("<CopilotChat> in Chromium, by runtimeUrl", function () {
  this.timeout(120_000);
  let browser, host, page, problems;

  before(async () => {
    await build({
      entryPoints: [join(import.meta.dirname, "page/app.jsx")],
      outdir: dist,
      bundle: true,
      splitting: true,
      format: "esm",
      jsx: "automatic",
      define: { "process.env.NODE_ENV": '"production"' },
      loader: { ".woff": "empty", ".woff2": "empty", ".ttf": "empty" },
      logLevel: "error",
    });
    browser = await launchChromium();
  });
  after(() => browser?.close());

  beforeEach(async () => {
    host = await startHost();
    host.app.get("/", (_, response) => response.send(HTML)).use(express.static(dist));
    problems = [];
    page = await browser.newPage({ viewport: { width: 900, height: 900 }, serviceWorkers: "block" });
    await page.route(
      ({ origin }) => origin !== host.origin,
      (route) => route.abort(),
    );
    page.on("pageerror", ({ message }) => problems.push(message));
    page.on(
      "response",
      (response) => response.status() >= 400 && problems.push(`${response.status()} ${response.url()}`),
    );
    await load("/");
  });
  afterEach(() => page.close());
  afterEach(closeServers);

  const load = (path) => Promise.all([page.waitForResponse(/\/connect$/), page.goto(host.origin + path)]);
  const button = (name) => page.getByRole("button", { name, exact: true });
  const sendOrStop = () => page.getByTestId("copilot-send-button");

  async function say(text) {
    await page.locator("[data-copilot-running=false]").waitFor();
    await page.getByRole("textbox").fill(text);
    await sendOrStop().click();
  }

  async function shows(lines) {
    const items = page.locator(
      "[data-testid=copilot-user-message], [data-testid=copilot-assistant-message] p, [data-call]",
    );
    const read = (elements) =>
      elements.map(
        ({ tagName, innerText }) => ({ P: "assistant: ", PRE: "", DIV: "user: " })[tagName] + innerText.trim(),
      );
    await eventually(async () => assert.deepEqual(await items.evaluateAll(read), lines));
    assert.deepEqual(problems, []);
  }

  async function endsWith(lines) {
    await shows(lines);
    await say("thanks");
    await shows([...lines, "user: thanks", "assistant: Hello there."]);
    assert.deepEqual(host.turns.at(-1).messages, [...lines, "user: thanks"]);
  }

  it("chats, runs a frontend tool and shows state", async () => {
    const first = turnOf("locate", LOCATED);
    await say("locate");
    await shows(first);
    await say("count");
    await endsWith([...first, "user: count", "assistant: Counted."]);
    assert.equal(await page.locator("output").innerText(), '{"count":1}');
  });

  it("approves a call after a reload mid-approval", async () => {
    await say("refund");
    await button("Approve").waitFor();
    await page.reload();
    await button("Approve").waitFor();
    await page.screenshot({ path: join(dist, "approval.png") });
    await button("Approve").click();
    await endsWith(turnOf("refund", REFUNDED));
    await page.screenshot({ path: join(dist, "approved.png") });
    assert.deepEqual(host.refunds, [7]);
  });

  it("denies a call", async () => {
    await say("refund");
    await button("Deny").click();
    await endsWith(turnOf("refund", "refund() -> Not run: the user denied the call."));
    assert.deepEqual(host.refunds, []);
  });

  it("answers a question", async () => {
    await say("ask");
    await button("Blue").click();
    await endsWith(turnOf("ask", 'ask_user() -> {"status":"resolved","choiceId":"blue"}'));
  });

  it("completes a mixed batch", async () => {
    await say("mixed");
    await shows(["user: mixed", "assistant: On it.", "clock() -> noon", "refund() -> nothing", LOCATED]);
    await button("Approve").click();
    await endsWith(turnOf("mixed", "clock() -> noon", REFUNDED, LOCATED));
  });

  it("follows a run after a reload mid-stream", async () => {
    await say("slow");
    await shows(["user: slow", "assistant: One,"]);
    await page.reload();
    await shows(["user: slow", "assistant: One,"]);
    host.letSlowFinish();
    await endsWith(["user: slow", "assistant: One, two."]);
  });

  it("with its stock Markdown renderer, receives a paragraph's later text but does not draw it", async () => {
    await load("/?stock");
    const drawn = ["user: slow", "assistant: One,"];
    await say("slow");
    await shows(drawn);
    host.letSlowFinish();
    await say("thanks");
    await shows([...drawn, "user: thanks", "assistant: Hello there."]);
    assert.equal(host.turns.at(-1).messages[1], "assistant: One, two.");
  });

  it("stops a run", async () => {
    await say("slow");
    await shows(["user: slow", "assistant: One,"]);
    await sendOrStop().click();
    await eventually(() => assert.ok(host.turns[0].signal.aborted));
    await endsWith(["user: slow", "assistant: One,"]);
  });
});
