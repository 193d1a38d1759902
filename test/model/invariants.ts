import assert from "node:assert/strict";
import { textOf } from "../support/server.js";

const hasDone = ({ done }, ...names) => names.some((name) => done.has(name));
/** Whether a process may have gone, or lost its threads, with work under way. */
const hasLostWork = (company) => hasDone(company, "crash", "stall", "deploy");
const reportsOf = ({ reports }, type, turnId = undefined) =>
  reports.filter((report) => report.type === type && (turnId ?? report.turnId) === report.turnId);
const resultsOf = (messages, id) =>
  messages.flatMap(({ toolCallId, content }) => ([id, `${id}-outcome`].includes(toolCallId) ? content : []));
const callOf = ({ id }) => id.replace(/-outcome$/, "");

/** What must hold once a company has come to rest. Each gets its ledger, and the thread with the messages of `all` branches. */
export const invariants = {
  "a request takes effect once"(company) {
    const ids = company.executions.map(callOf);
    assert.deepEqual(ids, [...new Set(ids)], "no call runs twice");
    if (hasDone(company, "delete")) return;
    const unfailed = [...company.turns].flatMap(([id, { runId }]) =>
      runId && !reportsOf(company, "agui.run.end", id).some(({ outcome }) => outcome === "error") ? runId : [],
    );
    assert.deepEqual(unfailed, [...new Set(unfailed)], "no run starts two turns");
  },

  "one caller's large threads cost others only time"(company, { all }) {
    if (hasDone(company, "hoard") && !hasLostWork(company) && !hasDone(company, "outage"))
      assert.ok(company.hoarded.length > 0, "Eve has taken something");
    assert.deepEqual(company.hardships, [], "nobody else meets a limit");
    for (const { input } of hasDone(company, "delete") ? [] : company.turns.values())
      assert.ok(!input || all.some(({ content }) => content === input), `"${input}" is still there`);
  },

  "nobody is told something false"(company, { all }) {
    const wasDeleted = hasDone(company, "delete");
    for (const { body, events, stored } of wasDeleted ? [] : company.runs) {
      const { outcome, code, message } = events.at(-1) ?? {};
      if (outcome?.type === "success")
        for (const said of textOf(events).match(/(Done|Resumed) \w+\./g) ?? []) {
          assert.ok(stored?.includes(said) ?? true, `${body.runId} succeeded, so "${said}" was stored`);
          assert.ok(
            all.some(({ content }) => content?.includes(said)),
            `"${said}" is still there`,
          );
        }
      for (const { id } of outcome?.interrupts ?? [])
        assert.ok(stored?.includes(id) ?? true, "an interrupt is stored first");
      const mayBeLost = hasDone(company, "crash", "stall") || (company.kind === "plain" && hasDone(company, "deploy"));
      if (!mayBeLost)
        assert.doesNotMatch(message ?? "", /was lost before/, `${body.runId} is told that its work was lost`);
      if (code !== "turn_lost" || !message.includes("nothing was run")) continue;
      const answered = company.runs.flatMap(({ events }) => events.at(-1)?.outcome?.interrupts ?? []);
      for (const { id, toolCallId } of answered)
        if (body.resume?.some(({ interruptId }) => interruptId === id))
          assert.ok(
            !company.executions.some((ran) => callOf(ran) === toolCallId),
            `${body.runId} is told that nothing was run`,
          );
    }
    for (const text of wasDeleted ? [] : company.promised) {
      const ids = new Set(all.flatMap(({ id, content }) => (content === text ? id : [])));
      assert.equal(ids.size, 1, `"${text}" is in the thread once`);
    }
    for (const execution of company.executions) {
      const id = callOf(execution);
      const result = resultsOf(all, id).at(-1);
      if (result === undefined) assert.ok(wasDeleted, `${id} ran, so the thread tells of it`);
      else if (result !== `did ${id}` && result !== `did ${execution.id}`) {
        assert.match(result, /^Outcome unknown/, `${id} ran, but its result is "${result}"`);
        assert.ok(hasLostWork(company) && !execution.isSafe, `${id} finished, so its result is shown`);
      }
    }
    for (const { toolCallId, content } of all.filter(({ role }) => role === "tool")) {
      const ran = company.executions.some((execution) => callOf(execution) === callOf({ id: toolCallId }));
      if (content.startsWith("did ")) assert.ok(ran, `${toolCallId} has a result, so it ran`);
    }
  },

  "a message's run succeeds only when its turn has got somewhere"(company) {
    for (const { body, said, events, stored } of hasDone(company, "delete") ? [] : company.runs) {
      if (!said || !stored || events.at(-1)?.outcome?.type !== "success") continue;
      const names = [...company.turns.values()].flatMap(({ name, input }) => (input === said ? name : []));
      const hasBegun = names.some((name) => stored.includes(`Begun ${name}.`)) || stored.includes("Resumed");
      assert.ok(hasBegun, `${body.runId} is told that it succeeded`);
    }
  },

  "a reload tells how the last turn ended"(_, { reload }) {
    const { status, error } = reload.lastTurn ?? {};
    const { outcome, code } = reload.events.at(-1) ?? {};
    assert.ifError(reload.error);
    if (status === "error") assert.equal(code, error.code);
    if (status === "cancelled" || status === "success") assert.equal(outcome?.type, status);
  },

  "every piece of work is reported"(company) {
    for (const [id, { name, spent, replicas }] of company.turns) {
      const ends = reportsOf(company, "agui.run.end", id);
      for (const { replica, runId } of reportsOf(company, "agui.run.start", id))
        assert.ok(replica.isDead || ends.some((end) => end.runId === runId), `a run of ${name} never ended`);
      const reported = ends.flatMap(({ usage }) => usage).reduce((sum, { inputTokens }) => sum + inputTokens, 0);
      const isOnRecord = [...replicas].every(({ isDead }) => !isDead);
      if (isOnRecord) assert.ok(reported >= spent, `the usage of ${name} is reported`);
      // A durable turn that is taken over does again what it had not stored, and a stalled process cannot store that it has reported.
      if (!hasDone(company, "stall") && (company.kind !== "durable" || !hasLostWork(company)))
        assert.ok(reported <= spent, `the usage of ${name} is reported once`);
    }
  },

  "no work runs in another request's context"(company) {
    for (const { turnId, context } of company.contexts) {
      const own = reportsOf(company, "agui.run.start", turnId).map(({ runId }) => runId);
      assert.ok(context === undefined || own.includes(context), `${company.turns.get(turnId).name} ran in ${context}`);
    }
  },

  "a short outage, a lost write or a blocked event loop costs only time"(company) {
    if (hasLostWork(company)) return;
    assert.deepEqual(
      reportsOf(company, "agui.run.end").flatMap(({ code }) => code ?? []),
      [],
    );
  },

  "no call runs unapproved"(company, { thread }) {
    for (const execution of company.executions) {
      const { args, approvedBy } = execution;
      const id = callOf(execution);
      if (id.includes("pay")) assert.ok(company.approved.has(id), `${id} was not approved`);
      if (!id.includes("refund")) continue;
      const isIts = (answer) => company.requests.get(answer.id).arguments.id === id && answer.who === approvedBy;
      const approvals = company.answers.filter((answer) => isIts(answer) && answer.payload?.approved);
      assert.match(approvedBy, /^(mia|max)$/);
      assert.ok(
        approvals.some(({ payload }) => (payload.editedArgs?.id ?? id) === args.id),
        `${id} ran as approved`,
      );
      if (hasDone(company, "delete")) continue;
      const decision = thread.decisions.find(({ toolCallId }) => toolCallId === id);
      assert.deepEqual([decision?.outcome, decision?.decidedBy.id], ["approved", approvedBy]);
    }
  },

  "only an approver answers, and the first one wins"(company, { thread }) {
    for (const [id, request] of company.requests) {
      const answers = company.answers.filter((answer) => answer.id === id);
      const winners = answers.filter(({ status }) => status === 200);
      const name = request.arguments.id;
      for (const { who, payload, status, sentAt } of answers) {
        if (payload && !["mia", "max"].includes(who)) assert.ok([404, 503, 0].includes(status), `${who} got ${status}`);
        if (sentAt > request.deletedAt) assert.notEqual(status, 200, `${name} was answered after its deletion`);
      }
      const said = ({ who, payload }) => JSON.stringify([who, payload]);
      assert.ok(new Set(winners.map(said)).size <= 1, `${name} has one winner`);
      if (hasDone(company, "delete")) continue;

      const [decision, ...others] = thread.decisions.filter((each) => each.id === id);
      assert.ok(decision && others.length === 0, `${name} is in the audit trail once`);
      const outcomeOf = ({ payload }) => (!payload ? "cancelled" : payload.approved ? "approved" : "denied");
      const fits = (answer) => answer.who === decision.decidedBy?.id && outcomeOf(answer) === decision.outcome;
      assert.ok(winners.every(fits), `the audit trail of ${name} has its winner`);
      if (decision.decidedBy)
        assert.ok(
          answers.some((answer) => fits(answer) && answer.status !== 409),
          `whoever decided ${name} is not told that they were too late`,
        );
    }
  },

  "an approved request runs, and its outcome is shown once"(company, { thread }) {
    for (const { tool, outcome, toolCallId: id } of thread?.decisions ?? []) {
      if (tool !== "refund") continue;
      const outcomes = resultsOf(thread.messages, id).filter(
        (content) => !/^(Not run yet|No longer waiting)/.test(content),
      );
      assert.ok(outcomes.length <= 1, `${id} has the outcomes ${outcomes}`);
      if (outcome !== "approved") continue;
      assert.equal(outcomes.length, 1, `the outcome of ${id} is on the current branch`);
      assert.deepEqual(
        resultsOf(company.tab.messages, id),
        resultsOf(thread.messages, id),
        `the client has the outcome of ${id}`,
      );
      if (outcomes[0].startsWith("Outcome unknown") || hasDone(company, "stop", "disconnect")) continue;
      assert.match(outcomes[0], /^did /, `${id} was approved, but its result is "${outcomes[0]}"`);
    }
  },

  "the bus hears once of each request's opening and end"(company, { thread }) {
    // A deletion waits for nobody, and so may withdraw a request that is being decided.
    if (hasDone(company, "delete")) return;
    for (const id of new Set([
      ...company.requests.keys(),
      ...thread.decisions.filter(({ tool }) => tool === "refund").map(({ id }) => id),
    ])) {
      const opened = reportsOf(company, "inbox.opened").filter(({ request }) => request.id === id);
      const closed = reportsOf(company, "inbox.closed").filter(({ decision }) => decision.id === id);
      assert.ok(
        opened.length <= 1 && closed.length <= 1,
        `it was opened ${opened.length} times, and closed ${closed.length}`,
      );
      if (!hasLostWork(company)) assert.deepEqual([opened.length, closed.length], [1, 1]);
    }
  },

  "what was deleted stays deleted"(company, { all }) {
    for (const { name, deletedAt } of company.turns.values())
      assert.ok(!deletedAt || !new RegExp(`${name}\\b`).test(JSON.stringify(all)), `${name} is back`);
  },

  "nothing is left waiting, and nothing went wrong unseen"(company, { thread, inbox }) {
    assert.deepEqual(inbox, []);
    assert.deepEqual(thread?.otherTurns ?? [], []);
    const errors = company.fleet.all.flatMap(({ logs, isDead }) =>
      isDead ? [] : logs.filter(({ level }) => level === "error"),
    );
    assert.deepEqual(
      errors.filter(({ message }) => message !== "the store is unavailable"),
      [],
    );
  },
};
