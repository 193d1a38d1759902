import { HttpAgent, type RunAgentInput, runHttpRequest, transformHttpEventStream } from "@ag-ui/client";

const ROUTES = "/agui/agent/desk";

/** The official client, on the routes whose runs outlive a reload. */
export class DeskAgent extends HttpAgent {
  constructor(threadId: string) {
    super({ url: `${ROUTES}/run`, threadId });
  }

  /** Behind `connectAgent()`: the server restates the thread, and streams the rest of any live run. */
  protected override connect(input: RunAgentInput) {
    return transformHttpEventStream(runHttpRequest(() => this.fetch(`${ROUTES}/connect`, this.requestInit(input))));
  }

  /** Closing the stream would leave the run going, so the server is asked to end it. */
  async stop(): Promise<void> {
    const response = await fetch(`${ROUTES}/stop/${encodeURIComponent(this.threadId)}`, { method: "POST" });
    if (!response.ok) throw new Error(`The run could not be stopped: HTTP ${response.status}.`);
  }
}
