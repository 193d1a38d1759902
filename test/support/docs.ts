import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { STRICT } from "./compiler.js";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const read = (path) => readFileSync(join(root, path), "utf8");
export const manual = readdirSync(join(root, "docs")).filter((name) => name.endsWith(".md"));
export const pages = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  "example-app/README.md",
  ...manual.map((name) => `docs/${name}`),
];

/** Every fenced block, indented ones included. */
export const blocks = pages.flatMap((page) => {
  const text = read(page);
  return [...text.matchAll(/^ *```([^\n]*)\n(.*?)^ *```/gms)].map(({ 1: language, 2: source, index }) => ({
    page,
    line: text.slice(0, index).split("\n").length,
    language,
    source,
  }));
});

/** Compiles each block of a language as a module of its own in `folder`, named after its page and line. */
export function compileSamples(language, folder, extraOptions, otherFiles = []) {
  const samples = new Map(
    blocks
      .filter((block) => block.language === language)
      .map(({ page, line, source }) => [join(folder, `${page}.${line}.${language}`), `${source}export {};`]),
  );
  assert.ok(samples.size > 0);
  const options = { ...STRICT, ...extraOptions };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => samples.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...samples.keys(), ...otherFiles], options, host);

  function problems() {
    const diagnostics = [...samples.keys()].flatMap((path) => {
      const file = program.getSourceFile(path);
      return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
    });
    return ts.formatDiagnostics(diagnostics, host);
  }
  return { program, problems };
}
