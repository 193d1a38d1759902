import { aggregateTokenUsage, type TokenUsage } from "@ag-ui/core";
import type { TurnFields } from "../conversation/turn-record.js";
import type { TurnLog } from "./turn-log.js";

function sumOf(usage: readonly TokenUsage[], entry: TokenUsage): TokenUsage[] {
  return aggregateTokenUsage([...usage, entry]).map((sum) =>
    sum.inputTokens === undefined || sum.outputTokens === undefined
      ? sum
      : { ...sum, totalTokens: sum.inputTokens + sum.outputTokens },
  );
}

/** A turn's token counts. Each is told once to the client and once on the bus, whichever processes the turn passes through. */
export class Usage {
  readonly #turn: TurnLog;
  #forClient: TokenUsage[] = [];
  /** What the store may not have, each with the log's change count from when it was added. */
  #recent: { entry: TokenUsage; change: number }[] = [];
  #byLoop = 0;

  constructor(turn: TurnLog) {
    this.#turn = turn;
  }

  add(entry: TokenUsage): void {
    const log = this.#turn.thread;
    this.#count(entry, {});
    this.#recent = this.#recent.filter(({ change }) => change > log.storedCount);
    this.#recent.push({ entry, change: log.changeCount });
  }

  /** For what a durable loop reports outside its operations, and so reports again on every replay. */
  addReplayable(entry: TokenUsage): void {
    const loopUsages = ++this.#byLoop;
    if (loopUsages > (this.#turn.record.fields.loopUsages ?? 0)) this.#count(entry, { loopUsages });
  }

  takeForClient(): TokenUsage[] | undefined {
    return this.#forClient.length > 0 ? this.#forClient.splice(0) : undefined;
  }

  /**
   * Takes what no run has reported. Call the result once the thread has been written. If another process took the
   * thread first, that one reports what was stored, and this is only the rest.
   */
  takeUnreported(): () => { usage: readonly TokenUsage[]; isOvertaken: boolean } {
    const { thread: log, record } = this.#turn;
    const { unreported } = record.fields;
    const recent = this.#recent.splice(0);
    if (unreported.length > 0) this.#turn.set({ unreported: [] });
    const { changeCount } = log;
    return () => {
      const isOvertaken = log.lost === "taken" && log.storedCount < changeCount;
      if (!isOvertaken) return { usage: unreported, isOvertaken };
      const unstored = recent.flatMap(({ entry, change }) => (change > log.storedCount ? entry : []));
      return { usage: unstored.reduce<TokenUsage[]>(sumOf, []), isOvertaken };
    };
  }

  #count(entry: TokenUsage, fields: Partial<TurnFields>): void {
    const { usage, unreported } = this.#turn.record.fields;
    this.#forClient = sumOf(this.#forClient, entry);
    this.#turn.set({ usage: sumOf(usage, entry), unreported: sumOf(unreported, entry), ...fields });
  }
}
