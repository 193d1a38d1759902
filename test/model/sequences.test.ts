import { play } from "./play.js";

const DEFAULTS = { script: ["refund"], place: 2, after: 0, agrees: true, detaches: false, pauseMs: 2000 };
const at = (replica, name, fields = {}) => ({ ...DEFAULTS, replica, name, ...fields });

/** Sequences that a short search is unlikely to meet. A `crash` comes right after the next write. */
const SEQUENCES = {
  "two replicas find the same lost turn": [
    at(1, "crash", { after: 1 }),
    at(1, "send", { script: ["look", "ask"], pauseMs: 200 }),
    at(1, "reload"),
  ],
  "a replica dies before the loop has run": [at(0, "crash"), at(0, "send", { script: ["pay"] })],
  "a deploy comes while a message is being stored": [
    at(0, "send", { script: ["look"] }),
    at(0, "send", { script: ["pay"], pauseMs: 40 }),
    at(0, "deploy", { agrees: false }),
  ],
  "the reply to a relayed decision is lost": [at(0, "send"), at(0, "loseMessage"), at(1, "decide")],
  "a replica dies as it stores a relayed decision": [at(0, "send"), at(0, "crash"), at(1, "decide")],
  "a deploy comes while a turn waits for both the user and an approver": [
    at(0, "send", { script: ["refund+pay"] }),
    at(0, "deploy"),
    at(1, "decide"),
  ],
  "a replica dies after an approved call has run behind another turn": [
    at(0, "send"),
    at(0, "send", { script: ["pay"] }),
    at(1, "decide"),
    at(0, "crash", { place: 0 }),
  ],
  "a stop comes while an approved call runs": [at(0, "send"), at(0, "decide", { pauseMs: 200 }), at(0, "stop")],
  "another caller fills both replicas while a call and a request wait": [
    at(0, "send"),
    at(0, "send", { script: ["locate"] }),
    at(0, "hoard", { agrees: false }),
    at(1, "hoard"),
    at(1, "answer"),
    at(1, "decide"),
    at(1, "send", { script: ["look"] }),
  ],
  "both replicas restate a waiting thread at once": [
    at(0, "send", { script: ["pay"] }),
    at(0, "deploy"),
    at(0, "notify"),
    at(0, "retry", { pauseMs: 0 }),
    at(1, "retry"),
  ],
};

for (const kind of ["plain", "resuming", "durable"]) {
  describe(`every invariant holds for a ${kind} agent when`, () => {
    for (const [title, actions] of Object.entries(SEQUENCES))
      it(title, () => play({ kind, history: "client" }, actions));
  });
}

describe("every invariant holds in one router's memory when", () => {
  it("another caller fills it while a thread is idle", () => {
    const actions = [at(0, "send", { script: ["look"] }), at(0, "hoard", { agrees: false }), at(0, "reload")];
    return play({ kind: "plain", history: "client", isAlone: true }, actions);
  });
});
