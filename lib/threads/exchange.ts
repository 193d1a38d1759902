import type { Sink } from "../streams/sink.js";
import type { Stream } from "../streams/stream.js";
import type { RunRequest } from "../turns/request.js";
import type { Runtime } from "../turns/turn.js";

/** A request and its response. Until the stream is first used, the request can still be refused with a status. */
export class Exchange {
  readonly request: RunRequest;
  readonly sink: Sink;
  readonly #runtime: Runtime;
  #stream?: Stream;

  constructor(runtime: Runtime, request: RunRequest, sink: Sink) {
    this.#runtime = runtime;
    this.request = request;
    this.sink = sink;
  }

  get started(): boolean {
    return this.#stream !== undefined;
  }

  /** Whether there is nobody left to answer. */
  get over(): boolean {
    return this.#stream?.closed ?? this.sink.closed;
  }

  get stream(): Stream {
    return (this.#stream ??= this.#runtime.streams.open(this.sink, this.request.input));
  }
}
