import { fromOpenAI, toOpenAI } from "agui-middleware/providers";
import OpenAI from "openai";
import type { Model } from "../agents/loop.js";

/** OpenAI, or the server at `OPENAI_BASE_URL` that copies its API. */
export function openAiModel(model: string): Model {
  // The SDK insists on a key, even for a local server that takes none.
  const { completions } = new OpenAI({ apiKey: process.env.OPENAI_API_KEY || "none" }).chat;
  return {
    label: model,
    reply: (turn, system) =>
      fromOpenAI(completions.create({ model, ...toOpenAI(turn, { system }) }, { signal: turn.signal })),
  };
}
