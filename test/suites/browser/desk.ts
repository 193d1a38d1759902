import assert from "node:assert/strict";
import { launchChromium } from "./chromium.js";

/** Chromium for the enclosing `describe`. A test fails if one of its pages throws, or logs an error or a warning. */
export function useBrowser() {
  let browser;
  const problems = [];
  before(async () => (browser = await launchChromium()));
  afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
  after(() => browser?.close());

  /** Signs in with a fresh profile, and resolves once the page is ready for a message. */
  async function signIn(origin, account = "user-a") {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    page.setDefaultTimeout(20_000);
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (line) => ["error", "warning"].includes(line.type()) && problems.push(line.text()));
    await page.goto(origin);
    const restored = page.waitForResponse(/\/connect$/);
    await page.getByRole("button", { name: `Continue as ${account}` }).click();
    await restored;
    const desk = deskOn(page);
    await desk.idle();
    return desk;
  }

  afterEach(() => assert.deepEqual(problems.splice(0), []));
  return signIn;
}

function deskOn(page) {
  const button = (name) => page.getByRole("button", { name, exact: true });
  const log = page.getByRole("log");
  const idle = () => button("Send").waitFor();
  return {
    page,
    log,
    button,
    idle,
    panel: (name) => page.getByRole("region", { name }),
    card: (name) => page.getByRole("form", { name }),
    sees: (text) => log.getByText(text, { exact: true }).waitFor(),
    answers: () => log.locator(".assistant").allTextContents(),
    async say(text) {
      await idle();
      await page.getByLabel("Message", { exact: true }).fill(text);
      await page.keyboard.press("Enter");
    },
    async reload(url = page.url()) {
      await Promise.all([page.waitForResponse(/\/connect$/), page.goto(url)]);
    },
  };
}
