import { chatParamsFromRequestBody, toServerSentEventsResponse } from "@tanstack/ai";
import express from "express";
import { pullRun } from "../contenders/model.js";

/** TanStack AI's request reader and SSE response, pumped into Express. Its `chat()` loop would only add to the cost. */
export function create(job) {
  const app = express();
  app.post("/agui", express.json({ limit: "16mb" }), async (request, response) => {
    const input = await chatParamsFromRequestBody(request.body);
    const { status, headers, body } = toServerSentEventsResponse(pullRun(job, input));
    response.writeHead(status, Object.fromEntries(headers));
    const reader = body.getReader();
    for (let step = await reader.read(); !step.done; step = await reader.read()) response.write(step.value);
    response.end();
  });
  return { handler: app };
}
