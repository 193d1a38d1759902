import type { CancelReason } from "../../types/bus.js";
import type { RunFacts } from "../../types/run.js";
import type { Channel } from "../bus/channel.js";
import type { Conversation } from "../conversation/conversation.js";
import type { Log } from "../log.js";
import type { Settings } from "../options/settings.js";
import type { Streams } from "../streams/streams.js";
import type { Abort } from "./abort.js";
import type { Audience } from "./audience.js";
import type { Identities } from "./identities.js";
import type { Writer } from "./writer.js";

/** What the turns of one router share. */
export interface Shared {
  readonly settings: Settings;
  readonly log: Log;
  readonly channel: Channel;
  readonly streams: Streams;
  readonly identities: Identities;
  /** Starts the id of every turn of this router, which tells one that has ended from another router's. */
  readonly turnPrefix: string;
  /** Whether each wait, a frontend call too, is raised as an interrupt in a run of its own. */
  readonly oneWaitPerRun: boolean;
  /** Whether `close()` has been called, and whether its grace is over. */
  closing: boolean;
  closed: boolean;
}

/** What a turn needs of its thread. */
export interface Home {
  readonly runtime: Shared;
  readonly sessionId: string;
  readonly conversation: Conversation;
  readonly bytes: number;

  dirty: boolean;
  save(): Promise<boolean>;
  saveSoon(): void;
  reweigh(): void;
  isOverdrawn(added: number): boolean;
  background(work: () => Promise<unknown>): void;
  retire(turn: TurnCore, then: () => void): void;
}

/** What the parts of a turn may use of it. None of them can set its phase. */
export interface TurnCore {
  readonly id: string;
  readonly threadId: string;
  readonly runtime: Shared;
  readonly thread: Home;
  readonly conversation: Conversation;
  readonly writer: Writer;
  readonly audience: Audience;
  readonly abort: Abort;
  readonly facts: RunFacts;
  readonly phase: "running" | "parked" | "ended";
  readonly begun: boolean;
  needsRepair: boolean;
  wake(): void;
  reconsider(): void;
  cancel(reason: CancelReason): void;
}
