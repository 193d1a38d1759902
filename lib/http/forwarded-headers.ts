import type { IncomingHttpHeaders } from "node:http";

const NAME = /^[a-z0-9._-]{1,128}$/;
// eslint-disable-next-line no-control-regex -- these are what must not reach a prompt or a log
const CONTROL_CHARACTERS = /[\x00-\x08\x0a-\x1f\x7f-\x9f]/g;
const MAX_VALUE_LENGTH = 4096;
const MAX_HEADERS = 32;
const MAX_TOTAL_LENGTH = 16_384;

/** The request's headers under `prefix`, without it. They are the caller's own words, so they are bounded. */
export function forwardedHeaders(headers: IncomingHttpHeaders, prefix: string): Record<string, string> {
  const kept: [string, string][] = [];
  let total = 0;
  for (const header of Object.keys(headers)
    .filter((name) => name.startsWith(prefix))
    .sort()) {
    const name = header.slice(prefix.length);
    if (!NAME.test(name)) continue;
    const value = String(headers[header]).replace(CONTROL_CHARACTERS, "").slice(0, MAX_VALUE_LENGTH);
    total += name.length + value.length;
    if (kept.length === MAX_HEADERS || total > MAX_TOTAL_LENGTH) break;
    kept.push([name, value]);
  }
  return Object.fromEntries(kept);
}
