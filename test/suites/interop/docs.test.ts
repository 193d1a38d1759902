import assert from "node:assert/strict";
import ts from "typescript";
import { compileSamples } from "../../support/docs.js";

describe("the documentation's samples for third-party clients", function () {
  this.timeout(180_000);

  it("compile under strict, as in a bundled page", () => {
    const options = { jsx: ts.JsxEmit.ReactJSX, module: ts.ModuleKind.Preserve };
    assert.equal(compileSamples("tsx", import.meta.dirname, options).problems(), "");
  });
});
