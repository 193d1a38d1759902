export { createAguiClient } from "./create-client.js";
export { AguiClientError } from "./error.js";
export {
  cancel,
  resolve,
  resolveApproval,
  resolveChoice,
  resolveText,
  resolveToolResult,
  resumeInput,
} from "./resume.js";
export type * from "../../types/client.js";
export type { AguiEvent, EventOf } from "../../types/protocol.js";
