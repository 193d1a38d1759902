import type { InputEvent } from "../../types/bus.js";
import type { Channel } from "../bus/channel.js";
import { callListener } from "../bus/deliver.js";
import type { Failure } from "../conversation/turn-record.js";
import { parseArguments } from "../tools/arguments.js";
import { AGENT_ERROR, failureOf } from "../turns/failures.js";
import type { Host } from "../turns/host.js";
import { nextOutcome, takeOver } from "../turns/takeover.js";
import type { Turn } from "../turns/turn.js";
import { inputEventOf } from "./input-event.js";

/** How long a turn may stay silent after the listener that is most likely its agent has failed. */
const SUSPECT_SILENCE_MS = 1000;

/**
 * Hands a turn to the host's listeners. One that fails may be the agent, whose turn would then never end, or only an
 * observer, which must not break it. It was the agent if it was alone or wrote as it was called. Otherwise the turn is
 * given up only if it then stays silent: briefly if that listener had taken `emit`, or else for `limits.detachedMs`.
 */
function startAgent(turn: Turn, name: "io.input" | "io.resume", payload: InputEvent): void {
  const { channel, identities, settings, log } = turn.runtime;
  const { bus } = channel;
  const { emit } = payload;
  const giveUp = (failure: Failure) => {
    turn.fail(failure);
    identities.release(turn.id);
  };
  const isAlone = bus.listenerCount(name) === 1;
  let called = { tookEmit: false };
  turn.waits.hostRunsCalls = true;
  if (!isAlone) Object.defineProperty(payload, "emit", { get: () => ((called.tookEmit = true), emit) });
  for (const listener of bus.rawListeners(name)) {
    const call = (called = { tookEmit: false });
    const before = turn.outflow.eventCount;
    let after: number | undefined = undefined;
    void callListener(bus, name, listener, [payload], (err) => {
      if (isAlone || (after ?? turn.outflow.eventCount) !== before) return giveUp(failureOf(err, log, turn.ids));
      log.error({ err, event: name }, "a bus listener failed");
      const { eventCount } = turn.outflow;
      const isSilent = () => !turn.ended && turn.record.phase === "running" && turn.outflow.eventCount === eventCount;
      const silenceMs = Math.min(call.tookEmit ? SUSPECT_SILENCE_MS : Infinity, settings.limits.detachedMs);
      setTimeout(() => isSilent() && giveUp(AGENT_ERROR), silenceMs).unref();
    });
    after = turn.outflow.eventCount;
  }
  called = { tookEmit: false };
}

async function resume(turn: Turn, input: string): Promise<void> {
  // The host is called once, so only when nothing that the lost turn asked is still open.
  await turn.inFront();
  let toRun = takeOver(turn);
  for (let next; !turn.ended && (next = nextOutcome(turn)); toRun = takeOver(turn))
    await next.then(() => turn.inFront());
  const approvedCalls = toRun.map(({ call: { id, name, requestedBy }, args }) => {
    turn.waits.beginCall(id, true);
    return { id, name, arguments: parseArguments(args), requestedBy };
  });
  const { answers } = turn.record;
  if (!turn.ended) turn.waits.noteGiven();
  if (!(await turn.log.stored()) || turn.ended) return;
  startAgent(turn, "io.resume", Object.assign(inputEventOf(turn, input), { answers, approvedCalls }));
}

/** The agent of a router that has no `agent` option: whoever listens on the bus. */
export function busHost(channel: Channel): Host {
  return {
    isDurable: false,
    runsCalls: false,
    get isPresent() {
      return channel.isHeard("io.input");
    },
    get canResume() {
      return channel.isHeard("io.resume");
    },
    start: (turn) => startAgent(turn, "io.input", inputEventOf(turn, turn.work.input)),
    resume: (turn, input) =>
      void resume(turn, input).catch((err: unknown) => turn.fail(failureOf(err, channel.log, turn.ids))),
  };
}
