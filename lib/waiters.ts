/** Code that is awaiting the next time that something happens. */
export class Waiters {
  #waiting?: (() => void)[];

  wait(): Promise<void> {
    return new Promise((resolve) => (this.#waiting ??= []).push(resolve));
  }

  wake(): void {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    waiting?.forEach((resolve) => resolve());
  }
}
