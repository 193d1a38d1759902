import type { ValidatorFunction } from "../../../types/auth.js";
import { AguiError } from "../../errors.js";
import { toJson } from "../../protocol/json.js";
import { identify } from "../claims.js";
import { NO_CREDENTIAL, rejected, type Validator } from "../verdict.js";

export function functionValidator(validate: ValidatorFunction): Validator {
  return async (request) => {
    try {
      const identity = await validate(request);
      if (identity === false) return rejected("the function returned false");
      if (identity == null) return NO_CREDENTIAL;
      const { id, issuer, tenant, scopes, claims } = identity;
      return identify({ id, issuer: issuer ?? "function", tenant, scopes, claims: toJson(claims) });
    } catch (error) {
      const code = error instanceof AguiError ? error.code : undefined;
      if (code === "auth_unavailable" || code === "insufficient_scope")
        return { code, reason: `the function threw ${code}` };
      return rejected("the function threw", error instanceof Error ? withoutMessage(error) : undefined);
    }
  };
}

/** What was thrown and where. The message may quote the credential. */
function withoutMessage({ name, stack }: Error): string {
  return [name, stack?.match(/^ +(at .*)$/m)?.[1]].join(" ");
}
