import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { setImmediate as tick } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { textOf } from "./server.js";
import { aborted, cancelled, frontend, resolved, serverTool, strictClient, toolMessage } from "./waiting.js";

export const tools = [frontend("locate")];
const PATIENCE_MS = 5000;

/**
 * What the loop does for one message: each step is a batch that it awaits together. A `timed` question expires by
 * itself, and `hold` keeps the loop at work until it is released.
 */
export const scripts = fc.array(
  fc.oneof(
    {
      weight: 3,
      arbitrary: fc.array(fc.constantFrom("question", "timed", "gated", "frontend", "server"), {
        minLength: 1,
        maxLength: 3,
      }),
    },
    fc.constant(["hold"]),
  ),
  { minLength: 1, maxLength: 4 },
);

/** One thread: a scripted loop, an official client, and a ledger of what became of each await. */
export class World {
  /** By id, `undefined` until the await has settled. Ids are `<message>.<step>.<place>`. */
  outcomes = {};
  /** What ends each open question or hold from the server's side. */
  levers = new Map();
  approved = new Set();
  executed = [];
  turns = [];
  messages = 0;
  running = undefined;
  bus = new EventEmitter();
  #scripts = new Map();
  #changes = new EventEmitter();
  #working = 0;

  static async create(host, Agent, { path = "", resumes = false, timeoutMs = 1 } = {}) {
    const world = new World();
    const execute = (_, { toolCallId }) => (world.executed.push(toolCallId), "ran");
    const agent = {
      run: (turn) => world.#loop(turn, timeoutMs),
      tools: [
        serverTool("gated", { needsApproval: true, execute }),
        serverTool("server", { execute: () => tick("ran") }),
      ],
      ...(resumes && { resume: (turn) => turn.text("Resumed") }),
    };
    world.bus.on("io.input", ({ live }) => world.turns.push(new WeakRef(live)));
    world.server = await host(agent, { bus: world.bus });
    world.client = strictClient(world.server.url + path, Agent);
    world.client.subscribe({
      onRunStartedEvent: () => void ((world.running.started = true), world.#changes.emit("change")),
    });
    return world;
  }

  async #loop(turn, timeoutMs) {
    const script = this.#scripts.get(turn.input) ?? [];
    this.#scripts.delete(turn.input);
    this.#working++;
    try {
      for (const [step, kinds] of script.entries()) {
        turn.text(`Step ${step}`);
        await Promise.all(
          kinds.map((kind, place) => this.#await(turn, kind, `${turn.input}.${step}.${place}`, timeoutMs)),
        );
      }
      turn.text(`Done with ${turn.input}`);
    } finally {
      this.#working--;
      this.#changes.emit("change");
    }
  }

  async #await(turn, kind, id, timeoutMs) {
    const lever = new AbortController();
    const ask = async (fields) => {
      const { freeText, status } = await turn.ask({ prompt: id, ...fields });
      return freeText ?? status;
    };
    const call = async (name) => (await turn.callTool({ id, name })).output ?? "error";
    const kinds = {
      question: () => ask({ signal: lever.signal }),
      timed: () => ask({ timeoutMs }),
      gated: () => call("gated"),
      server: () => call("server"),
      frontend: () => call("locate"),
      hold: () =>
        Promise.race([aborted(lever.signal), aborted(turn.signal)]).then(
          () => (turn.signal.throwIfAborted(), "released"),
        ),
    };
    this.outcomes[id] = undefined;
    if (kind === "question" || kind === "hold") this.levers.set(id, { kind, pull: () => lever.abort() });
    this.#changes.emit("change");
    try {
      this.outcomes[id] = await kinds[kind]();
    } catch (error) {
      this.outcomes[id] = error === turn.signal.reason ? "aborted" : error;
      throw error;
    } finally {
      this.levers.delete(id);
      this.#changes.emit("change");
    }
  }

  /** Resolves once `check` stops throwing, and rejects with its last error if nothing more happens. */
  async eventually(check) {
    for (;;) {
      try {
        return check();
      } catch (error) {
        await once(this.#changes, "change", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() =>
          Promise.reject(error),
        );
      }
    }
  }

  /** The ids of the awaits that the client holds an interrupt for. */
  get shown() {
    return this.client.pendingInterrupts.map(({ toolCallId, message }) => toolCallId ?? message);
  }

