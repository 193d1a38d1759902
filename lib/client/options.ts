// These checks are written out because Ajv compiles code, which a page's Content-Security-Policy forbids.
import { isObject } from "../protocol/json.js";

export const TOKEN = /^[!-~]+$/;
export const TOKEN_DEMAND = 'be visible ASCII with no spaces, and no "Bearer " in front';
export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e]*$/;

/** Says what is wrong at `path`, and never quotes the value, which may be a secret. */
type Rule = (value: unknown, path: string) => string[];

const rule =
  (fits: (value: unknown) => boolean, demand: string): Rule =>
  (value, path) =>
    fits(value) ? [] : [`${path} must ${demand}`];

const matching = (pattern: RegExp, demand = `match pattern "${pattern.source}"`) =>
  rule((value) => typeof value === "string" && pattern.test(value), demand);

const isFunction = (value: unknown) => typeof value === "function";
const callable = rule(isFunction, "be a function");
const text = rule((value) => typeof value === "string" && value !== "", "be a string that is not empty");
const count = rule((value) => Number.isInteger(value) && (value as number) >= 1, "be a whole number, 1 or more");
const duration = rule((ms) => typeof ms === "number" && ms >= 1 && ms < 2 ** 31, "be a number from 1 to 2147483647");

const headers: Rule = (value, path) =>
  isObject(value)
    ? Object.entries(value).flatMap(([name, content]) =>
        HEADER_NAME.test(name) ? matching(HEADER_VALUE)(content, `${path}.${name}`) : `${path} has an invalid name`,
      )
    : [`${path} must be an object`];

export const ENDPOINT_RULES: Record<string, Rule> = {
  endpoint: text,
  headers,
  fetch: callable,
  idleTimeoutMs: duration,
  maxFrameBytes: count,
  maxResponseBytes: count,
  logger: rule((log) => isObject(log) && isFunction(log.warn) && isFunction(log.error), "have warn and error methods"),
};

export const CLIENT_RULES = {
  ...ENDPOINT_RULES,
  bearerToken: matching(TOKEN, TOKEN_DEMAND),
  token: rule(isFunction, "be a function; pass a fixed token as bearerToken"),
  agent: text,
};

const isTool = (tool: unknown) => isObject(tool) && typeof tool.name === "string" && isFunction(tool.execute);

export const CHAT_RULES: Record<string, Rule> = {
  client: rule((client) => isObject(client) && isFunction(client.run), "come from createAguiClient"),
  threadId: text,
  tools: rule((tools) => Array.isArray(tools) && tools.every(isTool), "be a list of tools with a name and execute"),
  initialState: () => [],
  input: callable,
  detachable: rule((flag) => typeof flag === "boolean", "be a boolean"),
  pollMs: duration,
  slowMs: duration,
  onEvent: callable,
};

const KEYS_TAKEN_BY = {
  createAguiClient: Object.keys(CLIENT_RULES),
  createChat: Object.keys(CHAT_RULES),
  "client.run": ["detachable", "onEvent", "events", "signal"],
};

function unknownKey(where: string, key: string): string {
  const takers = Object.entries(KEYS_TAKEN_BY).flatMap(([taker, keys]) => (keys.includes(key) ? taker : []));
  return `${where}.${key} is not a known key${takers.length > 0 ? ` (pass it to ${takers.join(" or ")})` : ""}`;
}

/** Throws a `TypeError` that names each mistake. `where` is the factory and the path, as in `"create: options"`. */
export function checkOptions(
  where: string,
  options: unknown,
  rules: Record<string, Rule>,
  required = "endpoint",
): void {
  if (!isObject(options)) throw new TypeError(`${where} must be an object`);
  const problems = Object.entries(options).flatMap(([key, value]) => {
    const check = Object.hasOwn(rules, key) ? rules[key] : undefined;
    if (!check) return unknownKey(where, key);
    return value === undefined ? [] : check(value, `${where}.${key}`);
  });
  if (options[required] === undefined) problems.unshift(`${where}.${required} is required`);
  if (problems.length > 0) throw new TypeError(problems.join("; "));
}
