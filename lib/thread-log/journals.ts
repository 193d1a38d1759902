/** Each open turn's journal, as lines of JSON. Unlike entries, these are erased when their turn ends. */
export class Journals {
  #byTurn?: Map<string, string[]>;
  #bytes = 0;

  get bytes(): number {
    return this.#bytes;
  }

  get turnIds(): string[] {
    return [...(this.#byTurn?.keys() ?? [])];
  }

  get(turnId: string): readonly string[] | undefined {
    return this.#byTurn?.get(turnId);
  }

  add(turnId: string, line: string): void {
    const byTurn = (this.#byTurn ??= new Map<string, string[]>());
    const lines = byTurn.get(turnId) ?? [];
    byTurn.set(turnId, lines);
    lines.push(line);
    this.#bytes += 2 * line.length;
  }

  /** Returns whether the turn had one. */
  delete(turnId: string): boolean {
    for (const line of this.get(turnId) ?? []) this.#bytes -= 2 * line.length;
    return this.#byTurn?.delete(turnId) ?? false;
  }
}
