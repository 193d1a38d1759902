import assert from "node:assert/strict";
import fc from "fast-check";
import { AguiClientError, createAguiClient } from "../../../lib/client/index.js";
import { searching } from "../../support/property.js";
import { input, post, recordingLogger, serve } from "../../support/server.js";
import { FULL, note } from "./harness.js";

const tools = [{ name: "look_up", description: "", parameters: {}, execute: () => ({ found: true }) }];

async function run(turn) {
  turn.reasoning("Let me see");
  await turn.step("search", () => turn.callTool({ name: "look_up", args: { order: 1 } }));
  turn.state.set("orders", [{ id: 1 }]);
  turn.custom("progress", { done: 1 });
  turn.usage({ inputTokens: 3 });
  turn.text("Found it ✓");
  await turn.ask({ prompt: "Ship it?", choices: [{ id: "yes", label: "Yes" }] });
}

const place = fc.noBias(fc.nat());
const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(undefined, "", "__proto__", "/__proto__/x", -1));

function membersOf(node) {
  if (typeof node !== "object" || node === null) return [];
  return Object.keys(node).flatMap((key) => [[node, key], ...membersOf(node[key])]);
}

/** Damage to the list of events: one moved, repeated or lost, or any member of one replaced. */
const eventDamage = fc.oneof(
  fc.tuple(place, place).map(([from, to]) => (events) => {
    events.splice(to % events.length, 0, ...events.splice(from % events.length, 1));
  }),
  fc.tuple(place, place).map(([from, to]) => (events) => {
    events[to % events.length] = structuredClone(events[from % events.length]);
  }),
  fc.tuple(place, value).map(([at, replacement]) => (events) => {
    const members = membersOf(events);
    const [owner, key] = members[at % members.length];
    owner[key] = structuredClone(replacement);
  }),
);

/** Damage to the bytes: a few overwritten, at one place. */
const byteDamage = fc.option(fc.tuple(place, fc.uint8Array({ minLength: 1, maxLength: 4 })), { freq: 2 });

describe("the client, given a damaged stream", () => {
  it("resolves or rejects with a coded error, and does nothing else", async () => {
    const sent = input();
    const { events: sound } = await post((await serve({ agent: { run, tools } })).url, sent);
    const verdicts = {};

    async function read(damages, overwrite) {
      const events = structuredClone(sound);
      for (const damage of damages) damage(events);
      const bytes = Buffer.from(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
      if (overwrite) Buffer.from(overwrite[1]).copy(bytes, overwrite[0] % bytes.length);
      const client = createAguiClient({
        endpoint: "http://127.0.0.1/agui",
        fetch: async () => new Response(bytes, { headers: { "content-type": "text/event-stream" } }),
        logger: recordingLogger().logger,
      });
      const verdict = await client.run(sent).then(
        ({ outcome }) => outcome,
        (error) => (error instanceof AguiClientError ? error.code : Promise.reject(error)),
      );
      verdicts[verdict] = (verdicts[verdict] ?? 0) + 1;
    }

    const property = fc.asyncProperty(fc.array(eventDamage, { maxLength: 3 }), byteDamage, read);
    await fc.assert(property, searching(FULL ? 50_000 : 5000));
    note(JSON.stringify(verdicts));
    assert.ok(verdicts.interrupt > 0 && verdicts.protocol_violation > 0 && verdicts.truncated > 0);
    assert.deepEqual(Object.keys(Object.prototype), []);
  });
});
