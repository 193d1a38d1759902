import type { JsonSchema } from "../../types/protocol.js";
import type { Schema, SchemaIssue, StandardSchema } from "../../types/schema.js";
import { isPlainObject, validatorFor } from "../options/host-schema.js";
import { toJson } from "../protocol/json.js";

export type Parsed = { value: unknown; problem?: undefined } | { problem: string };

/** A schema of either kind, in the forms that the middleware needs. */
interface PreparedSchema {
  /** What a model is shown. */
  shown: JsonSchema;
  /** What a wait holds. Whichever replica takes the answer checks it against this. */
  stored: JsonSchema;
  /** Checks a JSON value, calling it `name`, and gives what the host's code is to receive. */
  parse(value: unknown, name: string): Parsed | Promise<Parsed>;
}

type Standard = StandardSchema["~standard"];

const prepared = new WeakMap<object, PreparedSchema>();

function describeIssue(root: string, { path = [], message }: SchemaIssue): string {
  const keys = Array.from(path, (part) => (typeof part === "object" ? part.key : part));
  return `${root}${keys.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("")}: ${message}`;
}

function parseStandard(standard: Standard, value: unknown, name: string): Parsed | Promise<Parsed> {
  function read(verdict: Awaited<ReturnType<Standard["validate"]>>): Parsed {
    if (!verdict.issues) return { value: verdict.value };
    const problems = Array.from(verdict.issues.slice(0, 10), (issue) => describeIssue(name, issue));
    return { problem: problems.join("; ") || `${name} is not valid` };
  }
  // A copy, since some libraries transform in place.
  const verdict = standard.validate(toJson(value));
  return "then" in verdict ? Promise.resolve(verdict).then(read) : read(verdict);
}

function fromJson(json: JsonSchema, standard?: Standard): PreparedSchema {
  const validate = validatorFor(json);
  return {
    shown: json,
    stored: json,
    parse(value, name) {
      const problem = validate(value, name);
      if (problem) return { problem };
      return standard ? parseStandard(standard, value, name) : { value };
    },
  };
}

function fromStandard(standard: Standard): PreparedSchema {
  if (typeof standard.validate !== "function" || typeof standard.jsonSchema?.input !== "function") {
    throw new TypeError(
      "a Standard Schema must both validate and give its JSON Schema. Use Zod 4.2 or later, or wrap it: z.toJSONSchema() for zod/mini, toStandardJsonSchema() for Valibot",
    );
  }
  const json = toJson(standard.jsonSchema.input({ target: "draft-2020-12" }));
  return { ...fromJson(json), parse: (value, name) => parseStandard(standard, value, name) };
}

function prepare(schema: Schema): PreparedSchema {
  const standard = (schema as Partial<StandardSchema> | null)?.["~standard"];
  // What `z.toJSONSchema()` returns is both: JSON Schema, with the standard's properties hidden on it.
  const isJson = !standard || (isPlainObject(schema) && !Object.keys(schema).includes("~standard"));
  return isJson ? fromJson(schema as JsonSchema, standard) : fromStandard(standard);
}

/** Has `shown` stand for a schema that is checked only against `checked`, which is not compiled until it is needed. */
export function checkedAs(shown: JsonSchema, checked: JsonSchema): JsonSchema {
  prepared.set(shown, { shown, stored: checked, parse: (value, name) => fromJson(checked).parse(value, name) });
  return shown;
}

/** Throws a `TypeError` that starts with `name` for anything but a usable schema. */
export function schemaOf(schema: Schema, name = "the schema"): PreparedSchema {
  try {
    const known = prepared.get(schema) ?? prepare(schema);
    prepared.set(schema, known);
    return known;
  } catch (cause) {
    throw new TypeError(`${name} is not a valid JSON Schema or Standard Schema: ${(cause as Error).message}`, {
      cause,
    });
  }
}
