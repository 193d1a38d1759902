import type { SessionValidator } from "../../../types/auth.js";
import { isObject, toJson } from "../../protocol/json.js";
import { identify, mapClaims } from "../claims.js";
import { NO_CREDENTIAL, type Validator } from "../verdict.js";

export function sessionValidator(options: SessionValidator): Validator {
  const { issuer = "session", claims: names = [], principalClaim = "id" } = options;
  const mapping = { ...options, principalClaim };
  return (request) => {
    const { user } = request as { user?: unknown };
    if (!isObject(user)) return NO_CREDENTIAL;
    // A copy, since a principal is frozen and the user is the host's.
    const claims = toJson(Object.fromEntries(names.map((name) => [name, user[name]])));
    return identify({ ...mapClaims(user, mapping), issuer, claims });
  };
}
