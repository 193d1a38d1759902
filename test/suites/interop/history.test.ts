import assert from "node:assert/strict";
import { mock } from "node:test";
import { AssistantRuntimeProvider } from "@assistant-ui/core/react";
import { CopilotKitContext } from "@copilotkit/react-core/v2/context";
import { useThreads } from "@copilotkit/react-core/v2/headless";
import { createAguiClient } from "agui-middleware/client";
import { createElement } from "react";
import { user } from "../../support/server.js";
import { APPROVE, useChat } from "./chat.js";
import { assistantUi, linesOf, withHistory } from "./clients/assistant-ui.js";
import { byRuntimeUrl, copilotKitHooks, useWindow } from "./clients/copilotkit.js";
import { renderHook } from "./clients/render.js";
import { bare, tanstack } from "./clients/tanstack.js";
import { MANAGER_TOKEN, TOKEN } from "./host.js";
import { useThreadsRuntime } from "./recipes/assistant-ui-threads.js";
import { Sidebar } from "./recipes/copilotkit-sidebar.js";
import { openChat } from "./recipes/tanstack-history.js";
import {
  greeting,
  itApprovesAfterReload,
  itPasses,
  LOCATED,
  REFUNDED,
  RESEARCH,
  RESEARCHED,
  turnOf,
} from "./scenarios.js";
import { eventually } from "./transcript.js";

const serverOf = ({ host }) => createAguiClient({ endpoint: host.url, bearerToken: TOKEN });

/** Starts a thread for each name, with that as its id and its first message. */
async function startThreads(chat, names) {
  for (const name of names) {
    const started = Date.now();
    await serverOf(chat).run({ threadId: name, messages: [user(name)] });
    // The list is in order of time, to the millisecond.
    await eventually(() => assert.ok(Date.now() > started));
  }
}

const BEGUN = ["user: slow", "assistant: One,"];

/** Has the server run a turn that no client sees, until it has this status. */
async function runUnseen(chat, input, status) {
  await chat.host.router.startTurn({ threadId: "t", principal: { id: "ada", issuer: "static" } }, { input });
  await eventually(async () => assert.equal((await serverOf(chat).getThread("t")).lastTurn?.status, status));
}

async function stored(chat) {
  const { threads } = await serverOf(chat).listThreads({ includeArchived: true });
  return threads.map(({ name, archived }) => (archived ? `(${name})` : name)).sort();
}

function itReloads(chat) {
  it("restores reasoning, calls and their results, and goes on in the same branch", async () => {
    const thought = ["user: think", "reasoning: Hmm.", "assistant: Thought."];
    const lines = [...thought, ...turnOf("unguarded", "clock() -> noon", LOCATED)];
    chat.say("think");
    await chat.shows(thought);
    chat.say("unguarded");
    await chat.shows(lines);
    await chat.reload();
    await chat.endsWith(lines);
    assert.deepEqual([chat.located, (await serverOf(chat).getThread("t")).branches.length], [1, 1]);
  });

  itApprovesAfterReload(chat);

  it("approves a call of a turn that the server started", async () => {
    await runUnseen(chat, "refund", "waiting");
    await chat.reload();
    await chat.answer(APPROVE);
    await chat.endsWith(turnOf("refund", REFUNDED));
  });

  it("answers a question that came before any text, after a reload", async () => {
    chat.say("name");
    await chat.asked();
    await chat.reload();
    await chat.answer({ freeText: "Ada" });
    await chat.endsWith(["user: name", "assistant: Hello, Ada."]);
  });
}

