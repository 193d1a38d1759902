interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
}

/** Node's `fetch` gives up on a server that is silent for this long. */
export const NODE_TIMEOUT_MS = 300_000;

/** Goes through the process's own dispatcher, which may be a proxy's, with that one's time limits lifted. */
const dispatcher: Dispatcher = {
  dispatch(options, handler) {
    // Undici keeps one global dispatcher for each version of its handlers' interface.
    const key = Symbol.for(`undici.globalDispatcher.${"onConnect" in handler ? 1 : 2}`);
    const global = Reflect.get(globalThis, key) as Dispatcher;
    return global.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

/** The global `fetch`, with no time limit of its own. A browser has none, and ignores the `dispatcher`. */
export const untimedFetch: typeof fetch = (url, init) => fetch(url, { ...init, dispatcher } as RequestInit);
