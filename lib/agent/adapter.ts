import { types } from "node:util";
import type { Agent, AgentFunction, PipeSource } from "../../types/agent.js";
import type { BusEvents } from "../../types/bus.js";
import { inputEventOf } from "../bridge/input-event.js";
import { endTurn, TURN_STEP } from "../bridge/report.js";
import { parseArguments } from "../tools/arguments.js";
import { definitionOf, fixedTools, indexTools } from "../tools/toolset.js";
import type { Host } from "../turns/host.js";
import { nextOutcome, takeOver } from "../turns/takeover.js";
import type { Turn } from "../turns/turn.js";
import { runLeftCall } from "./call-tool.js";
import { isSource, Pipe } from "./pipe.js";
import { Scope } from "./scope.js";
import { AgentTurn } from "./turn.js";

const NO_GENERATOR =
  "a durable agent cannot be a generator, or return a stream: make it an async function that calls turn.pipe(() => source)";

/** Ends a turn with what its loop returned or threw. */
function end(scope: Scope, ending: Omit<BusEvents["agent.turn.end"], "turnId">): void {
  const { turn, channel } = scope;
  if (turn.hasLeft && turn.work.journal) return;
  if (scope.hasPending && !turn.ended && !ending.error && turn.work.history.at(-1)?.role === "user")
    channel.log.warnOnce(
      turn.ids,
      "the agent returned with no reply, before its pipe, question or call was over; await it",
    );
  endTurn(turn, ending);
  turn.runtime.identities.release(turn.id);
  channel.announce("agent.turn.end", { turnId: turn.id, ...ending });
}

/** Runs what a lost loop left to run, as it is decided, until nothing is left that it was waiting for. */
async function settleLostLoop(scope: Scope): Promise<void> {
  const { turn, channel } = scope;
  for (let isFirst = true; !turn.ended; isFirst = false) {
    const toRun = takeOver(turn);
    scope.answers = turn.record.answers;
    if (isFirst && channel.isHeard("io.resume")) {
      const approvedCalls = toRun.map(({ call: { id, name, requestedBy }, args }) => ({
        id,
        name,
        arguments: parseArguments(args),
        requestedBy,
      }));
      channel.announce(
        "io.resume",
        Object.assign(inputEventOf(turn, scope.input), { answers: scope.answers, approvedCalls }),
      );
    }
    await Promise.all(toRun.map((call) => runLeftCall(scope, call, (id) => AgentTurn.create(scope, id))));
    await turn.inFront();
    // One may have been decided while those ran.
    if (toRun.length > 0) continue;
    const next = nextOutcome(turn);
    if (!next) break;
    await next;
  }
  if (!turn.ended) turn.waits.noteGiven();
  await turn.log.stored();
}

/** The host's loop, as the agent of a router. */
export function adapterFor(agent: Agent): Host {
  const { run, resume, tools: given, durable = false } = typeof agent === "function" ? { run: agent } : agent;
  const tools = indexTools(fixedTools(agent) ?? []);
  const definitions = [...tools.values()].map(definitionOf);

  async function drive(
    scope: Scope,
    loop: AgentFunction | undefined,
    prepare?: (scope: Scope) => Promise<void>,
  ): Promise<void> {
    const { turn } = scope;
    const ending = {
      finish: (result: unknown) => end(scope, { result }),
      fail: (error: unknown) => end(scope, { error: error ?? new Error("the agent threw nothing") }),
    };
    try {
      scope.write("agent.turn.start", {}, { type: "step", name: TURN_STEP });
      if (typeof given === "function") {
        scope.tools = indexTools(await scope.track(async () => given.call(agent, AgentTurn.create(scope))));
        turn.work.catalog.server = [...scope.tools.values()].map(definitionOf);
      }
      if (prepare) await scope.track(() => prepare(scope));
      const returned = await loop?.call(agent, AgentTurn.create(scope));
      if (!isSource(returned) && !types.isGeneratorObject(returned)) return ending.finish(returned);
      if (turn.work.journal) throw new TypeError(NO_GENERATOR);
      new Pipe(scope, returned as PipeSource, ending, true).read();
    } catch (error) {
      ending.fail(error);
    }
  }

  function scopeFor(turn: Turn, input: string): Scope {
    turn.work.catalog.server = definitions;
    return new Scope(turn, tools, input);
  }

  return {
    isPresent: true,
    isDurable: durable,
    canResume: resume !== undefined,
    runsCalls: true,
    start(turn) {
      const { journal, input } = turn.work;
      const scope = scopeFor(turn, input);
      if (!journal?.replaying && scope.channel.isHeard("io.input"))
        scope.channel.announce("io.input", inputEventOf(turn, input));
      void (journal ? journal.run(() => drive(scope, run)) : drive(scope, run));
    },
    resume: (turn, input) => void drive(scopeFor(turn, input), resume, settleLostLoop),
  };
}
