import { AsyncLocalStorage } from "node:async_hooks";
import { digest } from "../identity.js";
import { toJson } from "../protocol/json.js";
import type { ThreadLog } from "../thread-log/thread-log.js";
import { Agenda, type Task } from "./agenda.js";
import { type Around, type Attempt, isWork, type Operation } from "./operation.js";
import { cutOff, failed, type Outcome, settle, succeeded } from "./outcome.js";
import { Node, type Note, readRecording, type Recording } from "./recording.js";

/** What a journal tells its turn. */
export interface JournalListener<Item> {
  /** Something that was recorded is to be applied again. It is `unfinished` if the operation that wrote it will never end. */
  replay(item: Item, unfinished: boolean): void;
  /** The replay is over. These are the keys of the open waits that the loop still has a use for. */
  caughtUp(waitKeys: Set<string>): void;
  /** A step or a tool is about to be set to work. */
  began(): void;
  /** An operation has finished for the first time. */
  progressed(): void;
  diverged(operation: string, why: string): void;
  /** A step has the name of one that is over, and only their timing put them in that order, unless one chain began both. */
  doubtful(operation: string): void;
}

/** How long a replay waits for a loop that has something new to do, but has not come back to all that it was waiting for. */
const STUCK_MS = 5000;

/** The operation that the running code is inside. */
const inside = new AsyncLocalStorage<{ journal: Pick<Journal<never>, "turnId" | "around">; node: Node }>();

const never = <T>() => new Promise<T>(() => undefined);

/** For a tool of our own: has an operation recorded, and not shown, if the running code is part of this durable turn. */
export function record<T>(turnId: string | undefined, operation: Operation, work: () => Promise<T>): Promise<T> {
  const journal = inside.getStore()?.journal;
  return journal && journal.turnId === turnId ? journal.around(operation, work) : work();
}

export const foreignNote = <Item>(item: Item): string => JSON.stringify({ item } satisfies Note<Item>);

/**
 * Records a turn's operations, and replays them to a loop that is run again. A replay gives each operation what it gave
 * before, in the order in which it did, and applies again what each wrote. What the loop writes itself, it writes again.
 */
