import { Ajv, type ErrorObject, type SchemaObject, type ValidateFunction } from "ajv";
import { TOKEN, TOKEN_DEMAND } from "../client/options.js";

/** The longest delay that `setTimeout` honours. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** The longest that a turn may wait: a year. */
export const MAX_WAIT_MS = 366 * 24 * 3_600_000;

export const text = { type: "string", minLength: 1 };
export const flag = { type: "boolean" };
export const callable = { callable: true };
export const count = { type: "integer", minimum: 1 };
export const duration = { type: "number", minimum: 1, maximum: MAX_DELAY_MS };
export const longDuration = { ...duration, maximum: MAX_WAIT_MS };
export const listOf = (items: SchemaObject): SchemaObject => ({ type: "array", items });

/** An object with these keys and no others. */
export function strictObject(properties: Record<string, SchemaObject>, required: string[] = []): SchemaObject {
  return { type: "object", properties, required, additionalProperties: false };
}

/** Someone else's object, of which only these methods matter. */
export function withMethods(...names: string[]): SchemaObject {
  return { type: "object", required: names, properties: Object.fromEntries(names.map((name) => [name, callable])) };
}

export const bearerToken = { type: "string", pattern: TOKEN.source, hint: `A token must ${TOKEN_DEMAND}.` };

export const APPROVERS = strictObject({ scopes: listOf(text), ids: listOf(text) });

export const logger = withMethods("warn", "error");

let ajv: Ajv | undefined;

function compile(schema: SchemaObject): ValidateFunction {
  // The schemas are our own, so checking them against the meta-schema would only slow every start-up.
  ajv ??= new Ajv({
    meta: false,
    validateSchema: false,
    strictTypes: false,
    allErrors: true,
    discriminator: true,
    // Errors then hold the schema that they come from, and with it its `hint`: how to put any of them right.
    verbose: true,
    keywords: ["hint"],
  }).addKeyword({
    keyword: "callable",
    validate: (_: unknown, value: unknown) => typeof value === "function",
    error: { message: "must be a function" },
  });
  return ajv.compile(schema);
}

/** A wrong object in place of the options would otherwise have all of its keys listed. */
const MAX_PROBLEMS = 6;

const keysOf = (schema: ErrorObject["parentSchema"]): Record<string, SchemaObject> =>
  ((schema?.else ?? schema) as { properties?: Record<string, SchemaObject> } | undefined)?.properties ?? {};

/** An unknown key may only be a level too high. */
function hintFor({ keyword, params, parentSchema }: ErrorObject): string | undefined {
  const key = params.additionalProperty as string;
  if (keyword !== "additionalProperties") return parentSchema?.hint as string | undefined;
  const homes = Object.entries(keysOf(parentSchema)).filter(([, child]) => Object.hasOwn(keysOf(child), key));
  return homes.length > 0 ? `Did you mean ${homes.map(([home]) => `${home}.${key}`).join(" or ")}?` : undefined;
}

/** Says what Ajv found, by path and never by value, since a value may be a secret. */
export function describeErrors(root: string, errors: readonly ErrorObject[]): string {
  const problems = errors
    .filter(({ keyword }) => keyword !== "if")
    .map(({ instancePath, keyword, params, message }) => {
      const path = root + instancePath.replace(/\/(\d+)(?=\/|$)/g, "[$1]").replaceAll("/", ".");
      if (keyword === "additionalProperties") return `${path}.${params.additionalProperty} is not a known key`;
      if (keyword === "required") return `${path}.${params.missingProperty} is required`;
      if (keyword === "enum") return `${path} must be one of ${JSON.stringify(params.allowedValues)}`;
      return `${path} ${message}`;
    });
  const distinct = [...new Set(problems)];
  const others = distinct.splice(MAX_PROBLEMS).length;
  return distinct.join("; ") + (others > 0 ? `; and ${others} more` : "");
}

/** Returns a function that throws a `TypeError` naming each mistake in a factory's options. */
export function optionsChecker(factory: string, schema: SchemaObject, root = "options"): (options: unknown) => void {
  let validate: ValidateFunction | undefined;
  return (options) => {
    validate ??= compile(schema);
    if (validate(options)) return;
    const errors = validate.errors ?? [];
    // Someone else's object, such as a pool, given in place of the options that should hold it.
    const holder = Object.entries(keysOf(schema)).find(
      ([key, { required }]) => required && validate?.({ [key]: options }),
    );
    if (holder) throw new TypeError(`${factory}: pass { ${holder[0]} }, and not the ${holder[0]} itself`);
    const hints = new Set(errors.flatMap((error) => hintFor(error) ?? []));
    throw new TypeError(
      `${factory}: ${describeErrors(root, errors)}${hints.size > 0 ? ". " : ""}${[...hints].join(" ")}`,
    );
  };
}
