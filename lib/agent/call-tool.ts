import type { ToolCallRequest, ToolContext, ToolImplementation, Turn } from "../../types/agent.js";
import type { Approvers } from "../../types/inbox.js";
import type { Principal } from "../../types/principal.js";
import type { ToolResult } from "../../types/run.js";
import { NESTED_FRONTEND_CALL, writeResult } from "../bridge/report.js";
import { checkApprovers } from "../conversation/question.js";
import { denial, interimResult } from "../conversation/results.js";
import { isAmong, isForInbox } from "../conversation/waits.js";
import { AguiError } from "../errors.js";
import { digest } from "../identity.js";
import { toJson } from "../protocol/json.js";
import { checkArguments, copyArguments, copyParsed } from "../tools/arguments.js";
import { resultOf } from "../tools/output.js";
import { schemaOf } from "../tools/schema.js";
import { isRepeatable } from "../tools/repeatable.js";
import type { CallToRun } from "../turns/takeover.js";
import { request } from "./ask.js";
import type { Scope } from "./scope.js";

/** Makes the `turn` that is scoped to a call. */
export type TurnFor = (callId: string) => Turn;

/** A server call that has been announced. */
interface ServerCall {
  id: string;
  name: string;
  tool: ToolImplementation;
  turnFor: TurnFor;
}

/** What a call that may run is to run with. */
type Permit = Pick<ToolContext, "requestedBy" | "approvedBy"> & { args: unknown; isApproved: boolean };

export function contextFor({ turn: port, channel }: Scope, turn: Turn, toolCallId: string): ToolContext {
  return {
    turn,
    toolCallId,
    signal: port.abort.signal,
    idempotencyKey: digest([port.id, toolCallId]),
    requestedBy: port.facts.principal,
    emit: channel.emitterFor(port.id),
  };
}

/** Who has to approve a call, if it is not the user. Anything unclear refuses the call: it must never fall back to the user. */
async function approversOf(
  { id, tool: { approvers }, turnFor }: ServerCall,
  args: unknown,
): Promise<Approvers | undefined> {
  const named = typeof approvers === "function" ? await approvers(copyParsed(args), turnFor(id)) : approvers;
  if (named !== undefined) checkApprovers(named);
  return named && toJson(named);
}

function refuseForApprovers(scope: Scope, tool: string, err: unknown): ToolResult {
  scope.channel.log.error(
    { err, turnId: scope.turn.id, tool },
    "a tool's approvers could not be told, so its call was refused",
  );
  return { error: "Not run: the server could not tell who has to approve the call." };
}

/** An edit must not take a call past what its editor may approve. `approver` is who answered from the inbox, if anyone did. */
async function refusalOfEdit(
  scope: Scope,
  call: ServerCall,
  args: unknown,
  approver?: Principal | "host",
): Promise<ToolResult | undefined> {
  if (typeof call.tool.approvers !== "function" || approver === "host") return undefined;
  try {
    const to = await approversOf(call, args);
    if (!to || (approver && isAmong(approver, to))) return undefined;
    return { error: "Not run: as it was edited, the call needs someone else's approval. Make it again to ask them." };
  } catch (err) {
    return refuseForApprovers(scope, call.name, err);
  }
}

/** A rule that has forgotten to return must not let every call through. */
async function verdictOf({ channel }: Scope, tool: string, given: boolean | PromiseLike<boolean>): Promise<boolean> {
  const verdict = (await given) as boolean | undefined;
  if (verdict === undefined)
    channel.log.warnOnce({ tool }, "a tool's needsApproval returned nothing, which counts as true");
  return verdict === undefined || verdict;
}

