import type { RemoteAgentArgs } from "../../types/remote.js";
import { isObject, type JsonObject, toJson } from "../protocol/json.js";

export const PARAMETERS = {
  type: "object",
  properties: {
    task: { type: "string", description: "What the remote agent should do. It sees nothing of this conversation." },
    context: { type: "object", description: "Structured data to send with the task.", additionalProperties: true },
    timeout_seconds: { type: "integer", description: "How long to wait for the answer, in place of the default." },
  },
  required: ["task"],
};

/** A call's arguments, checked. */
export interface Task {
  text: string;
  /** The remote's user message. Equal tasks give equal messages, whatever the order of their context's keys. */
  message: string;
  timeoutMs?: number;
}

const BOUNDARY_TAG = /<(?=\s*(?:\/\s*)?(?:delegate_context|task)\b)/gi;

function sortKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** Neither part can close its boundary or open the other's: in JSON, `\u003c` still reads as `<`. */
function compose(task: string, context: JsonObject): string {
  const text = task.replace(BOUNDARY_TAG, "&lt;");
  if (Object.keys(context).length === 0) return text;
  const json = JSON.stringify(context, sortKeys, 2).replaceAll("<", "\\u003c");
  return `<delegate_context>\n${json}\n</delegate_context>\n\n<task>\n${text}\n</task>`;
}

/** Returns the task, or what is wrong with the arguments. Only our own loop checks them before they get here. */
export function readTask(args: unknown): Task | { error: string } {
  const { task, context, timeout_seconds: seconds } = (isObject(args) ? args : {}) as Partial<RemoteAgentArgs>;
  if (typeof task !== "string" || task.trim() === "") return { error: "task is required" };
  if (seconds != null && typeof seconds !== "number") return { error: "timeout_seconds must be a number" };
  const timeoutMs = seconds && seconds > 0 ? seconds * 1000 : undefined;
  try {
    const data: unknown = toJson(context ?? {});
    if (isObject(data)) return { text: task, message: compose(task, data), timeoutMs };
  } catch {
    // A cycle or a bigint, reported below.
  }
  return { error: "context must be a JSON object" };
}
