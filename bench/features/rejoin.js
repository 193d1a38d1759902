import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { expectedTexts, model } from "../contenders/model.js";
import { mount } from "../contenders/ours.js";
import { bodyOf, finished, inParallel, readAll, readUntil, textsIn } from "../harness/connections.js";
import { cpuPerTask } from "../harness/rounds.js";

const CONNECT = { path: "/agent/default/connect" };
const ANSWER = { tokens: 20 };

/** An agent that stops in mid-message until it is sent a run whose `forwardedProps` name its thread. */
function interruptedAgent() {
  const waiting = new Map();
  return async (turn) => {
    const { release } = turn.forwardedProps;
    if (release) return void (waiting.get(release)(), waiting.delete(release));
    turn.text("Wait. ");
    await new Promise((resolve) => waiting.set(turn.threadId, resolve));
    for await (const [token] of model(ANSWER, turn.messages.slice(0, 1))) turn.text(token);
  };
}

async function follow(client, tabs) {
  const threadId = randomUUID();
  const run = await client.open(bodyOf({ threadId }), { path: "/agent/default/run" });
  await readUntil(run, "Wait. ");
  const followers = await inParallel(tabs, tabs, () => client.open(bodyOf({ threadId }), CONNECT));
  await client.run({ forwardedProps: { release: threadId } });
  for (const text of await Promise.all(followers.map(readAll))) {
    assert.ok(textsIn(finished(text)).at(-1).endsWith(expectedTexts(ANSWER)[0]));
  }
}

const rejoin = {
  name: "rejoin",
  sizes: [50, 500],
  features: [
    {
      name: "follow",
      label: "Rejoin a live run, µs",
      counts: "tabs",
      serve: (size) => mount({ agent: interruptedAgent(), limits: { streamsPerTurn: size + 1 } }),
      sample: (size) => cpuPerTask((client) => follow(client, size), 1),
    },
  ],
};

export const groups = [rejoin];
