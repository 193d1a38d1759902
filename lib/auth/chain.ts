import type { ValidatorOptions } from "../../types/auth.js";
import type { Log } from "../log.js";
import { exchangeable, fromBearer, fromHeader } from "./bearer.js";
import { hasAmbientCredential, sameSiteOnly } from "./cross-site.js";
import { WHERE } from "./options.js";
import { functionValidator } from "./validators/function.js";
import { introspectVerifier } from "./validators/introspect.js";
import { jwksVerifier } from "./validators/jwks.js";
import { passportValidator } from "./validators/passport.js";
import { proxyHeadersValidator } from "./validators/proxy-headers.js";
import { sessionValidator } from "./validators/session.js";
import { staticTokensIn, staticVerifier } from "./validators/static.js";
import { type Denial, DENIALS, NO_CREDENTIAL, type Validator } from "./verdict.js";

export interface ChainHost {
  log: Log;
  trustedOrigins: readonly string[] | "*";
}

/** The first acceptance wins; with none, the strongest denial does. */
export function createChain(links: readonly ValidatorOptions[], host: ChainHost): Validator {
  const validators = links.map((_, index) => createValidator(links, index, host));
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

/**
 * The issuer of callers whose validator names none: its kind, numbered from the second such validator on, since two
 * tables or proxies may each have an "admin". The first has no number, as stored threads are keyed by the issuer.
 */
function defaultIssuer(links: readonly ValidatorOptions[], index: number, log: Log): string {
  const kinds = links.slice(0, index + 1).flatMap((link) => {
    if (typeof link === "function") return "function";
    return link.issuer === undefined ? link.type : [];
  });
  const kind = String(kinds.at(-1));
  const place = kinds.filter((other) => other === kind).length;
  if (place === 1) return kind;
  const issuer = `${kind}#${place}`;
  const advice = "Give it one, or reordering the validators will hand its callers' threads to others";
  log.warnOnce({ validator: index }, `auth.validators[${index}] names no issuer, so it has "${issuer}". ${advice}`);
  return issuer;
}

function createValidator(
  links: readonly ValidatorOptions[],
  index: number,
  { log, trustedOrigins }: ChainHost,
): Validator {
  const link = links[index]!;
  const where = `${WHERE}.validators[${index}]`;
  const unnamed = () => defaultIssuer(links, index, log);
  // `"*"` lets any page call with a credential of its own, never with the user's.
  const guarded = (validate: Validator) => sameSiteOnly(validate, trustedOrigins === "*" ? [] : trustedOrigins);

  // There is no telling what the host's code reads, so a page's own credential is one with no other beside it.
  function guardedHostCode(open: Validator): Validator {
    const closed = guarded(open);
    return trustedOrigins === "*" ? (request) => (hasAmbientCredential(request) ? closed : open)(request) : closed;
  }

  if (typeof link === "function") return guardedHostCode(functionValidator(link, unnamed));
  const issuer = link.issuer ?? unnamed();
  switch (link.type) {
    case "static":
      return fromBearer(staticVerifier(link, issuer, where));
    case "introspect":
      return fromBearer(exchangeable(introspectVerifier(link, where, staticTokensIn(links))));
    case "jwks": {
      const verify = exchangeable(jwksVerifier(link, where, log));
      if (link.header === undefined) return fromBearer(verify);
      return guarded(
        link.header.toLowerCase() === "authorization" ? fromBearer(verify) : fromHeader(link.header, verify),
      );
    }
    case "proxyHeaders":
      return guarded(proxyHeadersValidator(link, issuer, where));
    case "session":
      return guarded(sessionValidator(link, issuer));
    case "passport":
      return guardedHostCode(passportValidator(link, issuer));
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
