import assert from "node:assert/strict";
import { bearer, fixtures } from "./host.js";

describe('a refusal under profile: "nexus"', () => {
  const { host } = fixtures();

  it("challenges in the engine's realm", async () => {
    const { run } = await host({ bearerToken: "right" }, { profile: "nexus" });
    const challenge = async (headers) => (await run(headers)).headers["www-authenticate"];
    assert.equal(await challenge({}), 'Bearer realm="nexus-agui"');
    assert.equal(await challenge(bearer("wrong")), 'Bearer realm="nexus-agui", error="invalid_token"');
  });
});
