import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { STRICT } from "../support/compiler.js";

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

describe("the providers' types", function () {
  this.timeout(120_000);

  it("fit the SDKs' own under strict, with no cast", () => {
    const fixture = pathOf("types.fixture.ts");
    const program = ts.createProgram([fixture], STRICT);
    const diagnostics = ts.getPreEmitDiagnostics(program, program.getSourceFile(fixture));
    assert.equal(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(STRICT)), "");
  });

  it("import none of the SDKs", () => {
    const program = ts.createProgram([pathOf("../../lib/providers/index.ts")], { ...STRICT, types: [], noLib: true });
    const files = program.getSourceFiles().map(({ fileName }) => fileName);
    assert.ok(files.some((file) => file.includes("node_modules/@ag-ui/core/")));
    assert.deepEqual(
      files.filter((file) => /node_modules\/(openai|ai|@ai-sdk|@anthropic-ai)\//.test(file)),
      [],
    );
  });
});
