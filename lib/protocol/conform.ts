import type { core, ZodType } from "zod/v4";
import { isObject, type JsonObject } from "./json.js";
import { Violation } from "./violation.js";

type Path = (string | number)[];

/** Told the path of each piece of unknown material that is removed. The path is only valid during the call. */
export type OnRemoved = (path: Readonly<Path>) => void;

/** Cleans a value in place and throws if it is malformed. Returns `false` when the value as a whole is unknown. */
type Check = (value: unknown, path: Path, removed: OnRemoved) => boolean;

/** Writes a path as a developer would: `messages[2].content`. */
export function formatPath(path: Readonly<Path>): string {
  return path.map((key, at) => (typeof key === "number" ? `[${key}]` : (at ? "." : "") + key.slice(0, 80))).join("");
}

function malformed(path: Path, expected: string, value: unknown): never {
  const found = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const problem = value === undefined ? "is required" : `must be ${expected}, not ${found}`;
  throw new Violation(`${formatPath(path) || "the value"} ${problem}`);
}

const definitionOf = (schema: core.$ZodType) => (schema as core.$ZodTypes)._zod.def;

function objectCheck(schema: core.$ZodObject): Check {
  const open = (schema as unknown as ZodType).meta()?.specOpen === true;
  const fields = new Map<string, { check: Check; optional: boolean }>();
  const required: string[] = [];
  for (const [key, field] of Object.entries(schema._zod.def.shape)) {
    const definition = definitionOf(field);
    const optional = definition.type === "optional" || definition.type === "default";
    fields.set(key, { check: compile(optional ? definition.innerType : field), optional });
    if (!optional) required.push(key);
  }
  return (value, path, removed) => {
    if (!isObject(value)) return malformed(path, "an object", value);
    let present = 0;
    for (const key in value) {
      const field = fields.get(key);
      if (!field && open) continue;
      const member = value[key];
      path.push(key);
      if (field?.optional && member == null) delete value[key];
      else if (field?.check(member, path, removed)) present += field.optional ? 0 : 1;
      else if (field && !field.optional) return (path.pop(), false);
      else {
        removed(path);
        delete value[key];
      }
      path.pop();
    }
    if (present === required.length) return true;
    return malformed([...path, required.find((key) => !(key in value)) ?? ""], "", undefined);
  };
}

function arrayCheck(schema: core.$ZodArray): Check {
  const { element, checks } = schema._zod.def;
  const check = compile(element);
  const checkLength = checks?.length ? leafCheck(schema) : undefined;
  return (value, path, removed) => {
    if (!Array.isArray(value)) return malformed(path, "an array", value);
    let kept = 0;
    for (let index = 0; index < value.length; index++) {
      path.push(index);
      if (check(value[index], path, removed)) value[kept++] = value[index] as unknown;
      else removed(path);
      path.pop();
    }
    if (kept < value.length) value.length = kept;
    return checkLength?.(value, path, removed) ?? true;
  };
}

function taggedUnionCheck(tag: string, options: readonly core.$ZodType[]): Check {
  const members = new Map<unknown, Check>();
  for (const option of options as core.$ZodObject[]) {
    const check = compile(option);
    for (const name of option._zod.def.shape[tag]?._zod.values ?? []) members.set(name, check);
  }
  return (value, path, removed) => {
    if (!isObject(value)) return malformed(path, "an object", value);
    const name = value[tag];
    if (typeof name !== "string") return malformed([...path, tag], "a string", name);
    return members.get(name)?.(value, path, removed) ?? false;
  };
}

/** The protocol's only untagged unions are of text and a list of parts. */
function contentCheck(options: readonly core.$ZodType[]): Check {
  const list = options.find((option) => definitionOf(option).type === "array");
  const parts = list && compile(list);
  return (value, path, removed) =>
    typeof value === "string" ||
    (parts && Array.isArray(value) ? parts(value, path, removed) : malformed(path, "a string or an array", value));
}

function leafCheck(schema: core.$ZodType): Check {
  return (value, path) => {
    const issue = (schema as ZodType).safeParse(value).error?.issues[0];
    if (issue) throw new Violation(`${formatPath(path)} is not valid (${issue.message})`);
    return true;
  };
}

function compile(schema: core.$ZodType): Check {
  const definition = definitionOf(schema);
  const values = schema._zod.values;
  if (definition.type === "object") return objectCheck(schema as core.$ZodObject);
  if (definition.type === "array") return arrayCheck(schema as core.$ZodArray);
  if (definition.type === "union") {
    const { discriminator } = definition as Partial<core.$ZodDiscriminatedUnionDef>;
    return discriminator ? taggedUnionCheck(discriminator, definition.options) : contentCheck(definition.options);
  }
  if (definition.type === "enum" && values) {
    return (value, path) => (typeof value === "string" ? values.has(value) : malformed(path, "a string", value));
  }
  if (definition.type === "string" && !definition.checks?.length) {
    return (value, path) => typeof value === "string" || malformed(path, "a string", value);
  }
  const leaf = leafCheck(schema);
  return values ? (value, path, removed) => values.has(value as string) || leaf(value, path, removed) : leaf;
}

/**
 * Applies the protocol's processing model to one of `@ag-ui/core`'s schemas, which by themselves keep unknown
 * members and refuse unknown kinds. The function returned works in place, in one pass: unknown material is removed,
 * `null` in an optional field reads as absent, and a malformed known value throws a {@link Violation}.
 */
export function conformer<T>(schema: core.$ZodType): (value: unknown, removed: OnRemoved) => value is T & JsonObject {
  let check: Check | undefined;
  return (value, removed): value is T & JsonObject => (check ??= compile(schema))(value, [], removed);
}