describe("CopilotKit's useThreads", () => {
  useWindow();
  const chat = useChat(copilotKitHooks(byRuntimeUrl));
  let mounted;
  afterEach(() => mounted.unmount());

  async function mount(useHook, ...others) {
    const value = { copilotkit: chat.client.copilotkit, executingToolCallIds: new Set() };
    mounted = await renderHook(useHook, (child) =>
      createElement(CopilotKitContext.Provider, { value }, child, ...others),
    );
  }
  const lists = (names) =>
    eventually(() => {
      const { threads, error } = mounted.current;
      assert.deepEqual([threads.map(({ name }) => name), error], [names, null]);
    });

  it("lists a page at a time, renames, archives, restores and deletes", async () => {
    await startThreads(chat, ["a", "b/1", "c"]);
    await mount(() => useThreads({ agentId: "default", limit: 2 }));
    await lists(["c", "b/1"]);
    mounted.current.fetchMoreThreads();
    await lists(["c", "b/1", "a"]);
    assert.equal(mounted.current.hasMoreThreads, false);

    await mounted.current.renameThread("c", "Sea");
    await mounted.current.archiveThread("b/1");
    await mounted.current.deleteThread("a");
    await lists(["Sea"]);
    assert.deepEqual(await stored(chat), ["(b/1)", "Sea"]);

    await mounted.current.unarchiveThread("b/1");
    mounted.current.refetchThreads();
    await eventually(() => assert.deepEqual(mounted.current.threads.map(({ name }) => name).sort(), ["Sea", "b/1"]));
  });

  it("draws the recipe's sidebar", async () => {
    const opened = [];
    await startThreads(chat, ["a"]);
    await mount(() => {}, createElement(Sidebar, { onOpen: (id) => opened.push(id) }));
    const click = (label) => eventually(() => mounted.tree().findByProps({ children: label }).props.onClick());
    await click("a");
    await click("Archive");
    await eventually(async () => assert.deepEqual(await stored(chat), ["(a)"]));
    chat.say("hi");
    await chat.shows(greeting("hi"));
    await click("Refresh");
    await click("hi");
    await click("Delete");
    await eventually(async () => assert.deepEqual(await stored(chat), ["(a)"]));
    assert.deepEqual(opened, ["a", "t"]);
  });
});

describe('CopilotKit with a messageFilter that keeps the last message, and history: "server"', () => {
  useWindow();
  const sent = [];
  const messageFilter = (messages) => (sent.push(messages.length), messages.slice(-1));
  const trimming = copilotKitHooks((url) => ({ ...byRuntimeUrl(url), messageFilter }));
  const chat = useChat(trimming, { history: "server" });
  // With the hooks, that batch ends in an error of CopilotKit's own, which its other tests pin.
  itPasses(chat, { except: ["handles a server call, an approval and a frontend call in one batch"] });
  itReloads(chat);
  after(() => assert.ok(Math.max(...sent) > 1, "the filter had nothing to trim"));
});

