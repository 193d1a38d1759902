/**
 * Carries a request's fingerprint to the reader of its stream, which the SDK gives no way to do. It lasts only until the
 * next `await`, as in `fromAnthropic(anthropic.messages.create(toAnthropic(turn)))`. A fingerprint that is lost or
 * mistaken costs later turns that response's thinking, and nothing else.
 */
const justBuilt: string[] = [];

export function leaveFingerprint(fingerprint: string): void {
  justBuilt.push(fingerprint);
  queueMicrotask(() => (justBuilt.length = 0));
}

/** With several requests under way, nothing says which one a stream belongs to. */
export function takeFingerprint(): string | undefined {
  const [only, another] = justBuilt.splice(0);
  return another ? undefined : only;
}
