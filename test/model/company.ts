import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { HttpAgent } from "@ag-ui/client";
import { as } from "../support/replicas.js";
import { input, officialClient, post, textOf, user } from "../support/server.js";
import { cancelled, frontend, resolved, serverTool, toolMessage } from "../support/waiting.js";
import { Fleet, never, requestContext } from "./fleet.js";

export const INBOX_MS = 40_000;
const KB = 1024;
const APPROVE = ["refunds.approve"];
/** Ada asks, and has the approvers' scope herself. Eve lacks it, and Zed works elsewhere. */
const PEOPLE = { ada: APPROVE, mia: APPROVE, max: APPROVE, eve: [], zed: APPROVE };
const tokens = Object.entries(PEOPLE).map(([name, scopes]) => ({
  token: `${name}-token`,
  principal: name,
  tenant: name === "zed" ? "other" : "acme",
  scopes,
}));
const THREAD = { threadId: "t", principal: { id: "ada", issuer: "static", tenant: "acme" } };
const tools = [frontend("locate")];
const isUsers = ({ role }) => role === "user";
const pick = (list, place) => list[place % list.length];

/** One of Eve's turns, which keeps its memory by waiting, or writes without end. */
async function hoarding(turn) {
  if (!turn.input.startsWith("flood")) return turn.ask({ prompt: "More?", timeoutMs: 15_000 });
  for (;;) await (turn.text("x".repeat(32 * KB)), turn.drain());
}

/**
 * Ada's thread on a fleet, the people around it, and a ledger of what each of them did and was told. A message lists what
 * the agent does for it: `pay` needs her approval, and `refund` a manager's. No action waits for its outcome.
 */
export class Company {
  story = [];
  /** By id: `{ name, runId, spent, replicas }`. */
  turns = new Map();
  /** Each time that a tool began: `{ id, args, approvedBy, replica, isSafe }`. One that `isSafe` had time to store its result. */
  executions = [];
  /** The calls that Ada has approved. */
  approved = new Set();
  /** Each run that she sent: `{ body, said, events, error, stored }`. `stored` is what the store held when it ended. */
  runs = [];
  /** Each answer to the inbox, or withdrawal: `{ id, who, payload, status }`. */
  answers = [];
  /** The requests that anyone has heard of, by id. */
  requests = new Map();
  /** What the buses said: `{ type, replica, ...payload }`. */
  reports = [];
  /** Where the agent's code found itself: `{ turnId, runId, context }`. */
  contexts = [];
  /** The texts of the notices and turns that the host was told are stored. */
  promised = [];
  /** What anyone but Eve was told of a limit, or lost to one. */
  hardships = [];
  /** The ids of Eve's large threads that were taken. */
  hoarded = [];
  /** The names of the actions so far. */
  done = new Set();
  #pending = new Set<Promise<unknown>>();
  #startedAt = Date.now();
  #count = 0;

  static async open({ kind, history, threadScope, isAlone = false }, clock) {
    const company = Object.assign(new Company(), { kind, clock });
    company.fleet = await Fleet.start(
      (replica) => ({
        auth: { validators: [{ type: "static", tokens }] },
        history,
        threadScope,
        limits: { inboxMs: INBOX_MS, residentMs: 5000, detachedMs: 10_000, memoryBytes: 2048 * KB },
        agent: company.#agentOn(replica),
        bus: company.#busOf(replica),
      }),
      (line) => company.tell(line),
      isAlone,
    );
    company.tab = officialClient("", { threadId: "t" });
    return company;
  }

  tell(line) {
    this.story.push(`${String(Date.now() - this.#startedAt).padStart(6)} ${line}`);
  }

