import type { JsonPatch, Message, Tool as ToolDefinition, UserMessage } from "@ag-ui/core";
import type { AguiEvent } from "../../types/protocol.js";
import type { RunFacts } from "../../types/run.js";
import type { interimResult, ResultContent } from "../conversation/results.js";
import type { TurnFields } from "../conversation/turn-record.js";
import { isPlainDelta, isSameItem } from "../protocol/deltas.js";
import type { Owner } from "./writer.js";

export interface Invocation {
  /** The host's id for the call. */
  id: string;
  name: string;
  /** As JSON. */
  args: string;
  parentCallId?: string;
  owner?: Owner;
  /** Whether the adapter carries it out, and so knows it by its id on the wire from here on. */
  handled?: boolean;
  frontend: boolean;
}

/** Where a turn's output stood at some moment: its last message, and how much that had. */
export interface Mark {
  messageId?: string;
  length: number;
  calls: number;
}

/** Something that the agent writes. It is plain data, so that a journal can hold it. */
export type Output =
  | { type: "text" | "reasoning"; delta: string; owner?: Owner }
  | { type: "message"; content: string; streamed: boolean; owner?: Owner }
  | { type: "endMessage"; owner?: Owner }
  /** The step that shows the turn, or one part of it. */
  | { type: "step"; name: string }
  | { type: "event"; event: unknown; owner?: Owner }
  | ({ type: "invoke" } & Invocation)
  | { type: "arguments"; id: string; args: string }
  | { type: "result"; id: string; result: ResultContent }
  | { type: "withdraw"; since: Mark };

/** What a run's request said. */
export interface RunDetails {
  facts: RunFacts;
  /** The frontend tools that it offered. */
  tools: readonly ToolDefinition[];
}

/** The thread's state: whole, or as `edits` to what the turn last knew of it, so that a turn which polls does not record it each time. */
export interface StateNews {
  state?: unknown;
  edits?: JsonPatch;
}

/** Something that happens to a turn, which its loop can see. */
export type Input =
  | { type: "queued"; message: UserMessage; facts: RunFacts }
  | ({ type: "run" } & RunDetails)
  /** The turn comes to the front, of this branch as it was when the thread had `count` messages. The first time, that ends in its input, or else `text` is it. */
  | ({ type: "front"; branch: string; count: number; hidden: TurnFields["hidden"]; text?: string } & StateNews)
  /** The turn is not in front. */
  | ({ type: "away" } & StateNews)
  /** Its run ends, and these calls get a result for the meantime. */
  | { type: "pause"; interim: [callId: string, why: Parameters<typeof interimResult>[0]][] }
  /** Messages and state from outside, and the frontend calls that a client has passed over. */
  | { type: "heard"; messages?: Message[]; state?: unknown; unanswered?: string[] };

/** One item that does what two do, if they are adjacent pieces of the same text. */
export function mergeDeltas(one: Output | Input, next: Output | Input): Output | undefined {
  if ((one.type === "text" || one.type === "reasoning") && next.type === one.type)
    return one.owner === next.owner ? { ...one, delta: one.delta + next.delta } : undefined;
  if (one.type !== "event" || next.type !== "event" || one.owner !== next.owner) return undefined;
  const [first, second] = [one.event, next.event] as [AguiEvent, AguiEvent];
  if (!isPlainDelta(first) || !isPlainDelta(second) || !isSameItem(first, second)) return undefined;
  return { ...one, event: { ...first, delta: first.delta + second.delta } };
}

const INPUTS = new Set<string>(["queued", "run", "front", "away", "pause", "heard"] satisfies Input["type"][]);

export const isInput = (item: Output | Input): item is Input => INPUTS.has(item.type);
