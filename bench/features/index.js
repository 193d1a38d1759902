// A group is `{ name, sizes, counts, features }`: its features are interleaved at both sizes, which count `counts`. It
// may have `settings`, its own way to `compare`, and `fixture(size, index)`, which resolves to `{ facts, stop }`.
//
// A feature is `{ name, label, serve, sample, targets }`. `serve(size, facts)` builds it in the child process,
// `sample(size, fixture)` makes the function that measures it from the parent, and `targets` has an entry for each size.
// One whose sample has several figures has `parts`, each with its `label` and `targets`. `replicas` is how many serve it.
import { compare } from "../harness/rounds.js";

const FILES = ["waiting", "rejoin", "state", "memory", "validators", "client", "redis", "providers", "scaling"];
const SERVE = new URL("serve.js", import.meta.url).href;

export const GROUPS = [];
for (const file of FILES) GROUPS.push(...(await import(`./${file}.js`)).groups.map((group) => ({ ...group, file })));

export const FEATURES = GROUPS.flatMap(({ features }) => features);

/** Resolves to a row of figures, by name, for each of the group's sizes. */
export async function measureGroup(group, features, sizes, settings) {
  const fixtures = [];
  try {
    for (const [index, size] of sizes.entries()) fixtures.push(await group.fixture?.(size, index));
    const trials = features.flatMap(({ name, sample, replicas }) =>
      sizes.map((size, index) => ({
        name: `${name} ${size}`,
        spec: { module: SERVE, params: { file: group.file, name, size, facts: fixtures[index]?.facts } },
        replicas,
        sample: sample(size, fixtures[index]),
      })),
    );
    const medians = await (group.compare ?? compare)(group.name, trials, settings);
    return sizes.map((size) => Object.fromEntries(features.map(({ name }) => [name, medians[`${name} ${size}`]])));
  } finally {
    for (const fixture of fixtures) await fixture?.stop?.();
  }
}
