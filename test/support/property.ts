/** A fixed seed and a quick run. To search further: `PROPERTY_SEED=7 PROPERTY_RUNS=2000 npx mocha --timeout 0 FILE`. */
export const searching = (numRuns) => ({
  seed: Number(process.env.PROPERTY_SEED ?? 1),
  numRuns: Number(process.env.PROPERTY_RUNS ?? numRuns),
});
