import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import fc from "fast-check";
import { searching } from "../support/property.js";
import { serve } from "../support/server.js";
import { cancelled, CLIENTS, strictClient } from "../support/waiting.js";

const KEYS = [
  "a",
  "b",
  "__proto__",
  "constructor",
  "prototype",
  "toString",
  "toJSON",
  "length",
  "~",
  "~0",
  "~1",
  "/",
  "",
  "-",
  "0",
];
const key = fc.constantFrom(...KEYS);
const { value, object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, false, 0, 1.5, "", "text"),
    fc.array(tie("value"), { maxLength: 4 }),
    tie("object"),
  ),
  object: fc.array(fc.tuple(key, tie("value")), { maxLength: 4 }).map(Object.fromEntries),
}));
const operation = (name, fields = {}) => fc.record({ name: fc.constant(name), ...fields });

const copy = (json) => JSON.parse(JSON.stringify(json));
const isContainer = (json) => typeof json === "object" && json !== null;
const isObject = (json) => isContainer(json) && !Array.isArray(json);
const merge = (held, partial) => (isObject(held) && isObject(partial) ? { ...held, ...partial } : partial);
const member = (json, name) => (Object.hasOwn(json, name) ? json[name] : undefined);
const without = (json, name) => Object.fromEntries(Object.entries(json).filter(([other]) => other !== name));

const ARRAY_EDITS = [
  (list, item) => list.push(item),
  (list, item) => list.unshift(item),
  (list) => list.pop(),
  (list) => list.shift(),
  (list) => list.reverse(),
  (list, item) => list.splice(1, 2, item),
  (list, item) => (list[0] = item),
  (list) => (list.length = Math.min(1, list.length)),
];
const OBJECT_EDITS = [
  (members, value, name) =>
    Object.defineProperty(members, name, { value, writable: true, enumerable: true, configurable: true }),
  (members, _, name) => delete members[name],
  (members) => delete members[Object.keys(members).sort()[0]],
  (members) => {
    const [first] = Object.keys(members).sort();
    if (first === undefined || first === "moved") return;
    members.moved = members[first];
    delete members[first];
  },
];

/** The same ordinary code edits the server's draft and the model's plain document. */
function mutate(document, changes) {
  for (const { route, how, key, value } of changes) {
    let target = document;
    for (const step of route) {
      const children = Object.keys(target)
        .sort()
        .filter((name) => isContainer(target[name]));
      if (children.length > 0) target = target[children[step % children.length]];
    }
    const edits = Array.isArray(target) ? ARRAY_EDITS : OBJECT_EDITS;
    edits[how % edits.length](target, copy(value), key);
  }
  return document;
}

const change = fc.record({ route: fc.array(fc.nat(3), { maxLength: 3 }), how: fc.nat(7), key, value });
const edit = fc.oneof(
  operation("set", { key, value }),
  operation("patch", { key, value: object }),
  operation("delete", { key }),
  operation("update", { changes: fc.array(change, { minLength: 1, maxLength: 4 }) }),
  operation("park"),
);
const sceneEdit = fc.oneof(
  operation("scene", { key, value }),
  operation("scene", { key, value: object }),
  operation("unscene", { key }),
  operation("reshape", { key, changes: fc.array(change, { maxLength: 3 }) }),
);

/** For each edit: what the loop does, and what that makes of a plain document. */
const EDITS = {
  set: [({ state }, { key, value }) => state.set(key, value), (json, { key, value }) => ({ ...json, [key]: value })],
  patch: [
    ({ state }, { key, value }) => state.patch(key, value),
    (json, { key, value }) => ({ ...json, [key]: merge(member(json, key), value) }),
  ],
  delete: [({ state }, { key }) => state.delete(key), (json, { key }) => without(json, key)],
  update: [
    ({ state }, { changes }) => state.update((draft) => void mutate(draft, changes)),
    (json, { changes }) => mutate(copy(json), changes),
  ],
  park: [(turn) => turn.ask({ prompt: "?" }), (json) => json],
  scene: [
    (_, { key, value }, emit) => emit("scene.created", key, value),
    (json, { key, value }) => ({ ...json, [key]: value }),
  ],
  unscene: [(_, { key }, emit) => emit("scene.deleted", key), (json, { key }) => without(json, key)],
  reshape: [
    ({ state }, edit, emit) => emit("scene.patched", edit.key, reshaped(state.get(), edit)),
    (json, edit) => ({ ...json, [edit.key]: reshaped(json, edit) }),
  ],
};

function reshaped(json, { key, changes }) {
  const content = member(json, key);
  return mutate(isContainer(content) ? copy(content) : {}, changes);
}

describe("on random documents and edits, the client's state is the server's, and both are what was meant", () => {
  for (const [name, Agent] of Object.entries(CLIENTS)) {
    for (const emitState of [false, true]) {
      it(`for ${name}, ${emitState ? "with scenes" : "by default"}`, async () => {
        const bus = new EventEmitter();
        const prototypeKeys = Reflect.ownKeys(Object.prototype);
        let script;
        async function agent(turn) {
          const emit = (event, sceneId, content) => bus.emit(event, { turnId: turn.id, sceneId, content });
          for (const edit of script) await EDITS[edit.name][0](turn, edit, emit);
          return JSON.stringify(turn.state.get());
        }
        const { url, logs } = await serve({ agent, bus, emitState });
        const turns = fc.array(fc.array(emitState ? fc.oneof(edit, sceneEdit) : edit, { maxLength: 8 }), {
          minLength: 1,
          maxLength: 2,
        });

        const property = fc.asyncProperty(object, turns, async (initialState, scripts) => {
          const client = strictClient(url, Agent, { threadId: randomUUID(), initialState });
          let expected = initialState;
          logs.length = 0;
          for (script of scripts) {
            expected = script.reduce((json, edit) => EDITS[edit.name][1](json, edit), expected);
            let events = await client.say("hi");
            while (client.pendingInterrupts.length > 0)
              events = await client.send({ resume: client.pendingInterrupts.map(cancelled) });
            assert.deepEqual(
              logs.filter(({ level }) => level === "error"),
              [],
            );
            assert.deepEqual(JSON.parse(events.at(-1).result), expected);
            assert.deepEqual(client.state, expected);
          }
          assert.deepEqual(Reflect.ownKeys(Object.prototype), prototypeKeys);
        });
        await fc.assert(property, searching(60));
      });
    }
  }
});
