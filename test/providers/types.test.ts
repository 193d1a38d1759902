import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

const options = {
  strict: true,
  noEmit: true,
  skipLibCheck: true,
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.NodeNext,
  types: ["node"],
};

describe("the providers' types", function () {
  this.timeout(120_000);

  it("fit the SDKs' own under strict, with no cast", () => {
    const fixture = pathOf("types.fixture.ts");
    const program = ts.createProgram([fixture], options);
    const diagnostics = ts.getPreEmitDiagnostics(program, program.getSourceFile(fixture));
    assert.equal(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)), "");
  });

  it("import none of the SDKs", () => {
    const program = ts.createProgram([pathOf("../../lib/providers/index.ts")], { ...options, types: [], noLib: true });
    const files = program.getSourceFiles().map(({ fileName }) => fileName);
    assert.ok(files.some((file) => file.includes("node_modules/@ag-ui/core/")));
    assert.deepEqual(
      files.filter((file) => /node_modules\/(openai|ai|@ai-sdk|@anthropic-ai)\//.test(file)),
      [],
    );
  });
});
