import type { TokenUsage } from "@ag-ui/core";
import type { PipeResult, ToolCallRequest, ToolImplementation, Turn } from "../../types/agent.js";
import type { OutputEvent } from "../../types/protocol.js";
import type { RunFacts, ToolResult } from "../../types/run.js";
import type { Answer, TypedQuestion } from "../../types/waiting.js";
import { textOf, TURN_STEP, writeResult } from "../bridge/report.js";
import { checkQuestion } from "../conversation/question.js";
import { flag, MAX_WAIT_MS, optionsChecker, strictObject } from "../options/check.js";
import { ownGetters } from "../own-getters.js";
import { ignore } from "../store/shared.js";
import { askUntilValid } from "../tools/ask.js";
import { request, sleep } from "./ask.js";
import { callTool } from "./call-tool.js";
import { Pipe } from "./pipe.js";
import type { Scope } from "./scope.js";
import { stateOf } from "./state.js";

const checkStepOptions = optionsChecker("step", strictObject({ idempotent: flag }));

const PIPE_A_FUNCTION =
  "pipe: in a durable turn, pass a function that returns the source, as in turn.pipe(() => model.stream()), so that a replay makes no request";

/** The `turn` that a loop or a tool is given. */
export class AgentTurn implements Omit<Turn, keyof RunFacts> {
  readonly id: string;
  readonly threadId: string;
  readonly sessionId: string;
  readonly input: string;
  readonly answers: Turn["answers"];
  readonly #scope: Scope;
  /** The call that this turn is scoped to. */
  readonly #callId: string | undefined;

  /** Everything is an own property, so that `{ ...turn, messages }` and `const { ask } = turn` do what they seem to. */
  static create(scope: Scope, callId?: string): Turn {
    const turn = Object.assign(new AgentTurn(scope, callId), scope.turn.facts);
    scope.turn.work.onFacts((facts) => Object.assign(turn, facts));
    return turn;
  }

  private constructor(scope: Scope, callId?: string) {
    const { id, log } = scope.turn;
    this.id = id;
    this.threadId = log.description.threadId ?? "";
    this.sessionId = log.sessionId;
    this.input = scope.input;
    this.answers = scope.answers;
    this.#scope = scope;
    this.#callId = callId;
    ownTurnGetters(this);
  }

  get signal() {
    return this.#scope.turn.abort.signal;
  }

