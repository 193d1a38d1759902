import { createMemoryStore } from "../../lib/store/memory.js";
import { threadStoreContract } from "../../lib/testing/index.js";

describe("the memory store", () => {
  const store = createMemoryStore();
  for (const { name, run } of threadStoreContract(() => store)) it(name, run);
});
