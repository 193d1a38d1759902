import fc from "fast-check";
import { searching } from "../support/property.js";
import { play } from "./play.js";

const CHAT = ["answer", "answer", "answer", "answer", "retry", "retry", "reload", "disconnect", "stop", "fork"];
const INBOX = ["decide", "decide", "decide", "race", "race", "withdraw", "trespass", "expire", "answer", "fork"];
const HOST = ["notify", "schedule"];
const MILD = ["loseWrite", "delayWrite", "loseMessage", "outage", "block"];
const HARSH = ["crash", "crash", "stall", "deploy"];
const OWN_STEPS = ["pay", "pay", "look", "ask", "think", "locate", "pay+look", "pay+pay"];
const INBOX_STEPS = ["refund", "refund", "refund+refund", "refund+look", "refund+pay", "pay", "think"];

const oneOf = (values) => fc.constantFrom(...values);

/** Each action reads the fields that it has a use for. */
const action = (names, steps = OWN_STEPS, pauses = [2000, 2000, 0, 100, 200, 400, 9000]) =>
  fc.record({
    name: oneOf(names),
    replica: fc.nat(1),
    script: fc.array(oneOf(steps), { minLength: 1, maxLength: 2 }),
    place: fc.nat(7),
    /** How many writes or messages go well before the fault. */
    after: fc.nat(3),
    agrees: oneOf([true, true, false]),
    detaches: fc.boolean(),
    pauseMs: oneOf(pauses),
  });

/** Rounds of a message and what follows it, with faults in between. */
function rounds(names, faults, steps) {
  const trouble = faults.length > 0 ? fc.array(action(faults), { maxLength: 1 }) : fc.constant([]);
  const sequel = fc.array(fc.tuple(trouble, action([...names, ...HOST], steps)), { minLength: 1, maxLength: 4 });
  return fc
    .array(fc.tuple(trouble, action(["send"], steps), sequel), { minLength: 1, maxLength: 4 })
    .map((nested) => nested.flat(4));
}

/** Chance alone seldom puts a fault inside the few writes between an answer and its result. */
function faultDuring(lead, names) {
  const moments = [20, 40, 60, 80, 100, 140, 180, 240, 300, 400, 500, 600, 1600];
  const sudden = [...HARSH, "stop", "stop", "delete", "disconnect", "retry", "block", "send", "fork", "withdraw"];
  const struck = fc.oneof(
    fc.tuple(action(["crash", "crash", "loseWrite", "delayWrite", "loseMessage"], OWN_STEPS, [0]), action(names)),
    fc.tuple(action(names, OWN_STEPS, moments), action(sudden)),
  );
  const sequel = action(["retry", "retry", "reload", "answer", "fork", "decide", "send"]);
  return fc.tuple(...lead, struck, sequel).map((nested) => nested.flat());
}

/** The longer pause lets a durable turn leave memory. */
const asking = (steps) => action(["send"], steps, [1000, 6000]);

const settings = fc.record({
  kind: oneOf(["plain", "resuming", "durable"]),
  history: oneOf(["client", "server"]),
  threadScope: oneOf([undefined, "tenant"]),
});

describe("a thread on two replicas keeps every invariant", () => {
  const cases = {
    "through retries, lost and late writes, lost messages and short outages": rounds(CHAT, MILD, OWN_STEPS),
    "through crashes, stalls and deploys too": rounds(CHAT, [...MILD, ...HARSH], OWN_STEPS),
    "while approvers decide, and requests are withdrawn, expire and are forked past": rounds(INBOX, [], INBOX_STEPS),
    "while approvers decide through faults, stops and deletion": rounds(
      [...INBOX, "reload", "retry", "stop", "delete"],
      [...MILD, ...HARSH],
      INBOX_STEPS,
    ),
    "while another caller takes all the memory that she can": fc.tuple(
      asking([...OWN_STEPS, "refund"]),
      action(["hoard"]),
      action([...CHAT, "decide"]),
      action(["send", "reload", ...HOST]),
    ),
    "through a fault at any moment of a message": faultDuring([asking(["look"])], ["send"]),
    "through a fault at any moment of the user's answer": faultDuring(
      [asking(["pay", "pay+look", "pay+pay", "ask", "locate"])],
      ["answer"],
    ),
    "through a fault at any moment of a decision": faultDuring([asking(INBOX_STEPS.slice(0, 5))], ["decide", "race"]),
    "through a fault at any moment of a decision, with another turn in front": faultDuring(
      [asking(["refund"]), asking(["pay", "think"])],
      ["decide"],
    ),
  };
  for (const [title, actions] of Object.entries(cases))
    it(title, () =>
      fc.assert(fc.asyncProperty(settings, actions, play), { ...searching(6), includeErrorInReport: true }),
    );
});

describe("a thread in one router's memory keeps every invariant", () => {
  it("while its user chats, approvers decide, and it is stopped and deleted", () => {
    const alone = settings.map((chosen) => ({ ...chosen, isAlone: true }));
    const actions = rounds([...CHAT, ...INBOX, "delete", "block"], [], [...OWN_STEPS, ...INBOX_STEPS]);
    return fc.assert(fc.asyncProperty(alone, actions, play), { ...searching(6), includeErrorInReport: true });
  });
});
