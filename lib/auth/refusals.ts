import type { ValidatorChainAuth } from "../../types/auth.js";
import { Refusal } from "../errors.js";
import { WHERE } from "./options.js";
import { metadataUrl } from "./resource-metadata.js";
import type { Denial } from "./verdict.js";

/** Returns what the client is told for each denial. Why a credential failed is for the log alone. */
export function createRefusals(realm: string, options: ValidatorChainAuth): (code: Denial["code"]) => Refusal {
  const { requiredScopes = [], resource } = options;
  const metadata = resource && metadataUrl(resource, `${WHERE}.resource`).href;

  function challenge(error?: string, scope?: string): string {
    const parameters = Object.entries({ realm, error, scope, resource_metadata: metadata });
    return `Bearer ${parameters.flatMap(([name, value]) => (value ? `${name}=${quote(value)}` : [])).join(", ")}`;
  }

  const answers: Record<Denial["code"], [message: string, challenge?: string]> = {
    unauthenticated: ["This agent needs a credential.", challenge()],
    invalid_token: ["The credential was rejected.", challenge("invalid_token")],
    insufficient_scope: [
      "The credential lacks a required scope.",
      challenge("insufficient_scope", requiredScopes.join(" ")),
    ],
    auth_unavailable: ["The credential cannot be checked just now. Try again shortly."],
    cross_site: ["Requests from this origin may not use the user's session. The server can list it in cors.origins."],
  };
  return (code) => new Refusal(code, ...answers[code]);
}

function quote(value: string): string {
  return `"${value.replace(/[^ -~]/g, "?").replace(/["\\]/g, "\\$&")}"`;
}