async function permitFor(scope: Scope, call: ServerCall, given: unknown): Promise<Permit | ToolResult> {
  const { id, name, tool, turnFor } = call;
  const checked = checkArguments(given, tool.parameters);
  // Not awaited unless it must be, so that approvals are raised in the order of their calls.
  const parsed = checked instanceof Promise ? await checked : checked;
  if (parsed.problem !== undefined) return { error: `Invalid arguments: ${parsed.problem}` };
  const args = parsed.value;
  const requestedBy = scope.turn.facts.principal;
  const { needsApproval, approvalPrompt = `Allow ${name}?` } = tool;

  // What was asked before a replay is what holds, whatever the tool's rules say by now.
  const { journal } = scope.turn.work;
  const wasAsked = journal?.hasRecorded("approval");
  if (!wasAsked && journal?.hasRecorded("execute")) return { args, requestedBy, isApproved: false };
  let to: Approvers | undefined;
  try {
    if (tool.approvers !== undefined && !wasAsked) to = await approversOf(call, args);
  } catch (err) {
    return refuseForApprovers(scope, name, err);
  }
  const isGated =
    wasAsked ||
    to ||
    (typeof needsApproval === "function"
      ? await verdictOf(scope, name, needsApproval(copyParsed(args), turnFor(id)))
      : needsApproval);
  if (!isGated) return { args, requestedBy, isApproved: false };

  const prompt = typeof approvalPrompt === "function" ? approvalPrompt(copyParsed(args)) : approvalPrompt;
  const argsSchema = tool.parameters && schemaOf(tool.parameters).stored;
  const fields = { kind: "approval" as const, prompt, toolCallId: id, argsSchema, ...(to && { to }) };
  const response = await request(scope, { kind: "approval", name: "" }, fields);
  if (response.filed) return { error: interimResult("approval").content as string };
  if (response.approved !== true) return denial(response, response.byApprover ? "the approver" : undefined);
  const permit = { args, requestedBy, approvedBy: response.principal, isApproved: true };
  if (response.editedArgs === undefined || response.editedArgs === null) return permit;
  const edited = await checkArguments(copyArguments(response.editedArgs), tool.parameters);
  if (edited.problem !== undefined) return { error: `Invalid arguments: ${edited.problem}` };
  const approver = response.byApprover ? (response.principal ?? "host") : undefined;
  const refusal = journal?.hasRecorded("execute")
    ? undefined
    : await refusalOfEdit(scope, call, edited.value, approver);
  return refusal ?? { ...permit, args: edited.value };
}

function failure(scope: Scope, name: string, err: unknown): ToolResult {
  const { turn, channel } = scope;
  if (turn.abort.reason) throw turn.abort.reason;
  if (!(err instanceof AguiError)) channel.log.error({ err, ...turn.ids, tool: name }, "a tool failed");
  return { error: (err instanceof AguiError && err.message) || "The tool failed." };
}

function execute(
  scope: Scope,
  { id, name, tool, turnFor }: ServerCall,
  permit: Permit,
  answers?: ToolContext["answers"],
): Promise<ToolResult> {
  const { turn, channel } = scope;
  const { args, isApproved, requestedBy, approvedBy } = permit;
  if (turn.abort.reason) throw turn.abort.reason;
  turn.waits.beginCall(id, isApproved);
  return scope.around({ kind: "execute", name, callId: id, once: !isRepeatable(tool) }, async ({ key }) => {
    // That the call has begun is stored first, so that no crash can have it run twice, or be taken for not run.
    if (!turn.work.journal) await turn.log.stored();
    const context = {
      ...contextFor(scope, turnFor(id), id),
      requestedBy,
      ...(approvedBy && { approvedBy }),
      ...(answers && { answers }),
    };
    if (turn.work.journal) context.idempotencyKey = key;
    context.signal.throwIfAborted();
    let result: ToolResult;
    try {
      result = await resultOf(await scope.within(id, () => tool.execute(args, context)), tool, context.signal, (err) =>
        channel.log.error({ err, turnId: turn.id, tool: name }, "a tool's result could not be read"),
      );
    } catch (err) {
      return failure(scope, name, err);
    }
    // A journal that has been closed passes nothing on, and the thread should still say what came of the call.
    if (turn.work.journal && turn.ended && !turn.hasLeft) await report(scope, id, name, result);
    return result;
  });
}

/** Reports what came of a server call, and resolves to what the loop is told. */
async function report(scope: Scope, id: string, name: string, given: ToolResult): Promise<ToolResult> {
  const { turn, channel } = scope;
  const result = await channel.screen({ turnId: turn.id, id, name }, given);
  scope.attempt("tool.result", () => writeResult(turn, id, result));
  scope.announce("tool.result", { id, ...result });
  return result;
}

async function conclude(scope: Scope, id: string, name: string, work: () => Promise<ToolResult>): Promise<ToolResult> {
  const result = await report(scope, id, name, await work().catch((err: unknown) => failure(scope, name, err)));
  await scope.turn.inFront();
  return result;
}

