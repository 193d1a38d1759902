import type { Principal } from "../../types/principal.js";
import { ASK_USER } from "./results.js";

/** A tool call of the current turn. */
export interface Call {
  /** The id on the wire, unique in the thread. */
  id: string;
  /** The id that the host used, which the thread may have had already. */
  hostId: string;
  name: string;
  /** The call that this one is part of. */
  parentId?: string;
  /** Whether the client runs it. */
  frontend: boolean;
  /** Whether it has been invoked, and not only announced. */
  started?: boolean;
  done?: boolean;
  /** Whether a client has been told that its run is over, with this call unanswered. */
  delivered?: boolean;
  /** Whether the user was asked about it. Its result is then the server's to give, whatever a client's history says. */
  asked?: boolean;
  /** `granted` is stored before the call runs: after a crash it means that the call may have. */
  approval?: "pending" | "granted";
  /** The arguments that it was invoked with, as JSON. */
  args?: string;
  requestedBy?: Principal;
  /** What the model is told in place of the client's result, when there is none or a gate refused it. */
  error?: string;
}

const NOT_RUN = "Not run: the call was not approved.";
export const NOT_COMPLETED = "The call was not completed.";
const OUTCOME_UNKNOWN =
  "Outcome unknown: the call was cut off, and may or may not have taken effect. Check before repeating it.";

/** What to tell the model of a call whose turn ended before it did. */
export function verdictOn({ approval, name }: Call): string {
  if (approval === "pending") return NOT_RUN;
  return name === ASK_USER ? NOT_COMPLETED : OUTCOME_UNKNOWN;
}

/** The calls of one turn. A host may reuse an id, so each id stands for a queue of calls that are not done. */
export class Calls {
  // Made on first use: most turns make no call, and an empty map is a good part of a turn's memory.
  #all?: Map<string, Call>;
  /** The unfinished calls that were given a fresh id, by the id that the host used. */
  #renamed?: Map<string, Call[]>;

  constructor(calls: readonly Call[] = []) {
    for (const call of calls) this.add({ ...call, hostId: call.id });
  }

  get pending(): Call[] {
    return [...(this.#all?.values() ?? [])].filter(({ done }) => !done);
  }

  /** The calls that a later request may have to settle or defend. */
  get memorable(): Call[] {
    return [...(this.#all?.values() ?? [])].filter((call) => !call.done || call.asked || call.error !== undefined);
  }

  add(call: Call): Call {
    (this.#all ??= new Map()).set(call.id, call);
    if (call.hostId !== call.id)
      (this.#renamed ??= new Map()).set(call.hostId, this.#renamedFrom(call.hostId).concat(call));
    return call;
  }

  get(id: string | undefined): Call | undefined {
    return id === undefined ? undefined : this.#all?.get(id);
  }

  /** The calls that the host could mean by an id, oldest first. */
  named(hostId: string | undefined): readonly Call[] {
    if (hostId === undefined) return [];
    const own = this.get(hostId);
    return own && !own.done ? [own, ...this.#renamedFrom(hostId)] : this.#renamedFrom(hostId);
  }

  finish(call: Call): void {
    call.done = true;
    call.args = undefined;

    this.#unlist(call);
  }

  /** From here on the host knows the call by its id on the wire. */
  dropAlias(call: Call): void {
    this.#unlist(call);
    call.hostId = call.id;
  }

  #renamedFrom(hostId: string): Call[] {
    return this.#renamed?.get(hostId) ?? [];
  }

  #unlist(call: Call): void {
    const others = this.#renamedFrom(call.hostId).filter((other) => other !== call);
    if (others.length > 0) this.#renamed?.set(call.hostId, others);
    else this.#renamed?.delete(call.hostId);
    if (this.#renamed?.size === 0) this.#renamed = undefined;
  }

  /** Whether every server call that has started is one of `blocked`, or an ancestor of one. */
  areAllBlocked(blocked: (string | undefined)[]): boolean {
    const waiting = new Set<Call>();
    for (const id of blocked) {
      for (let call = this.get(id); call && !waiting.has(call); call = this.get(call.parentId)) waiting.add(call);
    }
    return this.pending.every((call) => !call.started || call.frontend || waiting.has(call));
  }
}
