import { setTimeout as sleep } from "node:timers/promises";
import { pushRun, silence } from "./model.js";

/** Resolves to a function that answers with bytes built ahead of time. */
export async function answerer(job) {
  const frames = [];
  const input = { threadId: "thread", runId: "run", messages: [] };
  await pushRun({ tokens: job.tokens, lanes: job.lanes, history: 0 }, input, (event) =>
    frames.push(Buffer.from(`data: ${JSON.stringify(event)}\n\n`)),
  );
  const whole = Buffer.concat(frames);
  const opening = Buffer.concat(frames.slice(0, 3));
  const paced = frames.slice(3, -2);
  const closing = Buffer.concat(frames.slice(-2));

  /** The same, as the run that was asked for. */
  const addressed = ({ threadId, runId }) =>
    `${whole}`.replaceAll('"threadId":"thread","runId":"run"', JSON.stringify({ threadId, runId }).slice(1, -1));

  return async (response, asked) => {
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    if (job.echoesIds) return response.end(addressed(asked));
    if (!job.paceMs && !job.hold) return response.end(whole);
    response.write(opening);
    for (const frame of paced) {
      await sleep(job.paceMs);
      response.write(frame);
    }
    if (job.hold) await silence();
    response.end(closing);
  };
}

/** Those bytes on bare `node:http`. It parses the request and checks nothing. */
export async function create(job) {
  const answer = await answerer(job);

  function handler(request, response) {
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => answer(response, JSON.parse(Buffer.concat(chunks.splice(0)).toString())));
  }
  return { handler };
}
