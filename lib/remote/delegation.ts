import { randomBytes, randomUUID } from "node:crypto";
import type { Interrupt, ResumeEntry } from "@ag-ui/core";
import type { ToolContext, Turn } from "../../types/agent.js";
import type { ClientInput } from "../../types/client.js";
import type { RemoteAgentResult } from "../../types/remote.js";
import { newUsageIn } from "../client/dialects/mastra.js";
import { resumeInput } from "../client/resume.js";
import { record } from "../durable/journal.js";
import type { Operation } from "../durable/operation.js";
import { AguiError } from "../errors.js";
import { withoutClaims } from "../identity.js";
import { MAX_DELAY_MS } from "../options/check.js";
import { toJson } from "../protocol/json.js";
import { SHUTTING_DOWN, TURN_LOST } from "../turns/failures.js";
import { promptsIn, type RemoteRun, resultOf, tooDeep } from "./outcome.js";
import { answeredPauseIn, checkpointOf, type Pause, replyTo } from "./pause.js";
import { canCancel, type Remote, RemoteThread } from "./remote-thread.js";
import { firstState, SubagentStream, type StreamState } from "./subagent-stream.js";
import type { Task } from "./task.js";

const MAX_DEPTH = 8;
const LEAVING = [SHUTTING_DOWN.code, TURN_LOST.code];

const NAMING: Operation = { kind: "announce", name: "remote agent" };
const REMOTE_RUN: Operation = { kind: "execute", name: "remote run", once: true };

/** A call is done in stages, each of which is one run of the remote's. */
type Stage = { result: RemoteAgentResult } | Pause;

/**
 * One call to a remote agent, on a thread of its own, over as many runs as its questions take. Between two runs all that it
 * knows is in a {@link Pause}, which a durable turn records and `resume` is handed, so that any process can go on with it.
 */
export class Delegation {
  readonly #remote: Remote;
  readonly #task: Task;
  readonly #context: Partial<ToolContext>;
  readonly #answered: ReturnType<typeof answeredPauseIn>;
  readonly #thread: RemoteThread;
  #id = "";
  #stream: SubagentStream | undefined;

  constructor(remote: Remote, task: Task, context: Partial<ToolContext>) {
    this.#remote = remote;
    this.#task = task;
    this.#context = { ...context, signal: context.signal ?? context.turn?.signal };
    this.#answered = answeredPauseIn(context.answers ?? []);
    const { principal: owner } = this.#answered?.pause ?? context.turn ?? {};
    this.#thread = new RemoteThread(remote, { ...this.#context, owner }, task.timeoutMs);
  }

  async run(): Promise<RemoteAgentResult> {
    const { turn } = this.#context;
    const answered = this.#answered;
    let stage = await (answered ? this.#takeOver(answered.pause, answered.replies) : this.#begin());
    while (!("result" in stage)) {
      const pause = stage;
      this.#restore(pause);
      stage = await this.#askUser(turn as Turn, pause).then(
        (replies) => this.#stage(() => this.#continue(pause, replies)),
        (error: unknown) => this.#end(this.#thread.explain(error)),
      );
    }
    return stage.result;
  }

