import ts from "typescript";

/** The compiler options of a host's own project: `strict`, and none of our further checks. */
export const STRICT = {
  strict: true,
  noEmit: true,
  skipLibCheck: true,
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.NodeNext,
  types: ["node"],
};
