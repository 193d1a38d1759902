import type { Limits } from "../../types/options.js";
import { Refusal } from "../errors.js";
import { countValues } from "../protocol/size.js";

/** Each value takes two bytes at least. An unknown length, `NaN`, may be anything. */
export const mayBeTooLarge = (bytes: number, { jsonValues }: Limits): boolean => !(bytes <= 2 * jsonValues);

/**
 * Refuses a body with more structure than `limits.jsonValues`, before it is parsed: `JSON.parse` would stall every
 * other request for seconds on 16 MiB of brackets, and build half a gigabyte from it.
 */
export function checkJsonSize(body: Buffer, encoding: string, limits: Limits): void {
  if (!mayBeTooLarge(body.length, limits)) return;
  const { jsonValues } = limits;
  if (encoding !== "utf-8") throw new Refusal("unsupported_media_type", "The body must be UTF-8");
  if (countValues(body, jsonValues) > jsonValues)
    throw new Refusal("body_too_large", `The body has more values than limits.jsonValues, ${jsonValues}`);
}
