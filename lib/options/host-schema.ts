import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { LRUCache } from "lru-cache";
import type { JsonSchema } from "../../types/protocol.js";
import { describeErrors } from "./check.js";

/** Returns what is wrong with a value, calling it `name`, or `undefined` when it fits. */
type Validator = (value: unknown, name: string) => string | undefined;

const byObject = new WeakMap<JsonSchema, Validator>();
const byText = new LRUCache<string, Validator>({ max: 512 });

function compile(schema: JsonSchema): Validator {
  if (schema.$async) throw new TypeError("asynchronous schemas are not supported");
  const Dialect = String(schema.$schema).includes("2020-12") ? Ajv2020 : Ajv;
  // An Ajv instance keeps whatever it has compiled, so each schema gets its own and both are collected together.
  const ajv = new Dialect({
    strict: false,
    meta: false,
    validateSchema: false,
    validateFormats: false,
    ownProperties: true,
  });
  const validate = ajv.compile(schema);
  return (value, name) => (validate(value) ? undefined : describeErrors(name, validate.errors ?? []));
}

/** A validator for one of the host's schemas. Never pass one that a client or a remote agent sent. */
export function validatorFor(schema: JsonSchema): Validator {
  let validator = byObject.get(schema);
  if (!validator) {
    const text = JSON.stringify(schema);
    validator = byText.get(text) ?? compile(JSON.parse(text) as JsonSchema);
    byText.set(text, validator);
    byObject.set(schema, validator);
  }
  return validator;
}