  #busOf(replica) {
    const bus = new EventEmitter();
    for (const type of ["agui.run.start", "agui.run.end", "inbox.opened", "inbox.closed"]) {
      bus.on(type, (payload) => {
        if (replica.isDead || payload.threadId !== THREAD.threadId) return;
        const { turnId, request, decision, outcome = decision?.outcome ?? "", code = "" } = payload;
        this.reports.push({ type, replica, ...payload });
        if (request) this.requests.set(request.id, request);
        this.tell(
          `  ${replica.name}: ${type} ${this.#turn(turnId).name} ${outcome} ${code} ${(request ?? decision)?.arguments?.id ?? ""}`,
        );
      });
    }
    return bus.on("cancel.request", ({ turnId, reason }) => {
      if (reason === "evicted" && this.turns.has(turnId)) this.hardships.push("a turn was evicted");
    });
  }

  #turn(id) {
    if (!this.turns.has(id)) this.turns.set(id, { name: `turn${this.turns.size}`, spent: 0, replicas: new Set() });
    return this.turns.get(id);
  }

  #agentOn(replica) {
    const note = async (turn, what) => {
      if (replica.isDead) await never;
      const record = this.#turn(turn.id);
      record.replicas.add(replica);
      this.contexts.push({ turnId: turn.id, runId: turn.runId, context: requestContext.getStore() });
      this.tell(`  ${replica.name}: ${record.name} ${what}`);
      return record;
    };
    const execute = async (args, { turn, toolCallId, approvedBy }) => {
      await note(turn, `executes ${toolCallId}`);
      const execution = { id: toolCallId, args, approvedBy: approvedBy?.id, replica, isSafe: false };
      this.executions.push(execution);
      await sleep(300);
      void sleep(1000).then(
        () =>
          (execution.isSafe = !replica.isDead && !replica.isClosing && this.fleet.isHealthySince(Date.now() - 5000)),
      );
      return `did ${toolCallId}`;
    };
    const perform = (turn, id, name) => {
      if (name === "ask") return turn.ask({ prompt: id });
      if (name === "think") return turn.step(id, () => sleep(1500), { idempotent: true });
      return turn.callTool({ id, name, args: { id } });
    };
    const run = async (turn) => {
      if (turn.threadId !== THREAD.threadId) return hoarding(turn);
      const record = await note(turn, `runs for "${turn.input}"`);
      Object.assign(record, { runId: record.runId ?? turn.runId, input: turn.input });
      turn.text(`Begun ${record.name}.`);
      turn.usage({ inputTokens: 1, outputTokens: 0 });
      record.spent = 1;
      for (const [step, batch] of turn.input.split(" ").slice(1).entries()) {
        const names = batch.split("+");
        await Promise.all(names.map((name, place) => perform(turn, `${record.name}-${name}-${step}${place}`, name)));
        await note(turn, `is past ${batch}`);
      }
      turn.text(`Done ${record.name}.`);
    };
    const resume = async (turn) =>
      turn.threadId === THREAD.threadId && turn.text(`Resumed ${(await note(turn, "resumes")).name}.`);
    return {
      run,
      ...(this.kind === "durable" && { durable: true }),
      ...(this.kind === "resuming" && { resume }),
      tools: [
        serverTool("look", { execute }),
        serverTool("pay", { needsApproval: true, execute }),
        serverTool("refund", { approvers: { scopes: APPROVE }, execute }),
      ],
    };
  }

  act(action) {
    this.done.add(action.name);
    const replica = this.fleet.replicas[action.replica];
    this.tell(`${action.name} at ${replica.name}`);
    const acting = Promise.resolve(this[action.name](replica, action));
    this.#pending.add(acting);
    acting.then(
      () => this.#pending.delete(acting),
      () => {},
    );
    return acting;
  }

  /** Resolves to whether every request has been answered within `ms`. */
  settles(ms) {
    return Promise.race([Promise.all(this.#pending).then(() => true), sleep(ms, false)]);
  }

  #noteLimit(error) {
    if (/limits\./.test(error?.message)) this.hardships.push(error.message);
  }

  async #record(run) {
    const last = run.events.at(-1);
    this.#noteLimit(run.error ?? last);
    this.tell(
      `  ${run.body.runId} hears "${textOf(run.events)}" ${last?.outcome?.type ?? last?.code ?? ""} ${run.error?.message?.slice(0, 100) ?? ""}`,
    );
    run.stored = await this.fleet.contents();
    this.runs.push(run);
    return run;
  }

  async #run({ url }, { detaches }, resume = this.tab.pendingInterrupts.map(cancelled)) {
    const { tab } = this;
    const runId = `run${++this.#count}`;
    const run = { events: [] };
    this.tell(
      `  ${runId} sends ${tab.messages.filter(isUsers).map(({ content }) => content)} ${resume.map(({ status }) => status)}`,
    );
    tab.url = detaches ? `${url}/agent/default/run` : url;
    tab.headers = { ...as("ada"), "x-request": runId };
    tab.abortController = new AbortController();
    tab.requestInit = (input) => {
      const init = HttpAgent.prototype.requestInit.call(tab, input);
      this.lastBody = run.body = JSON.parse(init.body);
      return init;
    };
    this.isBusy = true;
    await tab.runAgent(
      { runId, tools, resume },
      {
        onEvent: ({ event }) => void run.events.push(event),
        onRunFailed: ({ error }) => ((run.error = error), { stopPropagation: true }),
      },
    );
    this.isBusy = false;
    return this.#record(run);
  }

  #message({ script = [] }) {
    return user([`m${++this.#count}`, ...script].join(" "));
  }

  send(replica, action) {
    if (this.isBusy) return undefined;
    const message = this.#message(action);
    this.tab.addMessage(message);
    return this.#run(replica, action).then((run) => Object.assign(run, { said: message.content }));
  }

  /** Edits one of her messages, or has it answered again. */
  fork(replica, action) {
    const { messages } = this.tab;
    const from = pick(messages.filter(isUsers), action.place);
    if (this.isBusy || !from) return undefined;
    this.tab.setMessages([...messages.slice(0, messages.indexOf(from)), action.agrees ? this.#message(action) : from]);
    return this.#run(replica, action);
  }

  answer(replica, action) {
    const { messages, pendingInterrupts } = this.tab;
    const owed = messages
      .slice(messages.findLastIndex(isUsers))
      .flatMap(({ toolCalls = [] }) => toolCalls)
      .filter(
        ({ id, function: { name } }) => name === "locate" && !messages.some(({ toolCallId }) => toolCallId === id),
      );
    if (this.isBusy || owed.length + pendingInterrupts.length === 0) return undefined;
    for (const { id } of owed) this.tab.addMessage(toolMessage(id, "here"));
    const resume = pendingInterrupts.map((interrupt) => {
      if (interrupt.reason !== "tool_call") return resolved(interrupt, { freeText: "yes" });
      if (action.agrees) this.approved.add(interrupt.toolCallId);
      return resolved(interrupt, { approved: action.agrees });
    });
    return this.#run(replica, action, resume);
  }

  async #post({ url }, body, fields = {}) {
    const sent = post(url, body, { ...as("ada"), "x-request": body.runId });
    const { events = [], error } = await sent.catch((error) => ({ error }));
    return this.#record({ body, events, error, ...fields });
  }

  /** Sends a request again, as a proxy might: the latest, which may still be under way, or an earlier one. */
  retry(replica, { place }) {
    const body = place < 4 ? this.lastBody : pick(this.runs, place)?.body;
    return body && this.#post(replica, body, { isRetry: true });
  }

  async reload({ url }) {
    if (this.isBusy) return undefined;
    const tab = officialClient(`${url}/agent/default/connect`, { threadId: "t", headers: as("ada") });
    const events = [];
    let error;
    this.isBusy = true;
    await tab.runAgent(
      {},
      {
        onEvent: ({ event }) => void events.push(event),
        onRunFailed: (failure) => (({ error } = failure), { stopPropagation: true }),
      },
    );
    this.isBusy = false;
    this.#noteLimit(error);
    if (!error) this.tab = tab;
    return { events, error };
  }

  disconnect() {
    if (this.isBusy) this.tab.abortRun();
  }

  async call({ url }, who, method, path, body = undefined) {
    const headers = { ...as(who), "content-type": "application/json", "x-request": `${who}-${randomUUID()}` };
    const answer = await fetch(url + path, { method, headers, body: JSON.stringify(body) })
      .then(async (response) => ({ status: response.status, body: await response.json() }))
      .catch(() => ({ status: 0, body: undefined }));
    if (who !== "eve") this.#noteLimit(answer.body?.error);
    if (method !== "GET")
      this.tell(`  ${who}: ${method} ${path.slice(0, 16)} ${JSON.stringify(body) ?? ""} gets ${answer.status}`);
    return answer;
  }

  stop(replica) {
    return this.call(replica, "ada", "POST", "/agent/default/stop/t", {});
  }

  async delete(replica) {
    const known = [...this.requests.values(), ...[...this.turns.values()].filter(({ runId }) => runId)];
    const { status } = await this.call(replica, "ada", "DELETE", "/threads/t");
    if (status === 200) for (const each of known) each.deletedAt ??= Date.now();
  }

  async #answerInbox(replica, who, place, payload) {
    const request = pick([...this.requests.values()].reverse().slice(0, 3), place);
    if (!request) return;
    const answer = { id: request.id, who, payload, sentAt: Date.now() };
    this.answers.push(answer);
    const path = `/inbox/${request.id}`;
    answer.status = (await this.call(replica, who, payload ? "POST" : "DELETE", path, payload && { payload })).status;
  }

  decide(replica, { place, agrees, detaches }, who = "mia") {
    const edit = agrees && detaches && { editedArgs: { id: `edited by ${who}` } };
    return this.#answerInbox(replica, who, place, { approved: agrees, ...edit });
  }

  race(replica, action) {
    const other = this.fleet.replicas[1 - replica.place];
    return Promise.all([
      this.decide(replica, action),
      this.decide(other, { ...action, agrees: action.place < 4 }, "max"),
    ]);
  }

  withdraw(replica, { place }) {
    return this.#answerInbox(replica, "ada", place, undefined);
  }

  /** Everyone who may not approve tries to, and Ada by `resume` as well. */
  trespass(replica, { place }) {
    const request = pick([...this.requests.values()].reverse(), place);
    const resume = request && [resolved(request, { approved: true })];
    return Promise.all([
      ...["ada", "eve", "zed"].map((who) => this.#answerInbox(replica, who, place, { approved: true })),
      resume && this.#post(replica, input({ runId: `run${++this.#count}`, messages: this.tab.messages, resume })),
    ]);
  }

  #host(what, calling) {
    return calling.then(
      () => (this.tell(`  ${what} is stored`), this.promised.push(what)),
      (error) => (this.#noteLimit(error), assert.equal(error.status, 503, error)),
    );
  }

  notify({ router }) {
    const content = `notice ${++this.#count}`;
    return this.#host(content, router.appendMessage(THREAD, { content }));
  }

  schedule({ router }, action) {
    const { content } = this.#message(action);
    return this.#host(
      content,
      requestContext.run("cron", () => router.startTurn(THREAD, { input: content })),
    );
  }

  /** Eve opens ever smaller threads for as long as they are taken, and then has both replicas read them all. */
  async hoard({ url }, { agrees }) {
    const open = async (text) => {
      const threadId = `hoard${++this.#count}`;
      const { status } = await post(url, input({ threadId, messages: [user(text)] }), as("eve")).catch(() => ({}));
      if (status === 200) this.hoarded.push(threadId);
      return status === 200;
    };
    if (!agrees) await open("flood");
    for (const size of [200 * KB, 20 * KB, 1])
      for (let count = 0; count < 11 && (await open("x".repeat(size))); count++);
    const reading = this.fleet.replicas.flatMap((replica) =>
      this.hoarded.map((threadId) => this.call(replica, "eve", "GET", `/threads/${threadId}`)),
    );
    await Promise.all(reading);
    this.tell(`  eve has ${this.hoarded.length} threads`);
  }

  expire() {
    return sleep(INBOX_MS);
  }

  crash(replica, { after, agrees, place }) {
    if (place < 2) this.fleet.crash(replica);
    else this.fleet.spoil(this.fleet.commits, after, { fate: agrees ? "last" : "fatal" });
  }

  deploy(replica, { agrees }) {
    this.fleet.deploy(replica, agrees ? 2000 : 0);
  }

  stall(replica, { place }) {
    replica.stalledUntil = Date.now() + pick([1000, 4000, 8000, 35_000], place);
  }

  loseWrite(_, { after, place }) {
    this.fleet.spoil(this.fleet.commits, after, { fate: pick(["lost", "unacknowledged"], place) });
  }

  delayWrite(_, { after, place }) {
    this.fleet.spoil(this.fleet.commits, after, { fate: "late", ms: pick([100, 240, 1000, 9000], place) });
  }

  loseMessage(_, { after }) {
    this.fleet.spoil(this.fleet.sends, after, true);
  }

  outage() {
    for (const replica of this.fleet.replicas) replica.downUntil = Date.now() + 1000;
  }

  block() {
    this.clock.jump(8000);
  }
}
