import { isObject } from "../protocol/json.js";

/** Why a request to a provider failed, fit for a log: the error itself may carry a response that holds tokens. */
export function describeFailure(failure: unknown): string {
  if (!(failure instanceof Error)) return "unknown failure";
  const { status, error, cause } = failure as Error & { status?: unknown; error?: unknown };
  const details = [status, error, ...(isObject(cause) ? [cause.status, cause.code] : [])].filter(Boolean);
  return details.length > 0 ? `${failure.message} (${details.join(", ")})` : failure.message;
}
