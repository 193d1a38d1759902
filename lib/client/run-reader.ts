import { PROTOCOL_VERSION } from "@ag-ui/core";
import { createParser, type EventSourceParser } from "eventsource-parser";
import type { RunResult } from "../../types/client.js";
import type { AguiEvent, EventOf } from "../../types/protocol.js";
import { Chunks } from "../protocol/chunks.js";
import type { OnRemoved } from "../protocol/conform.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import { estimateBytes } from "../protocol/size.js";
import { Ordering } from "../protocol/ordering.js";
import { toPointer } from "../protocol/patch.js";
import { conformEvent } from "../protocol/shapes.js";
import { quote, Violation } from "../protocol/violation.js";
import { ResponseLimit, checkPending } from "./limits.js";
import type { Dialect } from "./dialects/dialect.js";
import { dialects } from "./dialects/index.js";
import { AguiClientError } from "./error.js";
import { RunRecord, type RunStart } from "./run-record.js";

/** Far below what overflows the stack in `JSON.stringify`, and above what a server echoes of a request. */
const MAX_DEPTH = 256;

/** What a message counts as each time that a snapshot which leaves it out has to be merged with it. */
const CARRIED_BYTES = 64;

interface ReaderOptions {
  onEvent?: (event: AguiEvent) => void;
  /** Told of everything that was dropped or could not be applied. */
  onWarning?: (warning: string) => void;
  maxFrameBytes?: number;
  sizeLimit?: ResponseLimit;
  /** The caller named no thread or run, so a run on a thread of the server's own naming answers it too. */
  anyThread?: boolean;
}

/**
 * The text of an event stream in; checked events and the run's result out. It does no I/O. The stages are in the
 * order that the protocol sets: dialects, enforcement, chunk expansion, ordering, then the application.
 */
export class RunReader {
  readonly #options: ReaderOptions;
  readonly #threadId: string;
  readonly #runId: string;
  readonly #maxFrame: number;
  readonly #sizeLimit: ResponseLimit;
  readonly #parser: EventSourceParser;
  readonly #ordering = new Ordering();
  readonly #dialects: Dialect;
  readonly #chunks = new Chunks((event) => this.#deliver(event));
  readonly #record: RunRecord;
  #started: EventOf<"RUN_STARTED"> | undefined;
  #sawRequested = false;
  #frames = 0;
  #ending = false;
  #type: unknown;