  async #begin(): Promise<Stage> {
    const { name, description } = this.#remote.options;
    const { turn, toolCallId: parentToolCallId } = this.#context;
    const id = await record(turn?.id, NAMING, () => Promise.resolve(randomBytes(12).toString("hex")));
    this.#openStream(id, firstState({ subagentRunId: id, name, description, task: this.#task.text, parentToolCallId }));
    this.#stream?.start();
    return this.#stage(() => this.#firstRun());
  }

  #takeOver(pause: Pause, replies: ResumeEntry[]): Promise<Stage> {
    this.#restore(pause);
    this.#stream?.start();
    return this.#stage(() => this.#continue(pause, replies));
  }

  #restore({ id, stream, leftMs }: Pause): void {
    this.#thread.deadline.leftMs = leftMs;
    this.#openStream(id, stream);
  }

  #openStream(id: string, state: StreamState | undefined): void {
    const { emit, turn } = this.#context;
    const causation = { agentId: `agui_remote/${this.#remote.options.name}/${id}`, depth: this.#thread.depth };
    this.#id = id;
    this.#stream = emit && state && new SubagentStream(emit, turn, id, causation, this.#thread.sizeLimit.onCopy, state);
  }

  /** A run that a crash cuts off is not repeated, since nobody knows what the remote had done by then. */
  #stage(work: () => Promise<Stage>): Promise<Stage> {
    const attempt = () => work().catch((error: unknown) => this.#end(this.#thread.explain(error)));
    return record(this.#context.turn?.id, REMOTE_RUN, attempt).catch((error: unknown) =>
      this.#end(
        error instanceof AguiError && error.code === "outcome_unknown"
          ? { error: error.message }
          : this.#thread.explain(error),
      ),
    );
  }

  #end(result: RemoteAgentResult): Stage {
    this.#stream?.complete(result);
    return { result };
  }

  async #firstRun(): Promise<Stage> {
    if (this.#thread.depth > MAX_DEPTH) return this.#end(tooDeep(MAX_DEPTH));
    const { cache, toolName } = this.#remote;
    const token = await this.#thread.token();
    const key = cache?.keyOf(toolName, this.#task.message, token, this.#context.turn) ?? "";
    const kept = cache?.get(key);
    if (kept !== undefined) return this.#end({ output: kept });

    const messages = [{ id: `${this.#id}-task`, role: "user" as const, content: this.#task.message }];
    // LangGraph takes only a UUID as a thread's id.
    const run = await this.#runRemote({ threadId: randomUUID(), messages }, { token });
    const stage = await this.#after(run, [run.text]);
    const output = "result" in stage ? stage.result.output : undefined;
    if (output !== undefined && run.pendingToolCallIds.length === 0) cache?.set(key, output);
    return stage;
  }

  async #continue({ run: asked, texts, nextRunId }: Pause, replies: ResumeEntry[]): Promise<Stage> {
    if (!canCancel(asked) && replies.some(({ status }) => status === "cancelled"))
      return this.#end(resultOf(asked, texts));
    // The remote's clock, not ours, decides whether an answer came too late.
    const input = resumeInput({ ...toJson(asked), interrupts: undefined }, ...replies);
    const run = await this.#runRemote({ ...input, runId: nextRunId }, { asked });
    return this.#after(run, [...texts, run.text]);
  }

  async #after(run: RemoteRun, texts: string[]): Promise<Stage> {
    if (run.outcome !== "interrupt") return this.#end(resultOf(run, texts));
    if (this.#remote.options.interrupts !== "forward" || !this.#context.turn) {
      await this.#thread.decline(run);
      return this.#end(resultOf(run, texts));
    }
    const { owner, deadline } = this.#thread;
    return {
      id: this.#id,
      run,
      texts,
      nextRunId: randomUUID(),
      principal: withoutClaims(owner),
      stream: this.#stream?.state,
      leftMs: deadline.leftMs,
    };
  }

  /** `asked` is the run that this one continues. */
  async #runRemote(input: ClientInput, { token, asked }: { token?: string; asked?: RemoteRun }): Promise<RemoteRun> {
    const run = await this.#thread.run(input, (event) => this.#stream?.accept(event), token);
    for (const usage of newUsageIn(run, asked)) this.#context.emit?.("llm.usage", { usage });
    return run;
  }

  async #askUser(turn: Turn, pause: Pause): Promise<ResumeEntry[]> {
    const { run } = pause;
    const { toolCallId, signal } = this.#context;
    // A checkpoint has the whole call made again. If that is to another tool, which uses this one, its work would be repeated.
    const isOwnCall = turn.messages.some(
      (message) =>
        message.role === "assistant" &&
        message.toolCalls?.some(({ id, function: { name } }) => id === toolCallId && name === this.#remote.toolName),
    );
    try {
      const promptOf = promptsIn(run);
      return await Promise.all(
        run.interrupts.map((interrupt, index) =>
          this.#ask(turn, interrupt, promptOf(interrupt), isOwnCall ? checkpointOf(pause, index) : undefined),
        ),
      );
    } catch (error) {
      // The questions of a turn that is leaving this process stay open, and may be answered in another.
      const isLeaving = signal?.reason instanceof AguiError && LEAVING.includes(signal.reason.code);
      if (!isOwnCall || !isLeaving) await this.#thread.decline(run);
      throw error;
    }
  }

  async #ask(turn: Turn, interrupt: Interrupt, prompt: string, checkpoint: unknown): Promise<ResumeEntry> {
    const leftMs = Date.parse(interrupt.expiresAt ?? "") - Date.now();
    // Under the Nexus profile, that reason has the browser run one of its own tools and send back the output.
    const reason = interrupt.reason === "tool_result" ? "input_required" : interrupt.reason;
    const answer = await turn.ask({
      prompt,
      checkpoint,
      relay: { ...this.#stream?.attribute(interrupt), reason },
      timeoutMs: leftMs > 0 ? Math.min(leftMs, MAX_DELAY_MS) : undefined,
      signal: this.#context.signal,
    });
    return replyTo(interrupt, answer);
  }
}