  get state() {
    return stateOf(this.#scope);
  }

  get messages() {
    return this.#scope.turn.work.messages;
  }

  get tools() {
    const { server, frontend } = this.#scope.turn.work.catalog;
    return [...server.map((tool) => ({ ...tool })), ...frontend];
  }

  readonly text = (content: string): void => this.#scope.text(content);

  readonly reasoning = (content: string): void => {
    const scope = this.#scope;
    scope.attempt("thinking.step", () => scope.turn.write({ type: "reasoning", delta: textOf(content) }));
    scope.announce("thinking.step", { content });
  };

  readonly endMessage = (): void => this.#scope.endMessage();

  readonly custom = (name: string, value: unknown): void => this.emit({ type: "CUSTOM", name, value: value ?? null });

  readonly usage = (usage: TokenUsage): void => this.#scope.usage(usage);

  readonly emit = (event: OutputEvent): void => void this.#scope.emit(event);

  readonly toolResult = (id: string, { output, error }: ToolResult): void => {
    const scope = this.#scope;
    scope.attempt("tool.result", () => writeResult(scope.turn, id, { output, error }));
    scope.announce("tool.result", { id, output, error });
  };

  /** The protocol allows one open step of a name, so steps that overlap under one name show as one. */
  readonly step: Turn["step"] = (stepName, work, options) => {
    const scope = this.#scope;
    if (typeof stepName !== "string" || typeof work !== "function")
      throw new TypeError('step: pass a name and a function, as in turn.step("load", () => load())');
    if (options !== undefined) checkStepOptions(options);
    const steps = (scope.steps ??= new Map([[TURN_STEP, 1]]));
    const count = (change: number) => steps.set(stepName, (steps.get(stepName) ?? 0) + change).get(stepName);
    const isShown = !scope.turn.work.isAway;
    const { journal } = scope.turn.work;
    // Which steps are open is counted here, so a journal must not open or close them as well.
    const show = (type: "STEP_STARTED" | "STEP_FINISHED") =>
      journal ? journal.asLoop(() => this.emit({ type, stepName })) : this.emit({ type, stepName });
    if (isShown && count(1) === 1) show("STEP_STARTED");
    const operation = { kind: "step" as const, name: stepName, once: !options?.idempotent };
    scope.turn.steps++;
    const result = scope
      .around(operation, async (attempt) =>
        work({
          get idempotencyKey() {
            return attempt.key;
          },
        }),
      )
      .finally(() => {
        scope.turn.steps--;
        if (isShown && count(-1) === 0) show("STEP_FINISHED");
        this.#settled();
      });
    result.catch(ignore);
    return result;
  };

  readonly pipe: Turn["pipe"] = (source) => {
    const scope = this.#scope;
    const { turn } = scope;
    // If the turn has been cancelled the source is never read, and its failure would go unhandled.
    const given = typeof source === "function" ? undefined : Promise.resolve(source);
    given?.catch(ignore);
    return this.#track(async () => {
      if (given && turn.work.journal?.isOutsideWork) throw new TypeError(PIPE_A_FUNCTION);
      return scope.around({ kind: "pipe", name: "" }, async () => {
        const front = turn.inFront();
        if (front) await front;
        turn.pipes++;
        try {
          const items = await (typeof source === "function" ? source() : (given as NonNullable<typeof given>));
          return await new Promise<PipeResult>((resolve, fail) => {
            const pipe: Pipe = new Pipe(scope, items, { finish: () => resolve(pipe.result), fail }, false);
            pipe.read();
          });
        } finally {
          turn.pipes--;
        }
      });
    });
  };

  readonly drain = (): Promise<void> => this.#scope.track(() => this.#scope.turn.outflow.drain());

  readonly ask = <Payload>(options: TypedQuestion<Payload> & { signal?: AbortSignal; key?: string }) => {
    const scope = this.#scope;
    return this.#track(async () => {
      if (typeof options !== "object") throw new TypeError('ask: pass a question, as in turn.ask({ prompt: "Sure?" })');
      const { signal, key, ...typed } = options;
      if (key !== undefined && (typeof key !== "string" || key === ""))
        throw new TypeError("ask: question.key must be a string, and not empty");
      return askUntilValid(typed, async (question) => {
        checkQuestion(question);
        if (this.#callId === undefined) scope.endYieldedCall();
        const operation = {
          kind: "ask" as const,
          name: key ?? "",
          input: key === undefined ? question.prompt : undefined,
        };
        const { principal, byApprover, ...answer } = await request(
          scope,
          operation,
          { ...question, toolCallId: this.#callId },
          signal,
        );
        return byApprover && principal ? { ...answer, answeredBy: principal } : answer;
      }) as Promise<Answer<Payload>>;
    });
  };

  readonly sleep = (ms: number): Promise<void> =>
    this.#track(async () => {
      if (typeof ms !== "number" || !(ms >= 0 && ms <= MAX_WAIT_MS))
        throw new TypeError("sleep: ms must be a number from 0 to a year");
      return sleep(this.#scope, ms, this.#callId ?? this.#scope.executing);
    });

  readonly callTool = (call: ToolCallRequest, given?: ToolImplementation): Promise<ToolResult> => {
    const scope = this.#scope;
    if (this.#callId === undefined) scope.endYieldedCall();
    const parentCallId = this.#callId ?? scope.executing;
    return this.#track(async () => {
      // `calls.map(turn.callTool)` passes an index as the tool.
      const tool = typeof given === "object" ? given : scope.tools.get(call.name);
      return callTool(scope, call, { tool, parentCallId, turnFor: (callId) => AgentTurn.create(scope, callId) });
    }, true);
  };

  #track<T>(work: () => Promise<T>, isCall = false): Promise<T> {
    const tracked = this.#scope.track(work);
    tracked.then(
      () => this.#settled(isCall),
      () => this.#settled(isCall),
    );
    return tracked;
  }

  #settled(isCall = false): void {
    if (this.#callId === undefined) this.#scope.turn.noteSettled(isCall);
  }
}

const ownTurnGetters = ownGetters(AgentTurn);
