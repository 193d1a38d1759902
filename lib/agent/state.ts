import type { JsonPatch } from "@ag-ui/core";
import { create } from "mutative";
import type { TurnState } from "../../types/agent.js";
import type { BusEvents } from "../../types/bus.js";
import { isThenable } from "../bus/deliver.js";
import { isObject, toJson } from "../protocol/json.js";
import { toPointer } from "../protocol/patch.js";
import { ignore, type Scope } from "./scope.js";

/** Sets a member, or removes it if the value is one that JSON leaves out. */
function put(keys: (string | number)[], given: unknown, exists: boolean): JsonPatch {
  const value = toJson(given);
  const path = toPointer(keys);
  if (value !== undefined) return [{ op: exists ? "replace" : "add", path, value }];
  return exists ? [{ op: "remove", path }] : [];
}

/** Turns edits into patches, which the middleware applies to the document and sends on. */
export class State implements TurnState {
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  get<T>(): T {
    return this.#scope.live.state as T;
  }

  set(key: string, value: unknown): void {
    this.#send(put([key], value, this.#typeAt(key) !== undefined));
  }

  patch(key: string, partial: object): void {
    if (!isObject(partial)) throw new TypeError("state.patch: partial must be an object");
    if (this.#typeAt(key) !== "object") return this.set(key, partial);
    const { live } = this.#scope;
    this.#send(
      Object.entries(partial).flatMap(([inner, value]) =>
        put([key, inner], value, live.stateTypeAt(key, inner) !== undefined),
      ),
    );
  }

  delete(key: string): void {
    this.set(key, undefined);
  }

  update<T>(edit: (draft: T) => void): void {
    const before = this.get();
    if (typeof before !== "object" || before === null)
      throw new TypeError("state.update: the state is not an object or an array");
    const [, patches] = create(
      before,
      (draft) => {
        const returned = (edit as (draft: unknown) => unknown)(draft);
        if (!isThenable(returned)) return;
        returned.then(ignore, ignore);
        throw new TypeError("state.update: the edit must be synchronous");
      },
      { enablePatches: { arrayLengthAssignment: false } },
    );
    const { live } = this.#scope;
    this.#send(
      patches.flatMap(({ op, path: keys, value }): JsonPatch => {
        if (typeof keys.at(-1) !== "number" && keys.length > 0) {
          return put(keys, op === "remove" ? undefined : value, live.stateTypeAt(...keys.map(String)) !== undefined);
        }
        // In an array, JSON writes what it cannot hold as null.
        return [
          op === "remove"
            ? { op, path: toPointer(keys) }
            : { op, path: toPointer(keys), value: toJson<unknown>(value) ?? null },
        ];
      }),
    );
  }

  #typeAt(key: string) {
    const { live } = this.#scope;
    if (live.stateTypeAt() !== "object") throw new TypeError("state: the state is not an object, so it has no keys");
    return live.stateTypeAt(key);
  }

  #send(delta: JsonPatch): void {
    const { channel, turnId, live } = this.#scope;
    if (delta.length === 0 || live.ended) return;
    const payload: BusEvents["agui.event"] = { turnId, event: { type: "STATE_DELTA", delta } };
    channel.emit("agui.event", payload);
    if (!payload.accepted) throw new TypeError("state: the edit could not be applied");
  }
}
