import type { TurnCore } from "./core.js";
import type { Questions } from "./questions.js";

type Turn = TurnCore & { readonly questions: Questions; readonly runStartedAt: number | undefined };

/** How long a wait may be held up by running calls before that is worth a warning. */
const HELD_UP_MS = 30_000;

type Deadline = [at: number, act: () => void];

/** A turn's one timer, set for whichever of its deadlines comes first. */
export class Deadlines {
  /** When the turn was last left running with no stream. */
  detachedAt = 0;
  readonly #turn: Turn;
  #timer?: NodeJS.Timeout;

  constructor(turn: Turn) {
    this.#turn = turn;
  }

  /** To be called whenever the turn's phase, streams or waits have changed. */
  update(): void {
    clearTimeout(this.#timer);
    const [next] = this.#turn.phase === "ended" ? [] : this.#list().sort(([a], [b]) => a - b);
    this.#timer = next && setTimeout(next[1], Math.max(0, next[0] - Date.now())).unref();
  }

  #list(): Deadline[] {
    const turn = this.#turn;
    const { runMs, detachedMs } = turn.runtime.settings.limits;
    const { open } = turn.conversation.waits;
    const running = turn.phase === "running";
    const questions = open.filter(({ kind }) => kind !== "tool");
    const deadlines = (questions.length > 0 || running ? questions : open).map((wait): Deadline => [
      wait.expiresAt,
      () => (wait.timesOut ? turn.questions.withdraw(wait, "expired") : turn.cancel("expired")),
    ]);
    if (turn.runStartedAt !== undefined && runMs < Infinity)
      deadlines.push([turn.runStartedAt + runMs, () => turn.cancel("timeout")]);
    if (running && turn.audience.streams.length === 0)
      deadlines.push([this.detachedAt + detachedMs, () => turn.cancel("disconnect")]);
    if (running && open.length > 0) deadlines.push([Date.now() + HELD_UP_MS, () => this.#warn()]);
    return deadlines;
  }

  #warn(): void {
    const { runtime, conversation, id: turnId } = this.#turn;
    const calls = conversation.calls.pending
      .filter(({ started, frontend }) => started && !frontend)
      .map(({ name }) => name);
    const message =
      "running calls keep a wait from the user; a tool that calls another must use the turn in its context";
    if (conversation.waits.open.length > 0) runtime.log.warnOnce({ turnId, calls }, message);
    this.update();
  }
}
