import type { Principal } from "../../types/principal.js";
import type { ResultContent } from "./results.js";

/** A tool call of a turn. */
export interface Call {
  /** The id on the wire, unique in the thread. */
  readonly id: string;
  /** The id that the host used, which the thread may have had already. */
  readonly hostId: string;
  readonly name: string;
  /** The call that this one is part of. */
  readonly parentId?: string;
  /** Whether the client runs it. */
  readonly frontend: boolean;
  /**
   * A model announces a call, and the loop invokes it. `executing` is stored before the tool is entered, so after a
   * crash it means that the call may have taken effect, and anything earlier that it has not.
   */
  readonly stage: "announced" | "invoked" | "executing" | "done";
  /** The arguments that it was invoked with, as JSON. */
  readonly args?: string;
  readonly requestedBy?: Principal;
  /** What the model is told in place of the client's result, when there is none. */
  readonly error?: string;
  /** Whether its result so far only says that it is waiting. The real one goes at the thread's end. */
  readonly interim?: boolean;
  /** The real one, while its turn is waiting for the thread. */
  readonly result?: ResultContent;
}

export const isAtWork = ({ stage, frontend }: Call): boolean =>
  !frontend && (stage === "invoked" || stage === "executing");

/** Whether it is a subagent's call that has no result. */
export const isLeftBySubagent = ({ stage, parentId }: Call): boolean => stage === "announced" && parentId !== undefined;

/** The calls of one turn. A host may reuse an id, so each id stands for a queue of calls that are not done. */
export class Calls {
  /** Counts changes. */
  revision = 0;
  #all?: Map<string, Call>;
  /** The unfinished calls, by the id that the host used. */
  #unfinished?: Map<string, Call[]>;
  #changed?: Set<Call>;

  get all(): Call[] {
    return this.#all ? [...this.#all.values()] : [];
  }

  get pending(): Call[] {
    return this.#unfinished ? [...this.#unfinished.values()].flat() : [];
  }

  get hasChanges(): boolean {
    return this.#changed !== undefined;
  }

  get(id: string | undefined): Call | undefined {
    return id === undefined ? undefined : this.#all?.get(id);
  }

  /** The unfinished calls that the host could mean by an id, oldest first. */
  named(hostId: string | undefined): readonly Call[] {
    if (hostId === undefined) return [];
    const named = this.#unfinished?.get(hostId) ?? [];
    const own = this.#all?.get(hostId);
    return own && own.stage !== "done" && own.hostId !== hostId ? [own, ...named] : named;
  }

  /** Adds a call, or replaces the one that has its id. */
  put(call: Call): Call {
    const before = this.#all?.get(call.id);
    if (before) this.#unlist(before);
    (this.#all ??= new Map()).set(call.id, call);
    return this.#list(call);
  }

  update(call: Call, changes: Partial<Call>): void {
    if (changes.hostId === undefined && changes.stage !== "done") this.#note(Object.assign(call, changes));
    else {
      this.#unlist(call);
      this.#list(Object.assign(call, changes));
    }
  }

  finish(call: Call): void {
    this.update(call, { stage: "done", args: undefined, requestedBy: undefined, result: undefined });
  }

  takeChanges(): Call[] {
    const changed = [...(this.#changed ?? [])];
    this.#changed = undefined;
    return changed;
  }

  /** These calls and those that they are part of. */
  withAncestors(ids: Iterable<string | undefined>): Set<Call> {
    const found = new Set<Call>();
    for (const id of ids)
      for (let call = this.get(id); call && !found.has(call); call = this.get(call.parentId)) found.add(call);
    return found;
  }

  #note(call: Call): void {
    this.revision++;
    (this.#changed ??= new Set()).add(call);
  }

  #list(call: Call): Call {
    const unfinished = (this.#unfinished ??= new Map<string, Call[]>());
    if (call.stage !== "done") unfinished.set(call.hostId, [...(unfinished.get(call.hostId) ?? []), call]);
    this.#note(call);
    return call;
  }

  #unlist(call: Call): void {
    const others = this.#unfinished?.get(call.hostId)?.filter((other) => other !== call);
    if (others?.length) this.#unfinished?.set(call.hostId, others);
    else this.#unfinished?.delete(call.hostId);
  }
}
