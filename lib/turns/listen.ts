import type { TokenUsage } from "@ag-ui/core";
import type { Attributed, BusEvents, RequestEvent } from "../../types/bus.js";
import { toContent } from "../conversation/results.js";
import { scenePatch } from "../conversation/state.js";
import { isObject, toJson } from "../protocol/json.js";
import { conformUsage } from "../protocol/shapes.js";
import { Violation } from "../protocol/violation.js";
import { failureOf } from "./summon.js";
import type { Runtime, Turn } from "./turn.js";
import type { Owner } from "./writer.js";

type Handler<Name extends keyof BusEvents> = (turn: Turn, payload: BusEvents[Name]) => void;

/** The step that `agent.turn.start` opens, unless it names another. */
export const TURN_STEP = "turn";

const BRIDGED = ["workflow.progress", "code.exec.stdout", "subagent.iteration"];

/** Questions with no turn that one of the routers on a bus has answered already. */
const declined = new WeakSet<object>();

function textIn(payload: { content: unknown }): string {
  const { content } = payload;
  if (typeof content === "string") return content;
  // A model's delta often has no text, whereas a payload with no such field has its text under another name.
  if ((content === undefined || content === null) && "content" in payload) return "";
  throw new Violation("content must be a string");
}

function ownerIn({ subagentRunId }: Attributed): Owner {
  if (subagentRunId === undefined || typeof subagentRunId === "string") return subagentRunId;
  throw new Violation("subagentRunId must be a string");
}

function addUsage(turn: Turn, given: unknown): void {
  if (given === undefined || given === null) return;
  for (const entry of [toJson(given)].flat() as unknown[]) {
    conformUsage(entry, () => undefined);
    turn.addUsage(entry as TokenUsage);
  }
}

function endTurn(turn: Turn, { result, error, usage }: BusEvents["agent.turn.end"]): void {
  const { log } = turn.runtime;
  try {
    addUsage(turn, usage);
  } catch (err) {
    log.error({ err, turnId: turn.id }, "the usage on agent.turn.end was dropped");
  }
  if (error !== undefined && error !== null) return turn.fail(failureOf(turn, error));
  try {
    result = toJson(result) ?? undefined;
  } catch (err) {
    return turn.fail(failureOf(turn, err));
  }
  turn.finish(result);
}

function setScene(turn: Turn, sceneId: unknown, content: unknown): void {
  if (typeof sceneId !== "string") throw new Violation("sceneId must be a string");
  turn.writer.changeState({ type: "STATE_DELTA", delta: scenePatch(turn.conversation.state, sceneId, content) });
}

const followScene = (turn: Turn, { sceneId, content }: BusEvents["scene.created"]) =>
  setScene(turn, sceneId, toJson(content) ?? null);

/** The Nexus wire shows a subagent's bus events as they are, which its profile can do only if it is given them. */
function rawEventOf({ runtime }: Turn, { turnId, ...payload }: Attributed): object | undefined {
  return runtime.settings.profile === "nexus" ? payload : undefined;
}

const SCENE_HANDLERS: { [Name in keyof BusEvents]?: Handler<Name> } = {
  "scene.created": followScene,
  "scene.patched": followScene,
  "scene.deleted": (turn, { sceneId }) => setScene(turn, sceneId, undefined),
};

