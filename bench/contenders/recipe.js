import { RunAgentInputSchema } from "@ag-ui/core/schemas";
import { EventEncoder } from "@ag-ui/encoder";
import express from "express";
import { pushRun } from "./model.js";

/** The endpoint that people write by hand: check the input, then one `write` for each encoded event. */
export function create(job) {
  const app = express();
  app.post("/agui", express.json({ limit: "16mb" }), async (request, response) => {
    const input = RunAgentInputSchema.parse(request.body);
    const encoder = new EventEncoder({ accept: request.headers.accept });
    response.writeHead(200, { "Content-Type": encoder.getContentType(), "Cache-Control": "no-cache" });
    await pushRun(job, input, (event) => response.write(encoder.encode(event)));
    response.end();
  });
  return { handler: app };
}
