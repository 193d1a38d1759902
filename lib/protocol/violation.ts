/** Something that AG-UI 1.0 forbids: a malformed known value, or an event out of order. */
export class Violation extends Error {
  override name = "Violation";
}

/** Quotes someone else's id for a message, at a bounded length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
