import type { RunInput } from "../../types/protocol.js";
import type { Log } from "../log.js";
import type { Settings } from "../options/settings.js";
import { chooseProfile } from "../profiles/choose.js";
import type { Sink } from "./sink.js";
import { type Pacing, Stream, type Terminal } from "./stream.js";
import { Transit } from "./transit.js";

/** A router's open streams. They share their timers, so that a token costs no timer of its own. */
export class Streams implements Pacing {
  readonly log: Log;
  readonly bufferedBytes: number;
  readonly lost: (what: string) => void;
  /** The budget for output that is waiting for its reader, here or through another replica. */
  readonly unread: Transit;
  readonly copies: Transit;

  readonly #settings: Settings;
  readonly #open = new Set<Stream>();
  #urgent: Stream[] = [];
  #patient: Stream[] = [];
  #flushTimer?: NodeJS.Timeout;
  #sweepTimer?: NodeJS.Timeout;
  #sweptAt = 0;

  constructor(settings: Settings, log: Log) {
    this.#settings = settings;
    this.log = log;
    const { limits } = settings;
    this.bufferedBytes = limits.bufferedBytes;
    const unreadByOne = 4 * Math.max(limits.bodyBytes, limits.bufferedBytes);
    this.unread = new Transit(unreadByOne, limits.memoryBytes / 2);
    this.copies = new Transit(unreadByOne, 2 * unreadByOne);
    this.lost = (what) => {
      if (settings.profile === "nexus") return;
      log.warnOnce({}, `a client from before AG-UI 1.0 was not given ${what} as such; upgrade the client`);
    };
  }

  open(sink: Sink, input: RunInput): Stream {
    const stream = new Stream(sink, input, chooseProfile(this.#settings.profile, input), this);
    this.#open.add(stream);
    if (!this.#sweepTimer) this.#sweptAt = Date.now();
    this.#sweepTimer ??= setInterval(() => this.#sweep(), this.#sweepMs).unref();
    return stream;
  }

  schedule(stream: Stream, urgent: boolean): void {
    const { flushIntervalMs } = this.#settings;
    if (urgent || flushIntervalMs === 0) {
      if (this.#urgent.push(stream) === 1) setImmediate(this.#flushUrgent);
    } else if (this.#patient.push(stream) === 1) {
      this.#flushTimer = setTimeout(this.#flushPatient, flushIntervalMs);
    }
  }

  forget(stream: Stream): void {
    this.#open.delete(stream);
  }

  close(terminal: Terminal): void {
    for (const stream of this.#open) stream.end([], terminal);
    this.#flushUrgent();
    clearInterval(this.#sweepTimer);
    clearTimeout(this.#flushTimer);
  }

  readonly #flushUrgent = (): void => {
    const streams = this.#urgent;
    this.#urgent = [];
    for (const stream of streams) stream.flush();
  };

  readonly #flushPatient = (): void => {
    const streams = this.#patient;
    this.#patient = [];
    for (const stream of streams) stream.flush();
  };

  get #sweepMs(): number {
    return Math.min(this.#settings.heartbeatMs || Infinity, this.#settings.limits.detachedMs) / 4;
  }

  #sweep(): void {
    const { heartbeatMs, limits } = this.#settings;
    const now = Date.now();

    for (const stream of this.#open) {
      const quietMs = now - (stream.wroteAt ??= this.#sweptAt);
      if (stream.blocked && quietMs - this.#sweepMs > limits.detachedMs) stream.abort();
      else if (!stream.blocked && heartbeatMs > 0 && quietMs + this.#sweepMs > heartbeatMs) stream.heartbeat();
    }
    this.#sweptAt = now;
    if (this.#open.size > 0) return;
    clearInterval(this.#sweepTimer);
    this.#sweepTimer = undefined;
  }
}
