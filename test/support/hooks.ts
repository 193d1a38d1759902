import { closeServers } from "./server.js";

export const mochaHooks = { afterEach: closeServers };
