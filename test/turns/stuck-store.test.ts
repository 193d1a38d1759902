import assert from "node:assert/strict";
import { mock } from "node:test";
import { createMemoryStore } from "../../lib/store/memory.js";
import { alone, YES } from "../support/alone.js";
import { answering, latch } from "../support/replicas.js";

describe("a store that can be read and takes no commit", () => {
  it("does not hang the stream of an answer, which takes effect once it does", async () => {
    const store = createMemoryStore();
    const [refused, heard] = [latch(), latch()];
    let isFull = false;
    const commit = (given) => (isFull ? (refused.open(), Promise.reject(new Error("full"))) : store.commit(given));
    const agent = async (turn) => heard.open((await turn.ask({ prompt: "Sure?" })).freeText);
    const { say, post } = await alone({ agent, store: { ...store, commit } });
    const asked = await say("Go");
    isFull = true;
    const answered = post(answering(asked, YES));
    await refused;
    const { now } = Date;
    mock.method(Date, "now", () => now() + 31_000);
    assert.equal((await answered).last.code, "store_unavailable");
    isFull = false;
    assert.equal(await heard, "Yes");
  });
});