  constructor(start: RunStart, options: ReaderOptions = {}) {
    this.#options = options;
    this.#threadId = start.threadId;
    this.#runId = start.runId;
    this.#maxFrame = options.maxFrameBytes ?? 16 * 2 ** 20;
    this.#sizeLimit = options.sizeLimit ?? new ResponseLimit();
    this.#dialects = dialects(start, this.#ordering, (event) => this.#enforce(event));
    this.#record = new RunRecord(start, this.#sizeLimit.onCopy);
    this.#parser = createParser({
      maxBufferSize: this.#maxFrame,
      onEvent: ({ data }) => this.#read(data),
      onError: ({ type }) => type === "max-buffer-size-exceeded" && this.#refuseFrame(),
    });
  }

  /** Whether the run that was asked for, and not one replayed ahead of it, has ended. */
  get answered(): boolean {
    return this.#ordering.ended && this.#record.runId === this.#runId;
  }

  get delivered(): RunRecord["delivered"] {
    return this.#record.delivered;
  }

  /** Takes the next piece of the stream, cut anywhere. Throws an {@link AguiClientError} when it cannot go on. */
  feed(text: string): void {
    this.#sizeLimit.spend(text.length);
    this.#checking(() => this.#parser.feed(text));
  }

  /** Says that no more will come. Returns `undefined` for a stream with no events, and throws for a cut-off run. */
  finish(): RunResult | undefined {
    // A last event that lacks its blank line still counts: JSON shows by itself whether it is whole.
    this.#ending = true;
    this.#checking(() => {
      this.#parser.feed("\n\n");
      this.#dialects.end?.();
    });
    if (this.#frames === 0) return undefined;
    if (!this.#ordering.ended) throw cutOff();
    return this.#record.result;
  }

  /** Like {@link finish}, for a stream that must hold the run that was asked for. */
  end(): RunResult {
    const result = this.finish();
    if (!result) throw cutOff();
    // A run can fail before it starts.
    if (!this.#sawRequested && result.outcome !== "error") {
      this.#refuseOrWarn(
        "the stream ended without the run that was asked for",
        (why) => new AguiClientError("truncated", why),
      );
    }
    return result;
  }

  #checking(read: () => void): void {
    try {
      read();
    } catch (error) {
      if (!(error instanceof Violation)) throw error;
      throw new AguiClientError("protocol_violation", `event ${this.#frames} breaks the protocol: ${error.message}`);
    }
  }

  #refuseFrame(): never {
    throw new AguiClientError("too_large", `an event is larger than maxFrameBytes (${this.#maxFrame})`);
  }

  #read(data: string): void {
    if (data === "") return;
    this.#frames++;
    if (data.length > this.#maxFrame) this.#refuseFrame();
    let event: unknown;
    try {
      event = JSON.parse(data);
    } catch {
      throw this.#ending ? cutOff() : new Violation("it is not JSON");
    }
    if (!isObject(event)) throw new Violation("it is not a JSON object");
    if (data.length > 2 * MAX_DEPTH && estimateBytes(event, MAX_DEPTH) === Infinity) {
      throw new AguiClientError("too_large", `an event nests deeper than ${MAX_DEPTH} levels`);
    }
    this.#dialects.accept(event);
  }

  readonly #removed: OnRemoved = (path) =>
    this.#warn(`removed the unknown ${quote(toPointer(path))} from ${String(this.#type)}`);

  #enforce(event: JsonObject): void {
    this.#type = event.type;
    if (conformEvent(event, this.#removed)) this.#chunks.accept(event);
    else this.#warn(`dropped an unknown kind of event, ${quote(String(this.#type))}`);
  }

  #deliver(event: AguiEvent): void {
    this.#ordering.accept(event);
    checkPending(this.#ordering.openCount, "items open at once");
    if ("usage" in event) checkPending(event.usage?.length ?? 0, "usage entries");
    if (event.type === "RUN_STARTED") this.#begin(event);
    else if (event.type === "RUN_FINISHED") {
      this.#compareIds(event);
      if (event.outcome?.type === "interrupt") checkPending(event.outcome.interrupts.length, "interrupts");
    } else if (event.type === "MESSAGES_SNAPSHOT") {
      this.#sizeLimit.spend(CARRIED_BYTES * Math.max(0, this.#record.messageCount - event.messages.length));
    }
    try {
      this.#record.apply(event);
    } catch (error) {
      if (!(error instanceof Violation)) throw error;
      this.#warn(`could not apply ${event.type}: ${error.message}`);
    }
    this.#options.onEvent?.(event);
  }

  #begin(event: EventOf<"RUN_STARTED">): void {
    this.#started = event;
    const renamed = this.#options.anyThread === true && event.threadId !== this.#threadId;
    this.#sawRequested ||= renamed || event.runId === this.#runId;
    this.#compareVersion(event.protocolVersion);
  }

  #compareIds({ threadId, runId }: EventOf<"RUN_FINISHED">): void {
    if (threadId === this.#started?.threadId && runId === this.#started.runId) return;
    this.#refuseOrWarn("the ids of RUN_FINISHED are not those of RUN_STARTED", (why) => new Violation(why));
  }

  /** Throws if the server declares 1.0 or later, and otherwise warns: older ones may mint ids of their own. */
  #refuseOrWarn(problem: string, errorOf: (problem: string) => Error): void {
    if (/^[1-9]\d*\.\d+$/.test(this.#started?.protocolVersion ?? "")) throw errorOf(problem);
    this.#warn(problem);
  }

  #compareVersion(declared = PROTOCOL_VERSION): void {
    if (declared === PROTOCOL_VERSION || /^0\.\d+$/.test(declared)) return;
    const problem = /^\d+\.\d+$/.test(declared) ? "is newer than this client's" : "this client cannot interpret";
    this.#warn(`the server speaks version ${quote(declared)}, which ${problem}`);
  }

  #warn(warning: string): void {
    this.#options.onWarning?.(warning);
  }
}

function cutOff(): AguiClientError {
  return new AguiClientError("truncated", "the stream ended before the run did");
}
