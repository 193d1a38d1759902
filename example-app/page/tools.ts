import type { Tool, ToolCall } from "@ag-ui/client";

/** The tools that run in this page. They are offered to the agent with every run. */
export const pageTools: (Tool & { execute(args: Record<string, unknown>): string })[] = [
  {
    name: "set_theme",
    description: "Switches the user's page between its light and dark themes.",
    parameters: { type: "object", properties: { theme: { enum: ["light", "dark"] } }, required: ["theme"] },
    execute({ theme }) {
      if (theme !== "light" && theme !== "dark") throw new Error("The theme must be light or dark.");
      document.documentElement.style.colorScheme = theme;
      return "Done.";
    },
  },
];

/** The fields of the tool message that answers a call. */
export function runPageTool({ function: call }: ToolCall): { content: string; error?: string } {
  try {
    const tool = pageTools.find(({ name }) => name === call.name);
    if (!tool) throw new Error(`The page has no tool ${call.name}.`);
    return { content: tool.execute(JSON.parse(call.arguments)) };
  } catch (error) {
    const { message } = error as Error;
    return { content: message, error: message };
  }
}
