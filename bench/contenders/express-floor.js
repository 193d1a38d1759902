import express from "express";
import { answerer } from "./floor.js";

/** The floor's bytes behind Express and `express.json()`: what a route costs before it has done anything. */
export async function create(job) {
  const answer = await answerer(job);
  return { handler: express().post("/agui", express.json({ limit: "16mb" }), (_, response) => answer(response)) };
}
