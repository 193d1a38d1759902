import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { input, officialClient, openRun, post, serve, textOf } from "../../support/server.js";
import { startProxy, stopProxies } from "./nginx.js";

const WORDS = ["one ", "two ", "three"];

/** Serves through a chain of proxies, innermost first, and resolves to the outermost's URL. */
async function serveBehind(chain: string[], options) {
  let { origin } = await serve(options);
  for (const directives of chain) origin = await startProxy(origin, directives);
  return `${origin}/agui`;
}

/** The agent says each word only once the client has the last, so a proxy that holds one back stalls the run. */
async function assertUnbuffered(...chain: string[]) {
  const client = new EventEmitter();
  const url = await serveBehind(chain, {
    async agent(turn) {
      for (const word of WORDS) {
        turn.text(word);
        await once(client, "received");
      }
    },
  });
  const run = await openRun(url, input());
  for (const word of WORDS) {
    await run.until(({ delta }) => delta === word);
    client.emit("received");
  }
  assert.equal(textOf(await run.done), WORDS.join(""));
  assert.equal(run.events.at(-1).type, "RUN_FINISHED");
}

/** Whether a word reaches the client while the agent is still at work. It shows that the tests above can fail. */
async function arrivesEarly(...chain: string[]) {
  let finished = false;
  const url = await serveBehind(chain, {
    async agent(turn) {
      turn.text("one");
      await sleep(500);
      finished = true;
    },
  });
  await (await openRun(url, input())).until("TEXT_MESSAGE_CONTENT");
  return !finished;
}

describe("behind nginx", () => {
  afterEach(stopProxies);

  it("streams each word as it is said, with a plain proxy_pass", () => assertUnbuffered(""));

  it("does so over HTTP/1.1 to the upstream", () => assertUnbuffered("proxy_http_version 1.1;"));

  it("does so when nginx compresses the stream", () => assertUnbuffered("gzip on; gzip_types text/event-stream;"));

  it("does so through two proxies when the inner one passes the header on", () =>
    assertUnbuffered("proxy_pass_header X-Accel-Buffering;", ""));

  it("is held back by an nginx that is told to ignore the header", async () => {
    assert.equal(await arrivesEarly("proxy_ignore_headers X-Accel-Buffering;"), false);
  });

  it("is held back by an outer nginx, since the inner one consumes the header", async () => {
    assert.equal(await arrivesEarly("", ""), false);
  });

  it("keeps a silent run open past the read timeout, by its heartbeats", async () => {
    const agent = async (turn) => turn.text(await sleep(2500, "late"));
    const url = await serveBehind(["proxy_read_timeout 1s;"], { agent, heartbeatMs: 100 });
    assert.equal((await post(url, input())).text, "late");
  });

  it("cancels the turn when the client leaves the proxy", async () => {
    let aborted;
    const url = await serveBehind([""], {
      agent(turn) {
        turn.text("working");
        return (aborted = once(turn.signal, "abort"));
      },
    });
    const run = await openRun(url, input());
    await run.until("TEXT_MESSAGE_CONTENT");
    run.abort();
    await aborted;
  });

  it("parks on a question and goes on with the answer", async () => {
    const agent = async (turn) => turn.text((await turn.ask({ prompt: "Name?" })).freeText);
    const client = officialClient(await serveBehind([""], { agent }));
    const [{ id }] = (await client.say("hi")).at(-1).outcome.interrupts;
    const resume = [{ interruptId: id, status: "resolved", payload: { freeText: "Ada" } }];
    assert.equal(textOf(await client.send({ resume })), "Ada");
  });
});
