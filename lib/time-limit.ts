/** Settles as `work` does, or rejects with `message` once `ms` have passed. The work itself is not stopped. */
export async function withinTime<T>(ms: number, message: string, work: () => T | PromiseLike<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(message)), ms);
  });
  try {
    return await Promise.race([work(), late]);
  } finally {
    clearTimeout(timer);
  }
}
