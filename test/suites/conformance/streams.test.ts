import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { AguiClientError, createAguiClient } from "../../../lib/client/index.js";
import { recorder, startPeer } from "../../client/peer.js";

const folder =
  process.env.AGUI_CONFORMANCE_DIR ?? fileURLToPath(new URL("../../../../shared/conformance/streams", import.meta.url));
if (!existsSync(folder)) {
  throw new Error(`No conformance streams in ${folder}. Set AGUI_CONFORMANCE_DIR to spec/1.0/conformance/streams.`);
}

const fixtures = readdirSync(folder)
  .filter((file) => file.endsWith(".json"))
  .map((file) => JSON.parse(readFileSync(join(folder, file), "utf8")));

/** These two record what the official client does, against the specification. We expect what the specification says. */
const SPECIFIED = {
  "unknown-enum-value-role-fatal": {
    outcome: "completed",
    warnings: ["/role"],
    eventAbsentPaths: ["1.role"],
    messages: [{ role: "assistant", content: "the role above is the only defect in this stream" }],
  },
  "truncated-run-reported-as-completed": { outcome: "failed", code: "truncated" },
};

/** Our words for the official client's, so that each stream is shown to fail or warn for the intended reason. */
const WORDING = {
  "does not match the open stream's role": "the role of TEXT_MESSAGE_CHUNK contradicts",
  "does not match the open stream's toolCallName": "the toolCallName of TOOL_CALL_CHUNK contradicts",
  "No active text message found with ID 'orphan-content-m1'": 'text message "orphan-content-m1", which is not open',
  "No active reasoning message found with ID 'm-reasoning-discipline-1'": '"m-reasoning-discipline-1", which is not',
  "First TEXT_MESSAGE_CHUNK must have a messageId": "first TEXT_MESSAGE_CHUNK of an item must have a messageId",
  "First TOOL_CALL_CHUNK must have a toolCallName": "first TOOL_CALL_CHUNK of an item must have a toolCallName",
  "The run has already finished with 'RUN_FINISHED'": "arrived after the run ended",
  "First event must be 'RUN_STARTED'": "arrived before RUN_STARTED",
  "Cannot send 'RUN_STARTED' while a run is still active": "RUN_STARTED arrived while a run was still active",
  "Cannot send 'RUN_FINISHED' while text messages are still active": "RUN_FINISHED arrived while text message",
  'expected \\"reasoning\\"': 'expected "reasoning"',
  "that was not started": "which is not open",
  "expected object, received array": "must be an object, not array",
  "Failed to apply state patch": "could not apply STATE_DELTA",
};

function assertMentions(texts, official) {
  const wanted = WORDING[official] ?? official;
  assert.ok(
    texts.some((text) => text.includes(wanted)),
    `${JSON.stringify(texts)} should mention ${wanted}`,
  );
}

/** Objects match on the listed keys; arrays by position, and in length. */
function assertMatches(actual, expected, path) {
  if (typeof expected !== "object" || expected === null) return assert.equal(actual, expected, path);
  assert.ok(typeof actual === "object" && actual !== null, `${path} is missing`);
  assert.equal(Array.isArray(actual), Array.isArray(expected), path);
  if (Array.isArray(expected)) assert.equal(actual.length, expected.length, `${path}.length`);
  for (const key of Object.keys(expected)) assertMatches(actual[key], expected[key], `${path}.${key}`);
}

const at = (events, path) => path.split(".").reduce((value, key) => value?.[key], events);
const typesOf = (events) => events.map(({ type }) => type);

const CHECKS = {
  outcome: (expected, { error }) => assert.equal(error ? "failed" : "completed", expected, error?.message),
  code: (expected, { error }) => assert.equal(error?.code, expected),
  errorContains: (text, { error }) => assertMentions([error.message], text),
  runError(text, { events }) {
    const reported = events.filter(({ type }) => type === "RUN_ERROR").map(({ message }) => message);
    assertMentions(reported, text === true ? "" : text);
  },
  eventTypes: (types, { events }) => assert.deepEqual(typesOf(events), types),
  eventTypesAbsent: (types, { events }) => types.forEach((type) => assert.ok(!typesOf(events).includes(type), type)),
  eventPaths(paths, { events }) {
    for (const [path, value] of Object.entries(paths)) assert.deepEqual(at(events, path), value, path);
  },
  eventAbsentPaths: (paths, { events }) => paths.forEach((path) => assert.equal(at(events, path), undefined, path)),
  warnings: (texts, { warnings }) => texts.forEach((text) => assertMentions(warnings, text)),
  noWarnings: (_, { warnings }) => assert.deepEqual(warnings, []),
  messageCount: (count, { messages }) => assert.equal(messages.length, count),
  messages: (expected, { messages }) => assertMatches(messages, expected, "messages"),
  state: (expected, { state }) => assertMatches(state, expected, "state"),
  request: (expected, { request }) => assertMatches(request, expected, "request"),
};

describe("the AG-UI 1.0 conformance streams", () => {
  it("are all there", () => assert.ok(fixtures.length >= 66, `found only ${fixtures.length}`));

  for (const { name, area, stream, expect, expectOverrides } of fixtures) {
    it(`${area}: ${name}`, async () => {
      const peer = await startPeer(({ send, response }) => (send(stream), response.end()));
      const { logger, warnings } = recorder();
      const events = [];
      const { messages, state, error } = await createAguiClient({ endpoint: peer.endpoint, logger })
        .run({}, { onEvent: (event) => events.push(event) })
        .then(
          ({ messages, state }) => ({ messages, state }),
          (error) => (assert.ok(error instanceof AguiClientError, error), { ...error.partial, error }),
        );

      const expected = { ...expect, ...expectOverrides?.typescript, ...SPECIFIED[name] };
      if (expected.outcome === "failed") expected.code ??= "protocol_violation";
      else delete expected.errorContains;
      const seen = { messages, state, error, events, warnings: warnings(), request: peer.requests[0].input };
      for (const [key, value] of Object.entries(expected)) CHECKS[key](value, seen);
    });
  }
});