export class Journal<Item> {
  /** Whether the loop has yet to get back to where it was. */
  replaying: boolean;
  /** Called when an operation's end has been noted, before the loop hears of it. */
  onEnd?: (operation: string) => void;
  readonly turnId: string;
  readonly #log: ThreadLog;
  readonly #listener: JournalListener<Item>;
  readonly #recording: Recording<Item>;
  readonly #agenda = new Agenda(
    (position) => this.#replayUpTo(position),
    () => this.#choose(),
  );
  /** The operations that the loop must come back to before the replay is over. */
  readonly #awaited: Set<Node>;
  readonly #running = new Set<Node>();
  /** The operations that are being repeated, and had begun others. */
  readonly #reentered = new Set<Node>();
  /** The steps that the loop began after it awaited something unrecorded, the latest of each name, with the moment at which it did. */
  readonly #loose = new Map<string, { node: Node; moment: number; isOver?: true }>();
  #replayed = 0;
  /** Adjacent deltas of one operation, until something else is recorded. */
  #held?: { by: number | undefined; item: Item };
  #state: "open" | "pausing" | "closed" | "left" = "open";
  #reason?: Error;
  #stuckTimer?: NodeJS.Timeout;

  /** `merge` returns one item that does what two do, if there is one. */
  constructor(
    log: ThreadLog,
    turnId: string,
    listener: JournalListener<Item>,
    readonly merge: (one: Item, next: Item) => Item | undefined,
    replaying: boolean,
  ) {
    this.#log = log;
    this.turnId = turnId;
    this.#listener = listener;
    this.replaying = replaying;
    const { waits, last } = (this.#recording = readRecording((replaying && log.journals.get(turnId)) || []));
    this.#awaited = new Set(last ? [last, ...waits] : []);
  }

  /** Whether the turn could go on elsewhere with nothing lost: all that it is doing is waiting. */
  get isAtRest(): boolean {
    return this.#agenda.isIdle && !this.isWorking;
  }

  /** Whether a crash would cut off a step, a tool or a model. */
  get isWorking(): boolean {
    return [...this.#running].some((node) => isWork(node.kind) && (node.once || node.awaited === 0));
  }

  /** The kinds of the steps, tools and models that are at work, and not themselves waiting. */
  get atWork(): Operation["kind"][] {
    return [...this.#running].flatMap(({ kind, awaited }) => (isWork(kind) && awaited === 0 ? kind : []));
  }

  /** Whether the loop has been handed all that is due, and so has begun all that it is going to. */
  get isQuiet(): boolean {
    return this.#agenda.isIdle;
  }

  get hasLeft(): boolean {
    return this.#state === "left";
  }

  /** Whether the running code is the loop itself, and not a step or a tool. */
  get isOutsideWork(): boolean {
    let node = this.#current;
    while (node && node.kind !== "step" && node.kind !== "execute") node = node.parent;
    return node === undefined;
  }

  /** Whether what the running code writes has been applied from the journal, and must not be again. */
  get isSilent(): boolean {
    return this.#current?.silentUntil !== undefined;
  }

  /** Whether the running code is only doing again what others have heard of before. */
  get isRepeating(): boolean {
    return this.isSilent || (this.replaying && this.isInLoop);
  }

  /** Whether the running code is outside every operation, so that a replay runs it again. */
  get isInLoop(): boolean {
    return this.#current === this.#recording.root;
  }

  /** Whether the operation that the running code is inside had one of this kind, before it was cut off. */
  hasRecorded(kind: Operation["kind"]): boolean {
    return [...(this.#current?.recorded?.values() ?? [])].some((node) => node.kind === kind);
  }

  /** Applies what happened before the loop's first operation. */
  begin(): void {
    const [first] = this.#recording.root.recorded?.values() ?? [];
    this.#replayUpTo(first?.begunAt ?? Infinity);
  }

  /** Runs the loop. */
  run<T>(loop: () => T): T {
    this.#agenda.isOnTask = true;
    this.#agenda.watch();
    return inside.run({ journal: this, node: this.#recording.root }, loop);
  }

  /** Has what `write` writes count as the loop's own, wherever it is called: it is not recorded, and a replay writes it again. */
  asLoop(write: () => void): void {
    inside.run({ journal: this, node: this.#recording.root }, write);
  }

  /** Records something that the agent wrote. */
  wrote(item: Item): void {
    const node = this.#current;
    if (node !== this.#recording.root) this.#add(item, node && this.#running.has(node) ? node.number : undefined);
  }

  /** Records something that happened to the turn from outside. */
  happened(item: Item): void {
    this.#note(foreignNote(item));
  }

  readonly around: Around = async (operation, work) => {
    const node = this.#claim(operation);
    if (!node) return never();
    const parent = node.parent as Node;
    parent.awaited++;
    let { outcome } = node;
    if (outcome) await this.#agenda.turnOf(node.endedAt);
    else {
      const text = await this.#attempt(node, operation, work);
      await this.#agenda.turnOf(undefined, { early: true });
      if (this.#reason) throw this.#reason;
      this.#note(`{"end":${node.number},"outcome":${text}}`);
      this.#running.delete(node);
      outcome = JSON.parse(text) as Outcome;
      if (isWork(operation.kind) && this.#state !== "closed") {
        this.#listener.progressed();
        // Not awaited: whatever must not happen before this is stored awaits the commit that it begins with.
        void this.#log.stored();
      }
      this.onEnd?.(node.name);
      if (this.hasLeft) return never();
    }
    parent.awaited--;
    if (parent.silentUntil === node) parent.silentUntil = undefined;
    const loose = this.#loose.get(operation.name);
    if (loose?.node === node) loose.isOver = true;
    return settle(outcome);
  };

  /** Ends the replay now. */
  catchUp(): void {
    if (!this.replaying) return;
    clearTimeout(this.#stuckTimer);
    this.#replayUpTo(Infinity);
    this.replaying = false;
    const wanted = this.#recording.waits.filter(({ top }) => top.claimed);
    this.#listener.caughtUp(new Set(wanted.map((node) => this.#keyOf(node))));
    this.#agenda.watch();
  }

  /** Lets no more work begin, but for what is part of an operation that cannot be repeated. */
  pause(): void {
    if (this.#state === "open") this.#state = "pausing";
  }

  /** The turn has ended, and nothing more is recorded. If it was cut short, operations reject with `reason`. */
  close(reason?: Error): void {
    clearTimeout(this.#stuckTimer);
    if (this.#state === "left") return;
    this.#state = "closed";
    this.#reason = reason;
    this.replaying = false;
    this.#replayed = Infinity;
    this.#agenda.watch();
  }

  /** The turn is leaving this process, so nothing that its loop awaits may settle. */
  abandon(): void {
    clearTimeout(this.#stuckTimer);
    this.#state = "left";
    this.#agenda.stop();
  }

  get #current(): Node | undefined {
    const context = inside.getStore();
    return context?.journal === this ? context.node : undefined;
  }

  #keyOf(node: Node): string {
    return digest([this.turnId, ...node.path]);
  }

  /** Finds an operation's record, or makes it a new one. Returns nothing if the record is not its own. */
  #claim({ kind, name, input, once = false }: Operation): Node | undefined {
    if (this.#state === "left") return undefined;
    if (this.#reason) throw this.#reason;
    const parent = this.#current ?? this.#recording.root;
    const label = `${kind} ${JSON.stringify(name)}`;
    const count = parent.counts?.get(label) ?? 0;
    (parent.counts ??= new Map()).set(label, count + 1);
    const key = `${label} ${count}`;
    const check = input === undefined ? undefined : digest(input).slice(0, 16);
    const recorded = parent.recorded?.get(key);
    if (recorded && (recorded.check !== check || recorded.ambiguous)) {
      const why = recorded.ambiguous
        ? "it ran beside a step of the same name, and what began each was not recorded, so they cannot be told apart"
        : `its ${kind === "ask" ? "prompt is" : "arguments are"} not what was recorded`;
      this.abandon();
      this.#listener.diverged(recorded.name, why);
      return undefined;
    }
    const node = recorded ?? Object.assign(new Node(this.#recording.count++, key, parent), { check });
    parent.recorded?.delete(key);
    node.claimed = true;
    node.once ||= once;
    this.#awaited.delete(node);
    // Not at once: what the parent wrote between asking for an operation and its beginning is recorded too.
    if (!node.outcome && parent.silentUntil === node)
      void this.#agenda.turnOf(node.begunAt).then(() => (parent.silentUntil = undefined));
    if (!recorded && kind === "step" && !parent.parent && !this.#agenda.isOnTask) {
      const moment = this.#agenda.rests + (this.#agenda.isIdle ? 1 : 0);
      const namesake = this.#loose.get(name);
      if (namesake?.isOver) this.#listener.doubtful(node.name);
      else node.ambiguous = (namesake?.moment ?? moment) !== moment;
      this.#loose.set(name, { node, moment });
    }
    return node;
  }

  /** Resolves to the operation's outcome, as JSON. */
  async #attempt(node: Node, operation: Operation, work: (attempt: Attempt) => Promise<unknown>): Promise<string> {
    const { number: begin, parent, key, check, once, ambiguous, begunAt } = node;
    const isRepeat = begunAt !== undefined;
    const isStep = operation.kind === "step" || operation.kind === "execute";
    // One that has children is entered again in its place, since the replay goes on inside it.
    await this.#agenda.turnOf(node.recorded && !once ? begunAt : undefined, {
      early: isStep,
      departs: !isRepeat && !parent?.parent,
    });
    if (isRepeat && once) return cutOff(operation);
    if (this.#state === "pausing" && isWork(operation.kind) && !this.#isInsideOnce(node)) return never();

    this.#running.add(node);
    if (isStep) this.#listener.began();
    if (node.recorded) this.#reentered.add(node);
    const note = {
      begin,
      parent: parent?.number ?? 0,
      key,
      check,
      once: once || undefined,
      ambiguous: ambiguous || undefined,
    };
    this.#note(JSON.stringify(note satisfies Note<Item>));
    // The one commit that a step waits for. It also carries the result of the step before.
    if (isStep && !(await this.#log.stored()) && !this.#reason) return never();
    if (this.#state === "left") return never();
    if (this.#reason) throw this.#reason;
    const keyOf = () => this.#keyOf(node);
    const attempt = {
      isRepeat,
      get key() {
        return keyOf();
      },
    };
    try {
      return succeeded(operation, await inside.run({ journal: this, node }, work, attempt));
    } catch (error) {
      return failed(error);
    } finally {
      this.#reentered.delete(node);
    }
  }

  #isInsideOnce({ parent }: Node): boolean {
    return parent !== undefined && (parent.once || this.#isInsideOnce(parent));
  }

  /** Takes the next task that has no record, when none that has one is due. */
  #choose(): Task | undefined {
    const { fresh } = this.#agenda;
    if (!this.replaying) return fresh.shift();
    // Nothing new may be written ahead of what is recorded, while an operation is on its way back to that.
    const isUnderWay = [...this.#reentered].some(({ recorded, awaited }) => recorded?.size && awaited === 0);
    const early = this.#awaited.size > 0 && !isUnderWay ? fresh.findIndex((task) => task.early) : -1;
    if (early >= 0) return fresh.splice(early, 1)[0];
    if (this.#awaited.size === 0 || (!isUnderWay && fresh.some((task) => task.departs))) this.catchUp();
    else if (fresh.length > 0) this.#stuckTimer ??= setTimeout(() => this.catchUp(), STUCK_MS).unref();
    return undefined;
  }

  #replayUpTo(position: number): void {
    const { items } = this.#recording;
    for (let next; (next = items[this.#replayed]) && next.position < position; this.#replayed++)
      this.#listener.replay(next.item, next.unfinished);
    if (position === Infinity) items.length = 0;
  }

  #add(item: Item, by: number | undefined): void {
    const held = this.#held;
    const merged = held && held.by === by && this.merge(held.item, item);
    if (merged) held.item = merged;
    else if (by !== undefined && this.merge(item, item)) {
      this.#release();
      this.#held = { by, item: toJson(item) };
    } else this.#note(JSON.stringify({ item, by } satisfies Note<Item>));
  }

  #release(): void {
    const held = this.#held;
    this.#held = undefined;
    if (held) this.#note(JSON.stringify(held satisfies Note<Item>));
  }

  #note(text: string): void {
    if (this.#state === "closed" || this.#state === "left") return;
    this.#release();
    this.#log.note(this.turnId, text);
  }
}
