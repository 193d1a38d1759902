import type { Channel } from "../bus/channel.js";
import type { Log } from "../log.js";
import type { Settings } from "../options/settings.js";
import type { Streams } from "../streams/streams.js";
import type { Identities } from "./identities.js";
import type { Turn } from "./turn.js";

/** What the turns of one router share. */
export interface Runtime {
  readonly settings: Settings;
  readonly log: Log;
  readonly channel: Channel;
  readonly streams: Streams;
  readonly identities: Identities;
  /** The turns that have not ended, by id. */
  readonly turns: Map<string, Turn>;
  /** Starts the id of every turn of this router, which tells one that has ended from another router's. */
  readonly turnPrefix: string;
  /** Whether each wait, a frontend call too, is raised as an interrupt in a run of its own. */
  readonly oneWaitPerRun: boolean;
  /** Whether `close()` has been called, and whether its grace is over. */
  closing: boolean;
  closed: boolean;
}
