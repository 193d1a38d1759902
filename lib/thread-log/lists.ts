import type { InboxRequest } from "../../types/inbox.js";
import type { Person, Principal } from "../../types/principal.js";
import type { Listing } from "../../types/store.js";
import { toInterrupt } from "../conversation/interrupts.js";
import { describeWait, isAsked, type Wait } from "../conversation/waits.js";
import { digest, identityOf } from "../identity.js";
import { toJson } from "../protocol/json.js";
import { sortable } from "../store/shared.js";
import type { Head } from "./head.js";

const END_OF_TIME = 1e15;
/** What a list of threads shows of a head. */
const LISTED = ["updatedAt", "size", "name", "archived", "lastRunAt", "owner"] as const;

export function inboxRequestOf(wait: Wait): InboxRequest {
  const { responseSchema = {}, metadata, expiresAt = "" } = toInterrupt(wait);
  return toJson({ ...describeWait(wait), responseSchema, metadata, expiresAt });
}

/** The lists by which one agent's threads are found. Their names hold digests, and nobody's id. */
export class Lists {
  /** Threads by when they next need attention. */
  readonly due: string;
  /** Threads with a turn at work, by the process that it is in. */
  readonly working: string;
  /** Threads by the id of each question and approval that they have had. */
  readonly requests: string;
  readonly #agent: string;

  constructor(agent: string) {
    this.#agent = agent;
    this.due = `${agent}/due`;
    this.working = `${agent}/working`;
    this.requests = `${agent}/requests`;
  }

  /** An owner's threads, the most recently updated first. */
  threadsOf(owner: string, archived: boolean): string {
    return `${this.#agent}/${archived ? "archived" : "threads"}/${owner}`;
  }

  /** All of an owner's threads, archived or not. */
  allOf(owner: string): string[] {
    return [this.threadsOf(owner, false), this.threadsOf(owner, true)];
  }

  /** The shared threads that a person has written to. */
  writtenBy(person: Person): string {
    return `${this.#agent}/written/${digest(identityOf(person))}`;
  }

  /** The lists of open requests that a person may answer. */
  inboxOf(principal: Principal): string[] {
    return this.#inboxes(principal, { ids: [principal.id], scopes: principal.scopes });
  }

  /** What has to change when a thread's head does. */
  forHead(sessionId: string, before: Head | undefined, after: Head): Listing[] {
    const listings: Listing[] = [];
    const place = (list: string, position?: string, value?: string) => listings.push({ list, id: "", position, value });
    const {
      threadId,
      owner,
      name,
      archived = false,
      createdAt,
      updatedAt,
      lastRunAt,
      size,
      holder,
      wakeAt,
      working,
    } = after;
    if (owner !== undefined && updatedAt !== undefined && LISTED.some((field) => before?.[field] !== after[field])) {
      if (before?.updatedAt !== undefined && archived !== (before.archived ?? false))
        place(this.threadsOf(owner, !archived));
      const value = JSON.stringify({ threadId, name, archived, createdAt, updatedAt, lastRunAt, size });
      place(this.threadsOf(owner, archived), `${sortable(END_OF_TIME - updatedAt)} ${sessionId}`, value);
    }
    if (wakeAt !== before?.wakeAt)
      place(this.due, wakeAt === undefined ? undefined : `${sortable(Math.ceil(wakeAt))} ${sessionId}`);
    if (working !== before?.working || (working && holder !== before?.holder))
      place(this.working, working ? `${holder} ${sessionId}` : undefined);
    return listings;
  }

  forOpenWait(wait: Wait): Listing[] {
    if (!isAsked(wait)) return [];
    const { id, createdAt } = wait;
    const inbox = this.forClosedWait(wait);
    if (inbox.length > 0) {
      const request = inboxRequestOf(wait);
      const place = {
        position: `${sortable(createdAt)} ${id}`,
        value: JSON.stringify({ request, startedBy: wait.startedBy }),
      };
      for (const listing of inbox) Object.assign(listing, place);
    }
    return [{ list: this.requests, id, position: id }, ...inbox];
  }

  forClosedWait({ id, question: { to }, requestedBy }: Wait): Listing[] {
    return to && requestedBy ? this.#inboxes(requestedBy, to).map((list) => ({ list, id })) : [];
  }

  #inboxes(
    { issuer = "", tenant = "" }: Person,
    { ids = [], scopes = [] }: NonNullable<Wait["question"]["to"]>,
  ): string[] {
    const names = [...ids.map((id) => ["id", id]), ...scopes.map((scope) => ["scope", scope])];
    return [...new Set(names.map((name) => `${this.#agent}/inbox/${digest([issuer, tenant, ...name])}`))];
  }
}
