import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { serve } from "./server.js";

/** The part of `turn` that waiting needs, as a host with no adapter would write it over bus events. */
function busTurn(input, { tools, replies, bus }, callId = undefined) {
  const { turnId, emit, live, signal } = input;
  const reply = (name, id) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const key = `${name} ${turnId} ${id}`;
      const settle = ({ turnId, id, principal, ...fields }) => {
        signal.removeEventListener("abort", settle);
        replies.off(key, settle);
        return signal.aborted ? reject(signal.reason) : resolve(fields);
      };
      signal.addEventListener("abort", settle);
      replies.on(key, settle);
    });

  async function ask({ signal: retraction, ...question }) {
    const id = randomUUID();
    const answer = reply("hitl.responded", id);
    retraction?.addEventListener("abort", () => bus.emit("hitl.cancel", { id }));
    emit("hitl.requested", { id, toolCallId: callId, ...question });
    return answer;
  }

  async function execute({ name, needsApproval, parameters, execute }, id, args) {
    if (needsApproval) {
      const decision = await ask({
        kind: "approval",
        prompt: `Allow ${name}?`,
        toolCallId: id,
        argsSchema: parameters,
      });
      if (decision.approved !== true) return { error: `Not run. ${decision.reason ?? ""}` };
      args = decision.editedArgs ?? args;
    }
    return {
      output: await execute(args, { turn: busTurn(input, { tools, replies, bus }, id), toolCallId: id, signal }),
    };
  }

  return {
    id: turnId,
    input: input.content,
    signal,
    ask,
    get runId() {
      return live.facts.runId;
    },
    get messages() {
      return live.messages;
    },
    get tools() {
      const catalog = [];
      emit("tool.catalog.query", { tools: catalog });
      return catalog;
    },
    state: { get: () => live.state },
    text: (content) => emit("llm.stream.chunk", { content }),
    emit: (event) => emit("agui.event", { event }),
    async pipe(events) {
      for await (const event of events) emit("agui.event", { event });
    },
    async callTool({ id = randomUUID(), name, args = {} }) {
      const tool = tools.find((each) => each.name === name);
      emit("tool.invoke", { id, name, arguments: args, parentCallId: callId });
      if (!tool) return reply("tool.result", id);
      const result = await execute(tool, id, args);
      emit("tool.result", { id, ...result });
      return result;
    },
  };
}

function serveOnBus({ run, resume, tools = [] }, { bus = new EventEmitter(), ...options }) {
  const replies = new EventEmitter();
  for (const name of ["hitl.responded", "tool.result"]) {
    bus.on(name, (payload) => replies.emit(`${name} ${payload.turnId} ${payload.id}`, payload));
  }
  bus.on("tool.catalog.query", (query) =>
    query.tools.push(...tools.map(({ name, description, parameters }) => ({ name, description, parameters }))),
  );
  const start = (loop) => async (input) => {
    input.emit("agent.turn.start");
    try {
      const turn = busTurn(input, { tools, replies, bus });
      for (const { id, name, arguments: args } of input.approvedCalls ?? []) {
        const output = await tools.find((tool) => tool.name === name).execute(args, { turn, toolCallId: id });
        input.emit("tool.result", { id, output });
      }
      input.emit("agent.turn.end", { result: await loop(turn) });
    } catch (error) {
      input.emit("agent.turn.end", { error });
    }
  };
  bus.on("io.input", start(run));
  if (resume) bus.on("io.resume", start(resume));
  return serve({ bus, ...options });
}

/** Each way to attach a loop. Both take a loop or `{ run, resume, tools }`, and the router's other options. */
export const HOSTS = {
  "the adapter": (agent, options = {}) => serve({ agent, ...options }),
  "a bus-only host": (agent, options = {}) => serveOnBus(typeof agent === "function" ? { run: agent } : agent, options),
};

/** Declares the same tests once for each host. */
export function describeHosts(title, declare) {
  for (const [name, host] of Object.entries(HOSTS)) describe(`${title}, with ${name}`, () => declare(host));
}
