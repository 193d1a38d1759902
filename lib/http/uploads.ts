import type { IncomingMessage } from "node:http";
import type { Capacity } from "../turns/capacity.js";

/** Bodies are counted in steps of this much, so an ordinary one is not counted at all. */
const STEP_BYTES = 64 * 1024;

let uploads = 0;

/**
 * Counts a body against the memory limits while it is being read, or many slow uploads could fill the memory before
 * any of them became a thread. Calls `refuse` if there is no room. Returns a function that stops counting.
 */
export function countUpload(
  request: IncomingMessage,
  { capacity, account, maxBytes }: { capacity: Capacity; account: string | undefined; maxBytes: number },
  refuse: (refusal: Error) => void,
): (() => void) | undefined {
  const { "content-length": length, "content-encoding": encoding = "identity" } = request.headers;
  const declared = encoding === "identity" ? Number(length) : maxBytes;
  if (declared < STEP_BYTES || !request.readable) return undefined;

  const key = `upload ${++uploads}`;
  let counted = 0;
  function count(bytes: number): void {
    capacity.admit(account, bytes - counted, 0);
    capacity.record(key, { account, bytes: (counted = bytes), turns: 0 });
  }
  let received = 0;
  function onData({ length }: Buffer): void {
    try {
      if ((received += length) >= counted + STEP_BYTES) count(received);
    } catch (refusal) {
      refuse(refusal as Error);
    }
  }
  if (Number.isNaN(declared)) request.on("data", onData);
  else count(declared);
  return () => {
    request.off("data", onData);
    capacity.record(key);
  };
}
