import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { closeServers, textOf } from "../support/server.js";
import { outline } from "../support/waiting.js";
import { hurryTime } from "./clock.js";
import { Company, INBOX_MS } from "./company.js";
import { invariants } from "./invariants.js";

/** Mends every fault, lets all that is open run out, and looks at what is there. */
async function comeToRest(company) {
  await company.fleet.mend();
  assert.ok(await company.settles(120_000), "every request is answered");
  const [replica, other] = company.fleet.replicas;
  const read = async (query = "") => {
    const { status, body } = await company.call(other, "ada", "GET", `/threads/t${query}`);
    assert.ok(status === 200 || status === 404, JSON.stringify(body));
    return status === 200 ? body : undefined;
  };
  await sleep(10_000);
  // A reload may itself be what has a lost turn taken over.
  await company.reload(other);
  await sleep(5000);
  const reload = await company.reload(replica);
  const before = await read();
  for (let round = 0; round < 12; round++) {
    for (let attempt = 0; ; attempt++) {
      const { events } = await company.send(replica, {});
      if (/Done turn\d+\.$/.test(textOf(events))) break;
      assert.ok(attempt < 3, "the client can go on");
    }
    await sleep(1000);
    const { lastTurn, otherTurns, messages } = await read();
    const isAtRest = lastTurn.status === "success" && otherTurns.length === 0;
    if (isAtRest && company.tab.messages.at(-1).id === messages.at(-1).id) break;
    if (!isAtRest) await sleep(INBOX_MS + 5000);
  }
  const thread = await read();
  const branches = await Promise.all(thread.branches.map(({ id }) => read(`?branch=${id}`)));
  const all = [...branches, thread].flatMap(({ messages }) => messages);
  company.tell(
    outline(thread.messages)
      .map((line) => line.slice(0, 70))
      .join(" | "),
  );
  const inbox = (await company.call(replica, "mia", "GET", "/inbox")).body.requests;
  return { thread, all, inbox, reload: { ...reload, lastTurn: before?.lastTurn } };
}

/** Plays the actions out, and throws with the whole story if an invariant does not hold. */
export async function play(settings, actions) {
  const clock = hurryTime();
  const company = await Company.open(settings, clock);
  let checking = "it comes to rest";
  try {
    for (const action of actions) {
      const acting = company.act(action);
      // Others act after a hoard that has a long pause, and during any other.
      if (action.name === "expire" || (action.name === "hoard" && action.pauseMs >= 2000)) await acting;
      else if (action.pauseMs > 0) await sleep(action.pauseMs);
    }
    const end = await comeToRest(company);
    for (checking in invariants) invariants[checking](company, end);
    return void globalThis.onStory?.(company);
  } catch (cause) {
    throw new Error([`${checking}: ${cause.message}`, ...company.story].join("\n"), { cause });
  } finally {
    await closeServers();
    clock.stop();
  }
}
