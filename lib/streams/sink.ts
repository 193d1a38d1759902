/** Where a stream's text goes: an HTTP response, another replica, or a test. Nothing is sent before the first write. */
export interface Sink {
  /** Whether the reader has gone. */
  readonly closed: boolean;
  /** How much has been written and not yet read. */
  readonly buffered: number;
  /** Returns `false` when the reader is behind; `onDrain` is called once it has caught up. */
  write(text: string): boolean;
  end(text: string): void;
  /** Gives up on the reader. */
  abort(): void;
  onDrain?: () => void;
  /** Called when the reader goes before the end. */
  onClose?: () => void;
}

export function toFrame(event: object): string {
  return `data: ${JSON.stringify(event)}\n\n`;
}
