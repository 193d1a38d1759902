import express from "express";
import { pushRun } from "./model.js";

/** What the token source costs with next to no server around it: the frames are gathered, and written once at the end. */
export function create(job) {
  const app = express();
  app.post("/agui", express.json(), async (request, response) => {
    let text = "";
    await pushRun(job, request.body, (event) => (text += `data: ${JSON.stringify(event)}\n\n`));
    response.writeHead(200, { "Content-Type": "text/event-stream" }).end(text);
  });
  return { handler: app };
}