describe("TanStack with persistence: true", () => {
  const chat = useChat(tanstack(openChat));
  const hasBegun = () => eventually(() => assert.deepEqual(chat.client.lines(), BEGUN));
  itPasses(chat, { except: ["shares state both ways"] });
  itReloads(chat);

  it("restores a subagent's work", async () => {
    const lines = turnOf("research", RESEARCHED, ...RESEARCH);
    chat.say("research");
    await chat.shows(lines);
    await chat.reload();
    await chat.endsWith(lines);
  });

  it("restores an attachment, which is not then taken for an edit", async () => {
    const image = { type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } };
    const content = [{ type: "text", text: "hi" }, image];
    await serverOf(chat).run({ threadId: "t", messages: [user(content)] });
    await chat.reload();
    assert.deepEqual(chat.client.messages()[0].parts, [{ type: "text", content: "hi" }, image]);
    chat.say("more");
    await chat.shows([...greeting("hi"), ...greeting("more")]);
    const { messages, branches } = await serverOf(chat).getThread("t");
    assert.deepEqual([messages[0].content, branches.length], [content, 1]);
  });

  it("follows the run after a reload mid-stream", async () => {
    chat.say("slow");
    await hasBegun();
    await chat.reload();
    await eventually(() => assert.ok(chat.client.chunks.some(({ delta }) => delta === "One,")));
    await hasBegun();
    chat.host.letSlowFinish();
    await chat.endsWith(["user: slow", "assistant: One, two."]);
  });

  it("stops a run that it rejoined", async () => {
    chat.say("slow");
    await hasBegun();
    await chat.reload();
    await eventually(() => assert.ok(chat.client.chunks.some(({ delta }) => delta === "One,")));
    assert.equal(chat.host.turns[0].signal.aborted, false);
    chat.client.stop();
    await eventually(() => assert.ok(chat.host.turns[0].signal.aborted));
    await chat.endsWith(BEGUN);
  });

  it("is told after a reload that the turn failed", async () => {
    chat.say("fail");
    await chat.shows(["user: fail", "assistant: Trying."]);
    await chat.reload();
    await chat.endsWith(["user: fail", "assistant: Trying."], { errors: ["The agent failed."] });
  });

  it("regenerates a reply after a reload", async () => {
    chat.say("hi");
    await chat.shows(greeting("hi"));
    await chat.reload();
    await chat.client.regenerate();
    assert.deepEqual(chat.host.turns[1].messages, ["user: hi"]);
    await chat.endsWith(greeting("hi"));
  });

  it("is sent a reply that it has only read at the first regenerate, and a new one at the second", async () => {
    await runUnseen(chat, "hi", "success");
    await chat.reload();
    for (const turns of [1, 2]) {
      await chat.client.regenerate();
      await chat.shows(greeting("hi"));
      assert.equal(chat.host.turns.length, turns);
    }
  });

  it("is given only its caller's thread, and a 400 for a bad page", async () => {
    const get = (query, token = TOKEN) =>
      fetch(`${chat.host.url}?${query}`, { headers: { Authorization: `Bearer ${token}` } });
    chat.say("slow");
    await hasBegun();
    const { activeRun } = await (await get("threadId=t")).json();
    const join = `offset=-1&runId=${activeRun.runId}`;
    assert.deepEqual(await (await get("threadId=t", MANAGER_TOKEN)).json(), { messages: [], activeRun: null });
    assert.equal(await (await get(join, MANAGER_TOKEN)).text(), "");
    for (const query of ["threadId=t", join]) assert.equal((await get(query, "wrong")).status, 401);
    for (const [query, name] of [
      ["threadId=", /threadId/],
      ["threadId=t&limit=0", /limit/],
      ["threadId=t&before=nothing", /before/],
    ]) {
      const response = await get(query);
      assert.equal(response.status, 400);
      assert.match((await response.json()).error.message, name);
    }
  });

  it("leaves a page at the router's address to the host", async () => {
    chat.host.app.get("/agui", (_, response) => response.send("the page"));
    for (const [query, accept] of [
      ["threadId=t", "text/html,*/*"],
      ["runId=r", "*/*"],
    ])
      assert.equal(await (await fetch(`${chat.host.url}?${query}`, { headers: { accept } })).text(), "the page");
  });
});

describe('TanStack with history.pageSize, and history: "server"', () => {
  const options = { persistence: true, history: { pageSize: 3 } };
  const chat = useChat(
    tanstack((...given) => bare(...given, options)),
    { history: "server" },
  );

  it("loads older messages on demand, while the loop sees them all", async () => {
    const lines = [];
    for (const said of ["one", "two", "three"]) {
      chat.say(said);
      lines.push(...greeting(said));
      await chat.shows(lines);
    }
    await chat.reload();
    await chat.shows(lines.slice(4));
    await chat.client.loadOlder();
    await chat.shows(lines.slice(2));
    chat.say("refund");
    await chat.answer(APPROVE);
    await eventually(() => assert.equal(chat.client.lines().at(-1), "assistant: All done."));
    await chat.client.loadOlder();
    await chat.endsWith([...lines, ...turnOf("refund", REFUNDED)]);
  });
});

