import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { AWKWARD_TEXT, type Party, type Rule } from "./rule.js";

const LONG_MS = 60_000;
const SHORT_MS = 200;

const FIRST = { format: 1, text: "first", only: "in the first" };
const SECOND = { format: 1, text: "second" };

const outlastShortLease = () => sleep(2 * SHORT_MS);

async function take({ store, id }: Party, key: string, leaseMs = LONG_MS) {
  const answer = await store.claim(key, id, leaseMs);
  assert.ok("claim" in answer, "a thread that was free to claim was reported as held");
  const { claim, record } = answer;
  assert.equal(claim.holder, id, "the claim names another holder");
  return { claim, record, write: (change: Parameters<typeof store.write>[2]) => store.write(key, claim, change) };
}

async function assertKeptFrom({ store, id }: Party, key: string, holder: Party): Promise<void> {
  assert.deepEqual(await store.claim(key, id, LONG_MS), { heldBy: holder.id });
}

export const claimRules: Record<string, Rule> = {
  async "gives an unknown thread to the first holder, with no record"(a, _, key) {
    assert.equal((await take(a, key)).record, undefined);
  },

  async "names the holder to anyone else, and leaves the claim standing"(a, b, key) {
    const held = await take(a, key);
    await assertKeptFrom(b, key, a);
    assert.equal(await held.write({}), true);
  },

  async "grants one of many simultaneous claims"(a, b, key) {
    const claims = Array.from({ length: 20 }, (_, n) => (n % 2 ? a : b).store.claim(key, `${a.id}-${n}`, LONG_MS));
    const answers = await Promise.all(claims);
    assert.equal(answers.filter((answer) => "claim" in answer).length, 1);
  },

  async "keeps apart keys that differ only in case"(a, b, key) {
    await (await take(a, `${key}a`)).write({ record: FIRST });
    assert.equal((await take(b, `${key}A`)).record, undefined);
  },

  async "hands the record to the next holder as it was written"(a, b, key) {
    const record = { format: 1, text: AWKWARD_TEXT, nested: { list: [], object: {}, none: null, big: 2 ** 53 - 1 } };
    assert.equal(await (await take(a, key)).write({ record, release: true }), true);
    // Not deepEqual, whose report would hold the whole text.
    assert.ok(isDeepStrictEqual((await take(b, key)).record, record), "the record came back changed");
  },

  async "replaces the record whole, and keeps it through a write that has none"(a, b, key) {
    const held = await take(a, key);
    for (const change of [{ record: FIRST }, { record: SECOND }, {}, { release: true }])
      assert.equal(await held.write(change), true);
    assert.deepEqual((await take(b, key)).record, SECOND);
  },

  async "keeps the claim through a write that does not release it"(a, b, key) {
    const held = await take(a, key);
    for (const record of [FIRST, null]) {
      await held.write({ record });
      await assertKeptFrom(b, key, a);
    }
  },

  async "deletes the record for null"(a, b, key) {
    await (await take(a, key)).write({ record: FIRST, release: true });
    assert.equal(await (await take(b, key)).write({ record: null, release: true }), true);
    assert.equal((await take(a, key)).record, undefined);
  },

  async "refuses a write under a released claim"(a, b, key) {
    const held = await take(a, key);
    await held.write({ record: FIRST, release: true });
    assert.equal(await held.write({ record: SECOND }), false);
    assert.deepEqual((await take(b, key)).record, FIRST);
  },

  async "lets a holder claim again, which ends its earlier claim"(a, _, key) {
    const earlier = await take(a, key);
    const later = await take(a, key);
    assert.ok(later.claim.version > earlier.claim.version, "the version did not grow");
    assert.equal(await earlier.write({ record: FIRST }), false);
    assert.equal(await later.write({ record: SECOND }), true);
  },

  async "passes a thread on once its holder's lease has lapsed, and shuts that holder out"(a, b, key) {
    const stale = await take(a, key, SHORT_MS);
    await stale.write({ record: FIRST });
    await outlastShortLease();
    const current = await take(b, key);
    assert.deepEqual(current.record, FIRST);
    assert.ok(current.claim.version > stale.claim.version, "the version did not grow");

    await a.store.renew(a.id, LONG_MS);
    assert.equal(await stale.write({ record: SECOND, release: true }), false);
    await assertKeptFrom(a, key, b);
    assert.deepEqual((await take(b, key)).record, FIRST);
  },

  async "keeps a deleted thread from a holder that lost it earlier"(a, b, key) {
    const stale = await take(a, key, SHORT_MS);
    await outlastShortLease();
    await (await take(b, key)).write({ record: null, release: true });
    assert.equal(await stale.write({ record: FIRST }), false);
    await take(b, key);
    assert.equal(await stale.write({ record: FIRST }), false);
  },

  async "reports a lapsed lease, whose claims stand if nobody took them"(a, _, key) {
    const held = await take(a, key, SHORT_MS);
    await outlastShortLease();
    assert.equal(await a.store.renew(a.id, LONG_MS), false);
    assert.equal(await a.store.renew(a.id, LONG_MS), true);
    assert.equal(await held.write({ record: FIRST }), true);
  },

  async "extends all of a holder's claims with one renewal"(a, b, key) {
    const keys = [`${key}-1`, `${key}-2`];
    for (const each of keys) await take(a, each, SHORT_MS);
    await a.store.renew(a.id, LONG_MS);
    await outlastShortLease();
    for (const each of keys) await assertKeptFrom(b, each, a);
  },

  async "extends a holder's other claims with each new one"(a, b, key) {
    await take(a, key, SHORT_MS);
    await take(a, `${key}-2`);
    await outlastShortLease();
    await assertKeptFrom(b, key, a);
  },
};
