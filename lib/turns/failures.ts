/** What a run that failed tells its client. */
export interface Failure {
  code: string;
  message: string;
}

export const AGENT_ERROR = { code: "agent_error", message: "The agent failed." };
export const NO_AGENT = { code: "no_agent", message: "No agent is listening." };
export const THREAD_BUSY = { code: "thread_busy", message: "This conversation already has a run in progress." };
export const OUTPUT_TOO_LARGE = {
  code: "output_too_large",
  message: "The answer has outgrown the memory that it may use, by limits.memoryBytes.",
};
export const SHUTTING_DOWN = {
  code: "shutting_down",
  message: "The server is shutting down. Try again shortly.",
} as const;
export const TURN_LOST = {
  code: "turn_lost",
  message: "The work that was waiting for this answer is gone. Send your request again.",
};
export const NOT_STORED = {
  code: "store_unavailable",
  message: "The request for your answer could not be stored. Try again shortly.",
};
