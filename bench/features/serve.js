/** Builds a feature in the child process, loading no other feature's file. */
export async function create({ file, name, size, facts }) {
  const { groups } = await import(`./${file}.js`);
  const feature = groups.flatMap(({ features }) => features).find((candidate) => candidate.name === name);
  return feature.serve(size, facts);
}
