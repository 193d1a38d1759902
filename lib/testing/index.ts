export { createTestChat } from "./chat.js";
export { threadStoreContract } from "./store-contract.js";
export type * from "../../types/testing.js";
