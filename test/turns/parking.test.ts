import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { setImmediate as tick, setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { describeHosts } from "../support/hosts.js";
import { input, openRun, post, serve, textOf } from "../support/server.js";
import {
  aborted,
  announcing,
  cancelled,
  CLIENTS,
  deferred,
  ofType,
  outline,
  resolved,
  resultsIn,
  resume,
  serverTool,
  strictClient,
} from "../support/waiting.js";

const prompts = ({ interrupts }) => interrupts.map(({ message }) => message);

describeHosts("parking", (host) => {
  it("sends waits that were opened in one turn of the event loop together", async () => {
    const { url } = await host(async (turn) => {
      const first = turn.ask({ prompt: "A?" });
      for (let hop = 0; hop < 20; hop++) await Promise.resolve();
      await Promise.all([first, turn.ask({ prompt: "B?" })]);
    });
    assert.deepEqual(prompts(await post(url, input())), ["A?", "B?"]);
  });

  it("waits for a call's arguments to finish streaming", async () => {
    const [start, args, end] = announcing([{ id: "c1", name: "lookup", args: { q: 1 } }]);
    const { url } = await host(async (turn) => {
      turn.emit(start);
      const answer = turn.ask({ prompt: "A?" });
      await sleep(10);
      turn.emit(args);
      turn.emit(end);
      await answer;
    });
    const { events } = await post(url, input());
    assert.equal(ofType(events, "MESSAGES_SNAPSHOT")[0].messages[1].toolCalls[0].function.arguments, '{"q":1}');
  });

  const slow = () => serverTool("slow", { execute: () => sleep(20, "done") });
  const asker = () =>
    serverTool("asker", { execute: async (_, { turn }) => (await turn.ask({ prompt: "A?" })).status });

  it("lets a server call finish when another call's question is all that is open", async () => {
    const run = (turn) =>
      Promise.all([turn.callTool({ id: "c1", name: "asker" }), turn.callTool({ id: "c2", name: "slow" })]);
    const first = await post((await host({ run, tools: [asker(), slow()] })).url, input());
    assert.deepEqual([prompts(first), resultsIn(first.events)], [["A?"], [["c2", "done"]]]);
  });

  it("counts a call as blocked when its descendant waits", async () => {
    const outer = serverTool("outer", {
      execute: async (_, { turn }) => (await turn.callTool({ id: "c2", name: "asker" })).output,
    });
    const { url } = await host({ run: (turn) => turn.callTool({ id: "c1", name: "outer" }), tools: [outer, asker()] });
    const [interrupt] = (await post(url, input())).interrupts;
    assert.equal(interrupt.toolCallId, "c2");
    assert.deepEqual(resultsIn((await resume(url, [resolved(interrupt)])).events), [
      ["c2", "resolved"],
      ["c1", "resolved"],
    ]);
  });

  it("parks beside a running call for a question that names none, and the next run catches up", async () => {
    const work = deferred();
    const run = (turn) => Promise.all([turn.callTool({ id: "c1", name: "work" }), turn.ask({ prompt: "A?" })]);
    const client = strictClient(
      (await host({ run, tools: [serverTool("work", { execute: () => work.promise })] })).url,
    );
    await client.say("hi");
    work.resolve("done");
    await client.send({ resume: client.pendingInterrupts.map(cancelled) });
    assert.deepEqual(outline(client.messages), ["user: hi", "assistant: [c1]", "tool: c1 done"]);
  });

  it("closes open steps, suspends open subagents, and reopens both in the next run", async () => {
    const { url } = await host(async (turn) => {
      turn.emit({ type: "STEP_STARTED", stepName: "plan" });
      turn.emit({ type: "SUBAGENT_STARTED", subagentRunId: "sub", name: "helper" });
      await turn.ask({ prompt: "A?" });
    });
    const client = strictClient(url);
    const first = await client.say("hi");
    assert.deepEqual(
      ofType(first, "STEP_FINISHED").map(({ stepName }) => stepName),
      ["plan", "turn"],
    );
    assert.deepEqual(ofType(first, "SUBAGENT_FINISHED")[0].outcome, { type: "suspended" });
    const second = await client.send({ resume: client.pendingInterrupts.map(cancelled) });
    assert.deepEqual(
      second.slice(1, 4).map(({ stepName, name }) => stepName ?? name),
      ["turn", "plan", "helper"],
    );
  });

  it("is not a cancellation, and reports each run by itself", async () => {
    const bus = new EventEmitter();
    const heard = [];
    bus.on("cancel.request", () => heard.push("cancel"));
    bus.on("agui.run.end", ({ runId, outcome }) => heard.push(`${runId} ${outcome}`));
    const { url } = await host(async (turn) => (await turn.ask({ prompt: "A?" }), turn.signal.aborted), { bus });
    const { interrupts } = await post(url, input({ runId: "r1" }));
    assert.equal((await resume(url, interrupts.map(cancelled), { runId: "r2" })).last.result, false);
    assert.deepEqual(heard, ["r1 interrupt", "r2 success"]);
  });

  it("ends the run as a success when the loop returns without awaiting its question", async () => {
    const answer = deferred();
    const { url } = await host((turn) => void turn.ask({ prompt: "A?" }).then(answer.resolve));
    assert.deepEqual((await post(url, input())).last.outcome, { type: "success" });
    assert.equal((await answer.promise).status, "cancelled");
  });

  for (const [name, Agent] of Object.entries(CLIENTS)) {
    it(`catches ${name} up on a turn that went on with no stream, and follows it`, async () => {
      const retraction = new AbortController();
      const bus = new EventEmitter();
      const { url } = await host(
        async (turn) => {
          await turn.ask({ prompt: "A?", signal: retraction.signal });
          turn.text("Half");
          await once(bus, "agui.run.start");
          turn.text(" and the rest");
        },
        { bus },
      );
      const client = strictClient(url, Agent);
      await client.say("hi");
      retraction.abort();
      const events = await client.send({ resume: client.pendingInterrupts.map(cancelled) });
      assert.equal(events[1].type, "MESSAGES_SNAPSHOT");
      assert.deepEqual(outline(client.messages), ["user: hi", "assistant: Half and the rest"]);
    });
  }

  it("lets a new message cancel a turn that is running with no stream", async () => {
    const retraction = new AbortController();
    const stopped = deferred();
    const { url } = await host(async (turn) => {
      if (turn.input !== "hi") return turn.text("Hello");
      await turn.ask({ prompt: "A?", signal: retraction.signal });
      stopped.resolve(await aborted(turn.signal));
    });
    const client = strictClient(url);
    await client.say("hi");
    retraction.abort();
    assert.equal(textOf(await client.say("other", { resume: client.pendingInterrupts.map(cancelled) })), "Hello");
    await stopped.promise;
  });
});

describe("a disconnect", () => {
  it("that races a park is a park", async () => {
    const app = express();
    const answer = deferred();
    const closing = deferred();
    // Ahead of the middleware's own listener, so the question opens in the very tick in which the socket is lost.
    app.use((_, response, next) => (response.on("close", () => closing.ask?.()), next()));
    const agent = (turn) => {
      closing.ask = () => ((closing.ask = undefined), answer.resolve(turn.ask({ prompt: "A?" })), closing.resolve());
      return answer.promise;
    };
    const { url } = await serve({ agent }, { app });
    const run = await openRun(url, input());
    await run.until("STEP_STARTED");
    run.abort();
    await closing.promise;
    const { interrupts } = await post(url, input({ messages: [] }));
    assert.equal((await resume(url, [resolved(interrupts[0], { freeText: "a" })])).last.result.freeText, "a");
  });

  it("cancels a turn that has an open approval but is still at work beside it", async () => {
    const refund = serverTool("refund", { needsApproval: true });
    const work = serverTool("work", { execute: (_, { signal }) => aborted(signal) });
    const outcomes = deferred();
    const run = (turn) =>
      outcomes.resolve(Promise.allSettled([turn.callTool({ name: "refund" }), turn.callTool({ name: "work" })])) ??
      outcomes.promise;
    const opened = await openRun((await serve({ agent: { run, tools: [refund, work] } })).url, input());
    await opened.until("TOOL_CALL_END");
    await tick();
    opened.abort();
    assert.deepEqual(
      (await outcomes.promise).map(({ reason }) => reason.name),
      ["AbortError", "AbortError"],
    );
    assert.deepEqual(refund.runs, []);
  });
});
