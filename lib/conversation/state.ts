import type { JsonPatch } from "@ag-ui/core";
import { isObject } from "../protocol/json.js";
import { applyPatch } from "../protocol/patch.js";
import { estimateBytes } from "../protocol/size.js";

export type StateEntry = { type: "state"; snapshot?: unknown; patches?: JsonPatch[] };

/** With more edits than this waiting to be stored, the document is stored in their place. */
const MAX_PATCHES = 256;

/** `{}` is what a client sends when it has nothing to say, so it is no state at all. */
export function isEmptyState(state: unknown): boolean {
  return state === undefined || (isObject(state) && Object.keys(state).length === 0);
}

/** The document that the agent and the client share. */
export class SharedState {
  /** Counts changes. */
  revision = 0;
  #value: unknown;
  #bytes?: number;
  #changes?: JsonPatch[] | "whole";

  constructor(value?: unknown) {
    this.#value = value;
  }

  /** `undefined` until either side has given it one. */
  get value(): unknown {
    return this.#value;
  }

  /** The document as the protocol reads it. */
  get document(): unknown {
    return this.#value === undefined ? {} : this.#value;
  }

  get hasChanges(): boolean {
    return this.#changes !== undefined;
  }

  get bytes(): number {
    return (this.#bytes ??= estimateBytes(this.#value));
  }

  /** How much more memory another document would take. */
  growthTo(value: unknown): number {
    return value === undefined ? 0 : Math.max(0, estimateBytes(value) - this.bytes);
  }

  replace(value: unknown): void {
    this.#set(value);
    this.#changes = "whole";
  }

  /** Throws, and changes nothing, if the patch does not apply. */
  patch(patch: JsonPatch): void {
    this.#set(applyPatch(this.document, patch));
    const changes = (this.#changes ??= []);
    if (changes !== "whole" && changes.push(patch) > MAX_PATCHES) this.#changes = "whole";
  }

  apply({ snapshot, patches }: StateEntry): void {
    this.#set(patches ? applyPatch(this.document, patches.flat()) : snapshot);
  }

  takeChanges(): StateEntry {
    const changes = this.#changes;
    this.#changes = undefined;
    return Array.isArray(changes) ? { type: "state", patches: changes } : { type: "state", snapshot: this.#value };
  }

  #set(value: unknown): void {
    this.#value = value;
    this.#bytes = undefined;
    this.revision++;
  }
}
