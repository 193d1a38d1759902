import assert from "node:assert/strict";
import { join } from "node:path";
import ts from "typescript";
import { blocks, compileSamples, read, root } from "../../support/docs.js";

describe("the documentation's samples and the recipes for third-party clients", function () {
  this.timeout(180_000);

  it("are the same where the manual prints a recipe", () => {
    const printed = blocks.filter(({ language }) => language === "tsx").map(({ source }) => source);
    for (const name of ["assistant-ui-thread.ts", "tanstack-history.ts"])
      assert.ok(printed.includes(read(`test/suites/interop/recipes/${name}`)), name);
  });

  it("compile under strict, as in a bundled page", () => {
    const paths = { "agui-middleware/client": [join(root, "lib/client/index.ts")] };
    const options = { jsx: ts.JsxEmit.ReactJSX, module: ts.ModuleKind.Preserve, paths };
    const recipes = ts.sys.readDirectory(join(import.meta.dirname, "recipes"));
    const { program, problems } = compileSamples("tsx", import.meta.dirname, options, recipes);
    assert.equal(problems(), "");
    const faults = recipes.flatMap((path) => program.getSemanticDiagnostics(program.getSourceFile(path)));
    assert.equal(ts.formatDiagnostics(faults, ts.createCompilerHost(options)), "");
  });
});
