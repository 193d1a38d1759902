import { isDeepStrictEqual } from "node:util";
import { mergeState } from "../conversation/client-state.js";
import type { Conversation } from "../conversation/conversation.js";
import type { Matches } from "../conversation/match.js";
import { memberOf } from "../conversation/patches.js";
import { stateSnapshot } from "../conversation/snapshots.js";
import { isEmptyState } from "../conversation/state.js";
import { isObject, type JsonObject, toJson } from "../protocol/json.js";
import { markStateSent } from "../turns/finish-run.js";
import type { Runtime } from "../turns/runtime.js";
import type { Turn } from "../turns/turn.js";
import type { Exchange } from "./exchange.js";

/** What a client's copy of the state makes of the thread's. */
export interface Seeding {
  /** Absent if the thread's stands. */
  state?: unknown;
  /** With `emitState`, the scenes that it gave. */
  scenes: [sceneId: string, content: unknown][];
  /** Whether the client's copy is something else, so that it needs a snapshot. */
  isStale: boolean;
}

/** The client's copy with the changes that it has not heard of. The newest message that it has tells which version it began from. */
function upToDate(conversation: Conversation, { base, list, lastKnown }: Matches, theirs: unknown): unknown {
  const { state, sentStates, history, isStateUnsent } = conversation;
  if (state.value === undefined) return theirs;
  const numbers = list.map(({ index }) => (index === undefined ? -1 : history.numberOf(base.messages[index] as never)));
  const newest = lastKnown < 0 ? Infinity : numbers.reduce((one, other) => Math.max(one, other));
  const certain = sentStates.findLast(({ from }) => from <= newest);
  if (certain === sentStates.at(-1) && !isStateUnsent) return theirs;
  // One that was sent with no message of its own leaves no sign of who has it.
  const versions = sentStates.filter((version) => version === certain || version.from === newest + 1);
  const bases = versions.length > 0 ? versions.map(({ fingerprint }) => fingerprint) : [[]];
  // A client whose stream broke has some of that run's changes, which would pass for edits of its own.
  return mergeState(bases, state.value, theirs, versions.length > 0 && !isStateUnsent);
}

export function seedingOf(
  { settings, log }: Runtime,
  conversation: Conversation,
  matches: Matches,
  theirs: unknown,
): Seeding {
  const ours = conversation.state.value;
  const says = !isEmptyState(theirs) && !matches.holdsDeleted;
  if (says && settings.emitState && !isObject(theirs))
    log.warnOnce({}, "a client's state was skipped: with emitState it must be an object keyed by scene id");
  if (!says || (settings.emitState && !isObject(theirs)))
    return { scenes: [], isStale: !isEmptyState(ours) || !isEmptyState(theirs) };

  let state = upToDate(conversation, matches, theirs);
  let scenes: Seeding["scenes"] = [];
  if (settings.emitState) {
    scenes = Object.keys(theirs as JsonObject).flatMap((sceneId): Seeding["scenes"] => {
      const [held, given] = [memberOf(ours, sceneId), memberOf(state, sceneId)];
      return given === undefined ? [] : [[sceneId, isObject(held) && isObject(given) ? { ...held, ...given } : given]];
    });
    state = { ...(ours as JsonObject), ...Object.fromEntries(scenes) };
  }
  return {
    state: isDeepStrictEqual(state, ours) ? undefined : state,
    scenes,
    isStale: !isDeepStrictEqual(state, theirs),
  };
}

/** Tells the client the state when its copy differs, and always with `emitState`. */
export function syncState({ log, runtime }: Turn, { request, subscription }: Exchange, { isStale }: Seeding): void {
  const { conversation } = log;
  const isMissed = conversation.isStateUnsent && isEmptyState(request.input.state);
  if (isStale || isMissed || runtime.settings.emitState || request.quirks?.staleState)
    for (const event of stateSnapshot(conversation.state, true)) subscription.send(event);
  log.collect();
  markStateSent(log, conversation.history.count - 1);
}

export function announceScenes({ runtime, id: turnId, log }: Turn, { scenes }: Seeding): void {
  for (const [sceneId, content] of scenes)
    runtime.channel.announce("scene.seeded", { turnId, sessionId: log.sessionId, sceneId, content: toJson(content) });
}
