import { randomUUID } from "node:crypto";
import { createAguiMiddleware } from "agui-middleware";
import { createPostgresStore } from "agui-middleware/postgres";
import express from "express";
import pg from "pg";
import { countRight, replyTo, stepResult } from "./work.js";

export const newSchema = () => `bench_${randomUUID().replaceAll("-", "")}`;

export const postgresStore = ({ url, schema = newSchema(), idleTimeoutMillis }) =>
  createPostgresStore({ pool: new pg.Pool({ connectionString: url, idleTimeoutMillis }), schema });

/** The loop for each kind of durable work. */
export function loopsFor({ steps, idempotent = false }) {
  const step = (turn, index) => turn.step("work", () => stepResult(index), { idempotent });
  return {
    async question(turn) {
      const first = await step(turn, 0);
      const { freeText } = await turn.ask({ prompt: "Go on?" });
      turn.text(`${freeText} ${countRight([first, await step(turn, 1), await step(turn, 2)])}`);
    },
    async steps(turn) {
      const results = [];
      for (let index = 0; index < steps; index++) results.push(await step(turn, index));
      turn.text(countRight(results));
    },
    exchange: (turn) => void turn.text(replyTo(turn.messages.length)),
  };
}

export function create(job) {
  const agent = { run: loopsFor(job)[job.work], durable: true };
  const options = { auth: false, agent, store: postgresStore(job) };
  const app = express();
  // A server that keeps the history takes none from a client, so long threads come in through a second router.
  if (job.work === "exchange") app.use("/agui/import", createAguiMiddleware(options));
  return { handler: app.use("/agui", createAguiMiddleware({ ...options, history: "server" })) };
}
