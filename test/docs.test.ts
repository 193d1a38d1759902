import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const root = fileURLToPath(new URL("..", import.meta.url));
const read = (path) => readFileSync(join(root, path), "utf8");
const manual = readdirSync(join(root, "docs")).filter((name) => name.endsWith(".md"));
const pages = ["README.md", "CONTRIBUTING.md", "example-app/README.md", ...manual.map((name) => `docs/${name}`)];

const entryPoints = Object.entries(JSON.parse(read("package.json")).exports)
  .filter(([, target]) => target.types)
  .map(([subpath, { types }]) => [
    join("agui-middleware", subpath),
    join(root, types.replace("dist/", "").replace(".d.ts", ".ts")),
  ]);

/** Each sample as a module of its own, named after its page and line. */
const samples = new Map(
  pages.flatMap((page) => {
    const text = read(page);
    return [...text.matchAll(/^```ts\n(.*?)^```/gms)].map((match) => {
      const line = text.slice(0, match.index).split("\n").length;
      return [join(root, `${page}.${line}.ts`), `${match[1]}export {};`];
    });
  }),
);

describe("the documentation", function () {
  this.timeout(180_000);
  let program;
  let host;

  before(() => {
    const options = {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      target: ts.ScriptTarget.ES2023,
      module: ts.ModuleKind.NodeNext,
      types: ["node"],
      paths: Object.fromEntries(entryPoints.map(([name, source]) => [name, [source]])),
    };
    host = ts.createCompilerHost(options);
    host.readFile = (path) => samples.get(path) ?? ts.sys.readFile(path);
    program = ts.createProgram([...samples.keys(), ...entryPoints.map(([, source]) => source)], options, host);
  });

  it("has samples that compile under strict", () => {
    assert.ok(samples.size > 0);
    const diagnostics = [...samples.keys()].flatMap((path) => {
      const file = program.getSourceFile(path);
      return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
    });
    assert.equal(ts.formatDiagnostics(diagnostics, host), "");
  });

  it("has a comment on every public name", () => {
    const checker = program.getTypeChecker();
    const bare = entryPoints.flatMap(([name, source]) =>
      checker
        .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(source)))
        .map((symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol))
        .filter((symbol) => symbol.getDocumentationComment(checker).length === 0)
        .map((symbol) => `${name}: ${symbol.name}`),
    );
    assert.deepEqual(bare, []);
  });

  it("links only to pages and headings that exist", () => {
    const anchorsOf = (page) =>
      [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
    const broken = pages.flatMap((page) =>
      [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
        .filter(([, path, anchor]) => {
          const target = path ? join(dirname(page), path) : page;
          return !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor));
        })
        .map(([link]) => `${page}: ${link}`),
    );
    assert.deepEqual(broken, []);
  });

  it("lists every page in the README", () => {
    assert.deepEqual(
      manual.filter((name) => !read("README.md").includes(`(docs/${name})`)),
      [],
    );
  });

  it("explains every error code", () => {
    const codes = [...read("types/errors.ts").matchAll(/\| "(\w+)"/g)].map(([, code]) => code);
    assert.ok(codes.length > 0);
    assert.deepEqual(
      codes.filter((code) => !read("docs/options.md").includes(`\`${code}\``)),
      [],
    );
  });
});
