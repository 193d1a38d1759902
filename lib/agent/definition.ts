import type { Tool as ToolDefinition } from "@ag-ui/core";
import type { Tool } from "../../types/agent.js";

/** What a model or a client may see of a tool. */
export function definitionOf({ name, description, parameters }: Tool): ToolDefinition {
  return { name, description, parameters };
}
