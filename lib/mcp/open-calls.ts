import { AsyncLocalStorage } from "node:async_hooks";
import type { JsonObject } from "../protocol/json.js";
import { ELICIT } from "./elicit.js";
import type { Session } from "./session.js";

interface OpenCall {
  /** The conversation that made the call. */
  sessionId: string;
  ask(params: unknown, signal: AbortSignal): Promise<JsonObject>;
}

/** How long a server is given to notice that a call was cancelled. */
const WIND_DOWN_MS = 60_000;

const rpcError = (code: number, message: string) => Object.assign(new Error(message), { code });

const sending = new AsyncLocalStorage<OpenCall>();
const bySession = new WeakMap<Session, OpenCalls>();

/**
 * Finds the call that a server's question belongs to. Before revision 2026-07-28 the question does not say, and one
 * client serves many users, so a wrong guess would show one user's question to another.
 */
export class OpenCalls {
  readonly #open = new Set<OpenCall>();
  /** The calls that we stopped waiting for, which the server may still be working on. */
  readonly #abandoned = new Set<Pick<OpenCall, "sessionId">>();

  static of(session: Session): OpenCalls {
    const calls = bySession.get(session) ?? new OpenCalls(session);
    bySession.set(session, calls);
    return calls;
  }

  private constructor(session: Session) {
    // Both SDKs have this hook, and a handler that the host has set for elicitation comes before it.
    const next = session.fallbackRequestHandler?.bind(session);
    session.fallbackRequestHandler = async (request, context) => {
      const { signal } = "mcpReq" in context ? context.mcpReq : context;
      if (request.method === ELICIT) return this.#asker().ask(request.params, signal);
      if (next) return next(request, context);
      throw rpcError(-32601, "Method not found");
    };
  }

  /** Holds `call` open while `send` is. `isAnswered` says whether an error of `send` came from the server. */
  async during<T>(call: OpenCall, send: () => Promise<T>, isAnswered: (error: unknown) => boolean): Promise<T> {
    this.#open.add(call);
    try {
      return await sending.run(call, send);
    } catch (error) {
      if (!isAnswered(error)) this.#abandon(call.sessionId);
      throw error;
    } finally {
      this.#open.delete(call);
    }
  }

  #abandon(sessionId: string): void {
    const call = { sessionId };
    this.#abandoned.add(call);
    setTimeout(() => this.#abandoned.delete(call), WIND_DOWN_MS).unref();
  }

  #asker(): OpenCall {
    // A question on a call's own HTTP response is read in the async context that sent the call.
    const call = sending.getStore() ?? this.#onlyCall();
    if (call && this.#open.has(call)) return call;
    throw rpcError(-32600, "The client cannot tell which of its calls this question belongs to.");
  }

  #onlyCall(): OpenCall | undefined {
    const [call] = this.#open;
    const isAlone =
      this.#open.size === 1 && [...this.#abandoned].every(({ sessionId }) => sessionId === call?.sessionId);
    return isAlone ? call : undefined;
  }
}