describe("assistant-ui with the history adapter", () => {
  const chat = useChat(assistantUi(withHistory));
  itPasses(chat, { except: ["approves a subagent's call"] });
  itReloads(chat);

  /** A browser that reloads drops its connections and unmounts nothing. An unmount would stop the turn. */
  async function reloadMidStream(script = "slow", lines = BEGUN, afterLoad?) {
    const hasBegun = () => eventually(() => assert.deepEqual(chat.client.lines(), lines));
    chat.say(script);
    await hasBegun();
    const complaints = mock.method(console, "error", () => {});
    chat.host.dropStreams();
    await eventually(() => assert.equal(chat.client.isRunning(), false)).finally(() => complaints.mock.restore());
    await chat.reload({ afterLoad });
    if (afterLoad) return;
    await hasBegun();
    assert.deepEqual([chat.client.isRunning(), chat.host.turns.at(-1).signal.aborted], [true, false]);
  }

  it("follows the run after a reload mid-stream", async () => {
    await reloadMidStream();
    chat.host.letSlowFinish();
    await chat.endsWith(["user: slow", "assistant: One, two."]);
    assert.equal(chat.host.turns.length, 2);
  });

  it("stops a run that it rejoined", async () => {
    await reloadMidStream();
    chat.client.stop();
    await eventually(() => assert.ok(chat.host.turns[0].signal.aborted));
    await chat.endsWith(BEGUN);
  });

  it("approves a call of a run that it rejoined, and shows nothing twice", async () => {
    chat.say("hi");
    await chat.shows(greeting("hi"));
    const before = [...greeting("hi"), "user: slowRefund", "clock() -> noon"];
    await reloadMidStream("slowRefund", [...before, "assistant: One,"]);
    chat.host.letSlowFinish();
    await chat.answer(APPROVE);
    await chat.endsWith([...before, "assistant: One, two.", REFUNDED]);
  });

  it("is asked for an approval that the turn reached while the page was loading", async () => {
    const before = ["user: slowRefund", "clock() -> noon"];
    await reloadMidStream("slowRefund", [...before, "assistant: One,"], async () => {
      chat.host.letSlowFinish();
      await eventually(async () => assert.equal((await serverOf(chat).getThread("t")).lastTurn.status, "waiting"));
    });
    await chat.answer(APPROVE);
    // assistant-ui draws the approval in place of its message's text. The server's copy still has both.
    await chat.endsWith([...before, REFUNDED], { seen: [...before, "assistant: One, two.", REFUNDED] });
  });

  it("does not take an earlier subagent's work for the agent's when it rejoins", async () => {
    await runUnseen(chat, "research", "success");
    await chat.reload();
    const earlier = turnOf("research", RESEARCHED);
    await chat.shows(earlier);
    await reloadMidStream("slow", [...earlier, ...BEGUN]);
    chat.host.letSlowFinish();
    await chat.endsWith([...earlier, "user: slow", "assistant: One, two."]);
  });

  it("stops a run for a new message", async () => {
    await reloadMidStream();
    chat.say("hi");
    await chat.shows([...BEGUN, ...greeting("hi")]);
  });

  it("restores the state", async () => {
    chat.say("count");
    await chat.shows(["user: count", "assistant: Counted."]);
    await chat.reload();
    await eventually(() => assert.deepEqual(chat.client.state(), { count: 1 }));
  });

  it("with the thread list, starts, opens, renames, archives and deletes threads", async () => {
    await startThreads(chat, ["a", "b"]);
    let runtime;
    function Provider({ children }) {
      runtime = useThreadsRuntime(chat.host.url, TOKEN);
      return createElement(AssistantRuntimeProvider, { runtime }, children);
    }
    const page = await renderHook(
      () => {},
      (child) => createElement(Provider, null, child),
    );
    const { threads } = runtime;
    const titles = () => threads.getState().threadIds.map((id) => threads.getItemById(id).getState().title);
    const shows = (lines) =>
      eventually(() => {
        const { messages, isRunning, isLoading } = runtime.thread.getState();
        assert.deepEqual([linesOf(messages), isRunning, isLoading], [lines, false, false]);
      });
    try {
      await eventually(() => assert.deepEqual(titles(), ["b", "a"]));
      await shows([]);
      runtime.thread.append("fresh");
      await shows(greeting("fresh"));
      await eventually(() => assert.deepEqual(titles(), ["fresh", "b", "a"]));

      await threads.switchToThread("a");
      await shows(greeting("a"));
      runtime.thread.append("more");
      await shows([...greeting("a"), ...greeting("more")]);
      assert.deepEqual(chat.host.turns.at(-1).messages, [...greeting("a"), "user: more"]);

      await threads.getItemById("a").rename("Ay");
      await threads.getItemById("b").archive();
      assert.deepEqual(await stored(chat), ["(b)", "Ay", "fresh"]);
      await threads.getItemById("b").unarchive();
      await threads.getItemById("a").delete();
      assert.deepEqual(await stored(chat), ["b", "fresh"]);
    } finally {
      page.unmount();
    }
  });
});
