import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** The heap and the buffers outside it, after a collection. */
export function memoryUsed() {
  setFlagsFromString("--expose-gc");
  // The buffers that one collection finds are freed by the next.
  for (let pass = 0; pass < 2; pass++) runInNewContext("gc")();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
