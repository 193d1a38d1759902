import type { ValidatorOptions } from "../../types/auth.js";
import type { Log } from "../log.js";
import { exchangeable, fromBearer, fromHeader } from "./bearer.js";
import { sameSiteOnly } from "./cross-site.js";
import { WHERE } from "./options.js";
import { functionValidator } from "./validators/function.js";
import { introspectVerifier } from "./validators/introspect.js";
import { jwksVerifier } from "./validators/jwks.js";
import { proxyHeadersValidator } from "./validators/proxy-headers.js";
import { sessionValidator } from "./validators/session.js";
import { staticVerifier } from "./validators/static.js";
import { type Denial, DENIALS, NO_CREDENTIAL, type Validator } from "./verdict.js";

export interface ChainHost {
  log: Log;
  trustedOrigins: readonly string[] | "*";
}

/** The first acceptance wins; with none, the strongest denial does. */
export function createChain(links: readonly ValidatorOptions[], host: ChainHost): Validator {
  const validators = links.map((link, index) => createValidator(link, `${WHERE}.validators[${index}]`, host));
  return async (request) => {
    const denials: Denial[] = [];
    for (const validate of validators) {
      const verdict = await validate(request);
      if ("principal" in verdict) return verdict;
      denials.push(verdict);
    }
    denials.forEach((denial, index) => report(denial, index, host.log));
    return denials.reduce((a, b) => (DENIALS.indexOf(b.code) > DENIALS.indexOf(a.code) ? b : a), NO_CREDENTIAL);
  };
}

function createValidator(link: ValidatorOptions, where: string, { log, trustedOrigins }: ChainHost): Validator {
  // `"*"` lets any page call with a credential of its own, never with the user's.
  const guarded = (validate: Validator) => sameSiteOnly(validate, trustedOrigins === "*" ? [] : trustedOrigins);

  if (typeof link === "function") {
    const open = functionValidator(link);
    const closed = guarded(open);
    // There is no telling what a function reads, so only a request without cookies can be a page's own.
    return trustedOrigins === "*" ? (request) => (request.headers.cookie ? closed : open)(request) : closed;
  }
  switch (link.type) {
    case "static":
      return fromBearer(staticVerifier(link, where));
    case "introspect":
      return fromBearer(exchangeable(introspectVerifier(link, where)));
    case "jwks": {
      const verify = exchangeable(jwksVerifier(link, where, log));
      if (link.header === undefined) return fromBearer(verify);
      return guarded(
        link.header.toLowerCase() === "authorization" ? fromBearer(verify) : fromHeader(link.header, verify),
      );
    }
    case "proxyHeaders":
      return guarded(proxyHeadersValidator(link, where));
    case "session":
      return guarded(sessionValidator(link));
  }
}

/** Each reason is a warning once, which is enough to find a wrong audience and too little to flood the log. */
function report({ code, reason, detail }: Denial, validator: number, log: Log): void {
  if (reason === undefined) return;
  const fields = { validator, code, ...(detail && { detail }) };
  const message = `auth.validators[${validator}] refused a request: ${reason}`;
  log.warnOnce(fields, message);
  log.debug(fields, message);
}
