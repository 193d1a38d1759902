/** Where problems are reported. `console` and a pino logger both fit. */
export interface Logger {
  /** Routine facts, such as why a credential was rejected. */
  debug?(fields: object, message: string): void;
  /** Something was dropped or degraded, and the run went on. */
  warn(fields: object, message: string): void;
  /** Something failed. The cause is under `err`. */
  error(fields: object, message: string): void;
}
