import { setImmediate as tick } from "node:timers/promises";
import fc from "fast-check";
import { describeHosts } from "../support/hosts.js";
import { searching } from "../support/property.js";
import { input, openRun } from "../support/server.js";
import { CLIENTS, resolved } from "../support/waiting.js";
import { assertNothingRetained, scripts, tools, World } from "../support/world.js";

const pull = (world, wanted) => [...world.levers.values()].find(({ kind }) => kind === wanted)?.pull();

/** A second tab sends these entries, and leaves as soon as its response begins. */
async function interfere(world, entries) {
  const body = input({ tools, messages: world.client.messages, resume: entries });
  if (entries.length > 0) (await openRun(world.server.url, body)).abort();
}

const ACTIONS = {
  message: (world, { script }) => world.running || world.say(script),
  answer: (world, { approved }) => world.running || world.answer(approved),
  disconnect: (world) => world.running && world.disconnect(),
  retract: (world) => pull(world, "question"),
  release: (world) => pull(world, "hold"),
  stop: ({ server }) =>
    fetch(`${server.url}/agent/default/stop/t`, { method: "POST" }).then((response) => response.json()),
  badAnswer: (world) =>
    world.running ||
    interfere(
      world,
      world.client.pendingInterrupts.map((each) => resolved(each, { approved: 1, freeText: 1 })),
    ),
};

const actions = fc.array(
  fc.record({
    name: fc.constantFrom("message", "answer", "answer", "disconnect", ...Object.keys(ACTIONS)),
    script: scripts,
    approved: fc.boolean(),
    ticks: fc.nat(12),
  }),
  { maxLength: 25, size: "max" },
);
const settings = fc.record({
  path: fc.constantFrom("", "/agent/default/run"),
  resumes: fc.boolean(),
  timeoutMs: fc.integer({ min: 1, max: 10 }),
});

describeHosts("the same events, each sent before the last has taken effect", (host) => {
  for (const [name, Agent] of Object.entries(CLIENTS)) {
    it(`end every stream, settle every await, run only what was approved, and let ${name} go on`, async () => {
      const worlds = [];
      const property = fc.asyncProperty(
        settings,
        actions,
        fc.constantFrom("goesOn", "close"),
        async (chosen, sequence, ending) => {
          const world = await World.create(host, Agent, chosen);
          worlds.push(world);
          for (const action of sequence) {
            if (!world.running) await world.runEnds();
            await ACTIONS[action.name](world, action);
            for (let count = 0; count < action.ticks; count++) await tick();
          }
          await world[ending]();
          await world.audit();
        },
      );
      await fc.assert(property, { ...searching(15), endOnFailure: true });
      await assertNothingRetained(worlds);
    });
  }
});
