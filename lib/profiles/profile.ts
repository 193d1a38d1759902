import type { AguiEvent, RunInput } from "../../types/protocol.js";

/** A dialect of the wire. Turns speak AG-UI 1.0, and a profile translates at the edge. */
export interface Profile {
  /** Rewrites a checked input, in place. */
  decode?(input: RunInput): void;
  /** Rewrites events that go out together. A run's ending always arrives whole. Plain deltas skip this. */
  encode(events: AguiEvent[], lost: (what: string) => void): object[];
}

export const current: Profile = { encode: (events) => events };
