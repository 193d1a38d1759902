import { inParallel } from "./connections.js";
import { cpuUs } from "./cpu.js";
import { saveProfile } from "./profile.js";
import { startSubject, withSubject } from "./subject.js";

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Makes a sample of CPU microseconds per unit in the subject. `work` resolves to
 * the units that it did, and is repeated until the subject has spent the budget, or this process three times that.
 */
export const cpuPerUnit = (work) => async (subject, budgetMs) => {
  const ownLimitUs = cpuUs() + 3000 * budgetMs;
  const before = await subject.call("cpuUs");
  let units = 0;
  let spentUs;
  do {
    units += await work(subject);
    spentUs = (await subject.call("cpuUs")) - before;
  } while (spentUs < budgetMs * 1000 && cpuUs() < ownLimitUs);
  return spentUs / units;
};

/** The same for each `task(client)`, a few at a time. */
export const cpuPerTask = (task, count = 4) =>
  cpuPerUnit(async ({ client }) => (await inParallel(count, 16, () => task(client))).length);

/** Samples each of `trials` in every round, starting one further along each time, and resolves to their medians. */
export async function interleave(title, trials, rounds, sample) {
  const samples = trials.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (let step = 0; step < trials.length; step++) {
      const index = (round + step) % trials.length;
      samples[index].push(await sample(trials[index], index));
    }
  }
  trials.forEach(({ name }, index) => {
    console.error(`${title} ${name}: ${samples[index].map((value) => +value.toPrecision(3)).join(" ")}`);
  });
  return Object.fromEntries(trials.map(({ name }, index) => [name, median(samples[index])]));
}

/** Gives each trial, `{ name, spec, sample }`, a process of its own, warms it up, and then interleaves them. */
export async function compare(title, trials, { rounds, warmUpMs, roundMs, profile }) {
  const subjects = [];
  try {
    for (const { spec, sample } of trials) {
      subjects.push(await startSubject(spec));
      await sample(subjects.at(-1), warmUpMs);
    }
    if (profile) for (const subject of subjects) await subject.call("startProfile");
    const medians = await interleave(title, trials, rounds, ({ sample }, index) => sample(subjects[index], roundMs));
    if (profile) {
      for (const [index, { name }] of trials.entries()) {
        await saveProfile(`${title}-${name}`, await subjects[index].call("stopProfile"));
      }
    }
    return medians;
  } finally {
    await Promise.all(subjects.map((subject) => subject.stop()));
  }
}

/** The same, with a new process for each sample and no warm-up. */
export const compareFresh = (title, trials, { rounds }) =>
  interleave(title, trials, rounds, ({ spec, sample }) => withSubject(spec, sample));
