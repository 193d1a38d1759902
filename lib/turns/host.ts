import type { Turn } from "./turn.js";

/** Whoever does the agent's work: the adapter, which calls the host's loop, or the host's own listeners on the bus. */
export interface Host {
  /** Whether anything would take up a new turn. */
  readonly isPresent: boolean;
  /** Whether its turns keep a journal. */
  readonly isDurable: boolean;
  /** Whether it can go on with a turn that has neither its loop nor a journal. */
  readonly canResume: boolean;
  /** Whether it can run an approved call of such a turn, even if it cannot go on. */
  readonly runsCalls: boolean;
  /** Runs the loop for a turn: a new one, or a durable one that is being replayed. */
  start(turn: Turn): void;
  /** `input` is the text of the last user message. */
  resume(turn: Turn, input: string): void;
}