  /** The frontend calls of the latest turn that the client has yet to answer. */
  get owed() {
    const { messages } = this.client;
    const calls = messages
      .slice(messages.findLastIndex(({ role }) => role === "user"))
      .flatMap(({ toolCalls = [] }) => toolCalls);
    return calls.flatMap(({ id, function: { name } }) =>
      name === "locate" && !messages.some(({ toolCallId }) => toolCallId === id) ? id : [],
    );
  }

  /** Sends a new message, cancelling what is pending as a stock client must. */
  say(script) {
    const content = String(++this.messages);
    this.#scripts.set(content, script);
    this.#start(this.client.say(content, { tools, resume: this.client.pendingInterrupts.map(cancelled) }));
  }

  /** Answers everything that the client holds. Each answer is its await's id, so a mix-up shows. */
  answer(approved) {
    const { client, shown } = this;
    for (const id of this.owed) client.addMessage(toolMessage(id, id));
    const resume = client.pendingInterrupts.map((interrupt, index) => {
      if (Date.parse(interrupt.expiresAt) < Date.now() + PATIENCE_MS) return cancelled(interrupt);
      if (interrupt.reason !== "tool_call") return resolved(interrupt, { freeText: shown[index] });
      if (approved) this.approved.add(interrupt.toolCallId);
      return resolved(interrupt, { approved });
    });
    this.#start(client.send({ tools, resume }));
  }

  #start(events) {
    const run = (this.running = {});
    const end = (fields) => {
      Object.assign(run, fields);
      this.running = undefined;
      this.lastRun = run;
      this.#changes.emit("change");
    };
    events.then(
      (events) => end({ events }),
      (error) => end({ error }),
    );
  }

  async disconnect() {
    this.running.dropped = true;
    this.client.abortRun();
    await this.runEnds();
    this.client.abortController = new AbortController();
  }

  /** Unless the client dropped it, a run must reach a terminal event that the client accepts. */
  async runEnds() {
    await this.eventually(() => assert.ok(!this.running, "the stream ends"));
    const { error, events, dropped } = this.lastRun ?? { dropped: true };
    if (dropped) return undefined;
    if (error) throw error;
    assert.match(events.at(-1).type, /^RUN_(FINISHED|ERROR)$/);
    return events;
  }

  /** A client that is behind may first be shown interrupts that it had missed, which its next run cancels. */
  async goesOn() {
    if (this.running) await this.disconnect();
    for (let attempt = 0; attempt < 8; attempt++) {
      this.say([]);
      if (textOf(await this.runEnds()).endsWith(`Done with ${this.messages}`)) return;
    }
    assert.fail(`the client cannot go on: ${JSON.stringify(this.lastRun.events)}`);
  }

  async close() {
    await this.server.router.close({ graceMs: 0 });
    // A request that was still on its way is refused.
    await this.runEnds().catch((error) => assert.equal(error.status, 503, error));
    assert.deepEqual(this.bus.rawListeners("llm.stream.chunk"), []);
  }

  /** What must hold once the turns are over, whatever happened. */
  async audit() {
    await this.eventually(() => {
      assert.deepEqual(
        Object.keys(this.outcomes).filter((id) => typeof this.outcomes[id] !== "string"),
        [],
        "every await settles",
      );
      assert.equal(this.#working, 0, "every loop returns");
    });
    assert.deepEqual(
      this.executed.filter((id) => !this.approved.has(id)),
      [],
      "no gated tool runs unapproved",
    );
    assert.deepEqual([...new Set(this.executed)], this.executed, "no gated tool runs twice");
    for (const [id, outcome] of Object.entries(this.outcomes)) if (/^\d/.test(outcome)) assert.equal(outcome, id);
    assert.deepEqual(
      this.server.logs.filter(({ level }) => level === "error"),
      [],
    );
  }
}

/** The routers, open or closed, are still reachable, so a turn that survives a collection is held by one of them. */
export async function assertNothingRetained(worlds) {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const retained = () => worlds.flatMap(({ turns }) => turns.filter((turn) => turn.deref())).length;
  for (let pass = 0; pass < 5 && retained() > 0; pass++) {
    await tick();
    collect();
  }
  assert.equal(retained(), 0, "no turn is retained");
}
