import type { Logger } from "../types/logger.js";

const QUIET_CONSOLE: Logger = {
  warn: (fields, message) => console.warn("agui-middleware: %s", message, fields),
  error: (fields, message) => console.error("agui-middleware: %s", message, fields),
};

/** The host's logger, made safe to call. Messages are ours; text from anyone else goes in `fields`. */
export class Log {
  readonly #logger: Logger;
  readonly #said = new Set<string>();

  constructor(logger: Logger = QUIET_CONSOLE) {
    this.#logger = logger;
  }

  debug(fields: object, message: string): void {
    this.#write("debug", fields, message);
  }

  warn(fields: object, message: string): void {
    this.#write("warn", fields, message);
  }

  error(fields: object, message: string): void {
    this.#write("error", fields, message);
  }

  /** For what a client can cause on every request, and so could flood the log with. */
  warnOnce(fields: object, message: string): void {
    if (this.#said.has(message)) return;
    this.#said.add(message);
    this.warn(fields, message);
  }

  #write(level: keyof Logger, fields: object, message: string): void {
    try {
      this.#logger[level]?.(fields, message);
    } catch {
      // There is nowhere left to report a logger's own failure, and it must not break a turn.
    }
  }
}