/** Announces a call, has it run here or by the client, and reports its result. It rejects only if the turn is cancelled. */
export function callTool(
  scope: Scope,
  call: ToolCallRequest,
  { tool, parentCallId, turnFor }: { tool?: ToolImplementation; parentCallId?: string; turnFor: TurnFor },
): Promise<ToolResult> {
  const { turn } = scope;
  const { name } = call;
  if (typeof name !== "string") throw new TypeError("callTool: call.name must be a string");
  if ("arguments" in call && !("args" in call)) throw new TypeError("callTool: a call's arguments go in call.args");
  if (turn.ended && !turn.hasLeft) return Promise.resolve({ error: "The turn has ended." });
  let args: unknown;
  try {
    // A copy, so that what runs is what the user was shown, whatever the loop does to its own meanwhile.
    args = copyArguments(call.args);
  } catch {
    return Promise.resolve({ error: "Invalid arguments: they are not JSON" });
  }
  // The turn replaces an id that it cannot use.
  const hostId = typeof call.id === "string" ? call.id : "";

  function announce(): { id?: string; frontend: boolean } {
    const frontend = !tool && turn.work.composer.toolCalls.isClients(hostId, name);
    // Announced, it would be run by the client after the loop had been told that it failed.
    if (frontend && parentCallId !== undefined) return { frontend };
    const text = typeof args === "string" ? args : JSON.stringify(args);
    const invoked = turn.write({ type: "invoke", id: hostId, name, args: text, parentCallId, handled: true, frontend });
    if (!invoked) return { frontend: false };
    turn.waits.noteCaller(invoked);
    scope.announce("tool.invoke", {
      id: invoked.id,
      name,
      arguments: toJson(args),
      parentCallId,
      handled: true,
      frontend,
    });
    return { id: invoked.id, frontend };
  }

  return scope.around({ kind: "call", name, input: args }, async () => {
    // With nothing to wait for it is done at once, so that the loop's calls and questions reach the user in its order.
    const isDirect = !turn.work.journal && !turn.work.isAway;
    const { id, frontend } = isDirect
      ? announce()
      : await scope.around({ kind: "announce", name: "" }, async () => (await turn.inFront(), announce()));
    if (id === undefined) return frontend ? NESTED_FRONTEND_CALL : { error: "The turn has ended." };
    if (frontend) {
      const result = await scope.around({ kind: "frontend", name: "" }, ({ key }) => turn.waits.forClient(id, key));
      scope.announce("tool.result", { id, ...result });
      return result;
    }
    return conclude(scope, id, name, async () => {
      if (!tool) return { error: `Unknown tool: ${name}` };
      const server = { id, name, tool, turnFor };
      const permit = await permitFor(scope, server, args);
      return "isApproved" in permit ? execute(scope, server, permit) : permit;
    });
  });
}

/** Runs a call for a turn whose loop was lost. */
export function runLeftCall(
  scope: Scope,
  { call: { id, name, requestedBy }, args, approval }: CallToRun,
  turnFor: TurnFor,
): Promise<ToolResult> {
  return conclude(scope, id, name, async () => {
    const tool = scope.tools.get(name);
    if (!tool) {
      scope.channel.log.warn(
        { tool: name },
        "an approved call outlived its turn, and was not run: its tool is not in agent.tools",
      );
      return { error: "Not run: the call was approved, but the server has restarted since. Make it again." };
    }
    const parsed = await checkArguments(copyArguments(args), tool.parameters);
    if (parsed.problem !== undefined) return { error: `Invalid arguments: ${parsed.problem}` };
    const call = { id, name, tool, turnFor };
    if (approval?.response.editedArgs !== undefined) {
      const refusal = await refusalOfEdit(
        scope,
        call,
        parsed.value,
        isForInbox(approval.wait) ? approval.by : undefined,
      );
      if (refusal) return refusal;
    }
    const approvedBy: Principal | undefined = typeof approval?.by === "object" ? approval.by : undefined;
    const answers = approval ? undefined : scope.turn.record.answers.filter(({ toolCallId }) => toolCallId === id);
    return execute(
      scope,
      call,
      { args: parsed.value, requestedBy, approvedBy, isApproved: approval !== undefined },
      answers,
    );
  });
}