const HANDLERS: { [Name in keyof BusEvents]?: Handler<Name> } = {
  "llm.stream.chunk": (turn, payload) => turn.writer.text(textIn(payload), ownerIn(payload)),
  "thinking.step": (turn, payload) => turn.writer.reasoning(textIn(payload), ownerIn(payload)),
  "io.output": (turn, payload) => turn.writer.output(textIn(payload), payload.streamed === true, ownerIn(payload)),
  "llm.stream.end"(turn, payload) {
    turn.writer.endMessage(ownerIn(payload));
    turn.endChunks(ownerIn(payload));
  },
  "llm.usage": (turn, { usage }) => addUsage(turn, usage),
  "agui.event"(turn, payload) {
    const opened = turn.hostEvents.accept(payload.event, ownerIn(payload));
    payload.accepted = true;
    if (opened) payload.call = turn.conversation.transcript.call(opened.id);
  },
  "agent.turn.start"(turn, { name }) {
    const { writer, step } = turn;
    const stepName = typeof name === "string" ? name : TURN_STEP;
    if (
      step !== undefined &&
      writer.ordering.open.some((open) => open.type === "STEP_STARTED" && open.stepName === step && !open.subagentRunId)
    ) {
      writer.commit({ type: "STEP_FINISHED", stepName: step });
    }
    writer.commit({ type: "STEP_STARTED", stepName });
    turn.step = stepName;
  },
  "agent.turn.end": endTurn,
  "tool.invoke": (turn, payload) => (ownerIn(payload), turn.toolCalls.invoke(payload)),
  "tool.result"(turn, payload) {
    let content;
    try {
      content = toContent(payload);
    } catch (err) {
      turn.runtime.log.error({ err, turnId: turn.id }, "a tool's output is not JSON");
      content = toContent({ error: "The tool's result could not be read." });
    }
    turn.toolCalls.finish(payload.id, content);
  },
  "tool.catalog.query": (turn, query) => turn.toolCalls.extendCatalog(query),
  "turn.query": (turn, query) => void (query.live = turn.live),
  "hitl.requested": (turn, request) => (ownerIn(request), turn.questions.open(request)),
  "hitl.responded": (turn, response) => turn.questions.answeredElsewhere(response),
  "subagent.started"(turn, payload) {
    const { subagentRunId, name, task, description = task, parentToolCallId, parentSubagentRunId } = payload;
    const event = { type: "SUBAGENT_STARTED", subagentRunId, name, description, parentToolCallId, parentSubagentRunId };
    turn.hostEvents.accept({ ...event, rawEvent: rawEventOf(turn, payload) }, undefined);
  },
  "subagent.complete"(turn, payload) {
    const { subagentRunId, result, error } = payload;
    const ending = error ? { type: "SUBAGENT_ERROR", message: String(error) } : { type: "SUBAGENT_FINISHED", result };
    turn.hostEvents.accept({ ...ending, subagentRunId, rawEvent: rawEventOf(turn, payload) }, undefined);
  },
};

/** Answers a question that will reach no user, so that whoever asked it does not hang. */
function decline({ channel }: Runtime, request: RequestEvent): void {
  if (declined.has(request)) return;
  declined.add(request);
  const { turnId, id, kind } = request;
  queueMicrotask(() =>
    channel.emitOwn("hitl.responded", {
      turnId,
      id,
      status: "cancelled",
      ...(kind === "approval" && { approved: false }),
    }),
  );
}

function retract({ turns, log }: Runtime, { turnId, id }: BusEvents["hitl.cancel"]): void {
  const asking = (turnId === undefined ? [...turns.values()] : [turns.get(turnId)]).filter((turn) =>
    turn?.questions.find(id),
  );
  if (asking.length > 1)
    return log.error({ id }, "hitl.cancel was ignored: several turns wait under its id, so it needs a turnId");
  const [turn] = asking;
  const wait = turn?.questions.find(id);
  if (wait) turn?.questions.withdraw(wait, "cancelled");
}

/** Routes the host's events to their turns. One that names no live turn of this router reaches no stream. */
export function listen(runtime: Runtime): void {
  const { channel, turns, settings, log, identities, turnPrefix } = runtime;
  const bridge =
    (name: string): Handler<"workflow.progress"> =>
    (turn, payload) => {
      const { turnId, ...value } = payload;
      turn.hostEvents.accept({ type: "CUSTOM", name, value }, ownerIn(payload));
    };
  const routes = [
    ...Object.entries({ ...HANDLERS, ...(settings.emitState && SCENE_HANDLERS) }),
    ...[...new Set([...BRIDGED, ...(settings.customEvents ?? [])])].map((name) => [name, bridge(name)]),
  ] as [keyof BusEvents, Handler<keyof BusEvents>][];

  for (const [name, handle] of routes) {
    const isEchoed = name === "tool.result" || name === "hitl.responded";
    channel.on(name, (payload) => {
      const turnId = (payload as Partial<Attributed> | undefined)?.turnId;
      const turn = turns.get(turnId as string);
      if (isEchoed && channel.isOwn(payload)) return;
      let failed = !turn && (typeof turnId !== "string" || turnId.startsWith(turnPrefix));
      try {
        if (turn) handle(turn, payload);
        else if (typeof turnId !== "string" && name !== "tool.catalog.query") {
          log.warnOnce({}, `a ${name} event has no turnId, so it reached no stream; emit it with the emit of io.input`);
        }
      } catch (err) {
        failed = true;
        log.error({ err, turnId, event: name }, "an event from the agent was dropped");
      }
      if (name === "agent.turn.end") identities.release(turnId as string);
      else if (failed && name === "hitl.requested" && isObject(payload))
        decline(runtime, payload as unknown as RequestEvent);
    });
  }
  channel.on("hitl.cancel", (payload) => void (isObject(payload) && retract(runtime, payload)));
}
