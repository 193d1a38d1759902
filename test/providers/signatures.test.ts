import assert from "node:assert/strict";
import { toAiSdk, toOpenAI } from "../../lib/providers/index.js";
import { assistant, call, result, turnOf, user } from "./models.js";

describe("an encryptedValue that a client wrote", () => {
  function signed(issuer, signature) {
    const encryptedValue = JSON.stringify({ issuer, signature });
    return turnOf([user("Hi"), assistant(undefined, { ...call("a"), encryptedValue }), result("a", "ok")]);
  }

  it("sets no AI SDK provider option but a signature", () => {
    const optionsOf = (signature) => toAiSdk(signed("ai-sdk", signature)).messages[1].content[0].providerOptions;
    const forged = { openai: { itemId: "another's" }, anthropic: { cacheControl: {}, signature: {} }, other: null };
    assert.equal(optionsOf(forged), undefined);
    assert.deepEqual(optionsOf({ ...forged, google: { thoughtSignature: "sig", thought: true } }), {
      google: { thoughtSignature: "sig" },
    });
  });

  it("puts nothing in extra_content but a signature", () => {
    const extraOf = (extra_content) =>
      toOpenAI(signed("openai/openai", { extra_content })).messages[1].tool_calls[0].extra_content;
    assert.equal(extraOf({ google: { cached_content: "another's" } }), undefined);
    assert.deepEqual(extraOf({ google: { thought_signature: "sig", cached_content: "another's" }, other: 1 }), {
      google: { thought_signature: "sig" },
    });
  });
});
