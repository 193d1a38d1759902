import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import { resolveApproval, resolveText } from "../../lib/client/index.js";
import { createBus } from "../../lib/index.js";
import { createTestChat } from "../../lib/testing/index.js";
import { input, post, recordingLogger, serve } from "../support/server.js";
import { shops, till } from "../support/shop.js";

const locate = { name: "locate", description: "Where the user is", parameters: { type: "object" } };
const asker = async (turn) => turn.text((await turn.ask({ prompt: "Name?" })).freeText);
const staller = (turn) => (turn.text("So far"), once(turn.signal, "abort"));

describe("createTestChat", () => {
  it("returns a run's text, result, messages and events, and carries the history on", async () => {
    const chat = createTestChat({ agent: (turn) => (turn.text(`${turn.input}!`), turn.messages.length) });
    await chat.send("one");
    const { outcome, text, result, messages, events } = await chat.send("two");
    assert.deepEqual({ outcome, text, result }, { outcome: "success", text: "two!", result: 4 });
    assert.deepEqual(
      messages.map(({ content }) => content),
      ["one", "one!", "two", "two!"],
    );
    assert.equal(events.at(-1).type, "RUN_FINISHED");
  });

  it("carries the state on, and takes the page's edit of it", async () => {
    const state = { count: 1 };
    const chat = createTestChat({ state, agent: (turn) => turn.state.update((draft) => void draft.count++) });
    const first = await chat.send("a");
    assert.deepEqual((await chat.send("b")).state, { count: 3 });
    assert.deepEqual((await chat.send("c", { state: { count: 10 } })).state, { count: 11 });
    assert.deepEqual([state, first.state], [{ count: 1 }, { count: 2 }]);
  });

  it("gives the agent the caller and the request, which one call can replace", async () => {
    const context = [{ description: "page", value: "/orders" }];
    const given = { context, forwardedProps: { model: "small" }, headers: { locale: "de" }, threadId: "t" };
    const chat = createTestChat({
      ...given,
      principal: { id: "ada", scopes: ["refund"] },
      frontendTools: [locate],
      agent: ({ principal, context, forwardedProps, headers, threadId, tools }) => {
        return { principal, context, forwardedProps, headers, threadId, tools };
      },
    });
    const principal = { id: "ada", issuer: "test", scopes: ["refund"], claims: {} };
    assert.deepEqual((await chat.send("a")).result, { ...given, principal, tools: [locate] });
    assert.deepEqual((await chat.send("b", { context: [] })).result.context, []);
    assert.deepEqual((await chat.send("c")).result.context, context);
  });

  it("answers a question", async () => {
    const chat = createTestChat({ agent: asker });
    assert.equal((await chat.send("hi")).interrupts[0].message, "Name?");
    assert.equal((await chat.answer({ freeText: "Ada" })).text, "Ada");
  });

  it("declines an open question with a new message", async () => {
    const chat = createTestChat({ agent: (turn) => (turn.input === "ask" ? asker(turn) : turn.text("Moving on")) });
    await chat.send("ask");
    assert.equal((await chat.send("never mind")).text, "Moving on");
  });

  it("returns a frontend tool's output or error", async () => {
    const chat = createTestChat({ frontendTools: [locate], agent: (turn) => turn.callTool({ name: "locate" }) });
    assert.equal((await chat.send("where?")).pendingToolCallIds.length, 1);
    assert.deepEqual((await chat.toolResult({ output: { city: "Oslo" } })).result, { output: '{"city":"Oslo"}' });
    await chat.send("and now?");
    assert.deepEqual((await chat.toolResult({ error: "No permission" })).result, { error: "No permission" });
  });

  it("answers a batch together, and says so to a test that answers one of it", async () => {
    const gated = { needsApproval: true, execute: () => "sent" };
    const agent = (turn) =>
      Promise.all([
        turn.callTool({ name: "mail" }, gated),
        turn.callTool({ id: "here", name: "locate" }),
        turn.ask({ prompt: "Name?" }).then(({ freeText }) => freeText),
      ]);
    const chat = createTestChat({ agent, frontendTools: [locate] });
    const { interrupts } = await chat.send("go");
    await assert.rejects(chat.approve(), /waiting for: approval, question, frontend call.*resume\(\)/);
    const answers = [resolveApproval(interrupts[0].id, true), resolveText(interrupts[1].id, "Ada")];
    await assert.rejects(chat.resume({ answers: answers.slice(1) }), /has no answer/);
    const { result } = await chat.resume({ answers, toolResults: { here: { output: "Oslo" } } });
    assert.deepEqual(result, [{ output: "sent" }, { output: "Oslo" }, "Ada"]);
  });

  it("stops a running turn, and keeps what it had said", async () => {
    const chat = createTestChat({ agent: staller });
    const run = await chat.send("go", { onEvent: ({ type }) => type === "TEXT_MESSAGE_CONTENT" && chat.stop() });
    assert.deepEqual([run.outcome, run.text], ["cancelled", "So far"]);
    assert.equal(await chat.stop(), false);
  });

  it("stops a turn that has only just been sent", async () => {
    const chat = createTestChat({ agent: staller });
    const running = chat.send("go");
    assert.equal(await chat.stop(), true);
    assert.equal((await running).outcome, "cancelled");
  });

  it("stops a parked turn, for its owner only", async () => {
    const chat = createTestChat({ agent: asker, principal: { id: "ada" } });
    await chat.send("hi");
    assert.equal(await chat.stop({ principal: { id: "bob" } }), false);
    assert.equal(await chat.stop(), true);
    await assert.rejects(chat.answer({ freeText: "Ada" }), /waiting for: nothing/);
  });

  it("rejects with what onEvent throws, and cancels the turn", async () => {
    const bus = createBus();
    const cancelled = once(bus, "cancel.request");
    const onEvent = ({ type }) => assert.notEqual(type, "TEXT_MESSAGE_CONTENT");
    await assert.rejects(createTestChat({ bus, agent: staller }).send("go", { onEvent }), assert.AssertionError);
    assert.equal((await cancelled)[0].reason, "disconnect");
  });

  it("reports an agent's failure as a client sees it, and logs the cause", async () => {
    const { logs, logger } = recordingLogger();
    const { outcome, error } = await createTestChat({ logger, agent: () => assert.fail("the cause") }).send("go");
    assert.deepEqual([outcome, error.code, logs[0].err.message], ["error", "agent_error", "the cause"]);
  });

  it("rejects with the code of a refusal", async () => {
    const chat = createTestChat({ agent() {}, limits: { messages: 1 } });
    await chat.send("one");
    await assert.rejects(chat.send("two"), { code: "invalid_input", message: /limits\.messages/ });
  });

  it("names a mistake in its options or in a call", async () => {
    assert.throws(() => createTestChat({ agent() {}, tools: [] }), /createTestChat: options\.tools is not a known key/);
    assert.throws(() => createTestChat({ agent() {}, principal: {} }), /options\.principal\.id is required/);
    assert.throws(() => createTestChat({}), /options\.agent or options\.bus is required/);
    const chat = createTestChat({ agent: asker });
    await assert.rejects(chat.send("hi", { contxt: [] }), /request\.contxt is not a known key/);
    await chat.send("hi");
    await assert.rejects(chat.approve(), /Expected one open approval, but the agent is waiting for: question/);
  });

  it("leaves no listener on the bus once closed", async () => {
    const bus = createBus();
    const chat = createTestChat({ bus, agent: asker });
    await chat.send("hi");
    await chat.close();
    assert.deepEqual(bus.eventNames(), []);
  });

  for (const [host, shop] of Object.entries(shops)) {
    describe(`with ${host}`, () => {
      it("sees the events that HTTP carries", async () => {
        const { url } = await serve(shop(till()));
        const { events } = await createTestChat(shop(till())).send("refund");
        assert.deepEqual(
          events.map(({ type }) => type),
          (await post(url, input({ state: {} }))).types,
        );
      });

      it("approves, edits and denies", async () => {
        const { orders, refund } = till();
        const afterAsking = async () => {
          const chat = createTestChat(shop({ refund }));
          return (await chat.send("refund"), chat);
        };
        assert.equal((await (await afterAsking()).approve()).text, "Refunded 42.");
        assert.equal((await (await afterAsking()).approve({ editedArgs: { order: 7 } })).text, "Refunded 7.");
        assert.match((await (await afterAsking()).deny({ reason: "Too late" })).text, /^Not run/);
        assert.deepEqual(orders, [42, 7]);
      });

      it("takes an answer to resume after a restart", async () => {
        const options = shop(till());
        const resumed = once(options.bus, "io.resume");
        const chat = createTestChat(options);
        await chat.send("refund");
        await chat.restart();
        assert.equal((await chat.approve()).text, "Refunded 42.");
        await resumed;
      });

      it("sends an approval again after an error", async () => {
        const { orders, refund } = till();
        let failures = 1;
        const model = () => assert.ok(failures-- <= 0);
        const chat = createTestChat({ ...shop({ refund, model }), logger: recordingLogger().logger });
        await chat.send("refund");
        assert.equal((await chat.approve()).outcome, "error");
        assert.deepEqual([(await chat.approve()).text, orders], ["Refunded 42.", [42]]);
      });
    });
  }

  it("loads without Express, and lets the process end with a turn parked", async () => {
    const hook = `export function resolve(specifier, context, next) {
      if (specifier === "express") throw new Error("loaded express");
      return next(specifier, context);
    }`;
    const script = `
      import { register } from "node:module";
      register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
      const { createTestChat } = await import(${JSON.stringify(new URL("../../lib/testing/index.ts", import.meta.url))});
      console.log((await createTestChat({ agent: (turn) => turn.ask({ prompt: "Name?" }) }).send("hi")).outcome);
      await import("express").catch((error) => console.log(error.message));`;
    const flags = ["--import=tsx", "--input-type=module", "--eval", script];
    const { stdout } = await promisify(execFile)(process.execPath, flags);
    assert.equal(stdout, "interrupt\nloaded express\n");
  });
});
