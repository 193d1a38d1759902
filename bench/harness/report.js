/** Three significant digits, or nothing for a figure that was not measured. */
export const figure = (value) =>
  Number.isFinite(value) ? value.toLocaleString("en-US", { maximumSignificantDigits: 3 }) : "";

export const withoutUnit = (label) => label.replace(/, [^,]*$/, "");

/** A cost may grow this much faster than its input, for noise and caches, before it is marked. */
const LEEWAY = 1.5;

export const isSuperlinear = (usual, large, inputTimes) => large / usual > LEEWAY * inputTimes;

export function growth(usual, large, inputTimes) {
  if (!usual || large === undefined) return "";
  return `${figure(large / usual)}x${isSuperlinear(usual, large, inputTimes) ? ", **grows faster than its input**" : ""}`;
}

const verdict = (text, met) => `${text}, ${met ? "met" : "**missed**"}`;

/** A target judges our figure, given the others in its row. It says nothing when one that it needs was filtered out. */
export const timesUnder = (times, peer, label = peer) => ({
  label: times === 1 ? `no worse than ${label}` : `${times}x under ${label}`,
  judge: (ours, row) => (row[peer] ? verdict(`${figure(row[peer] / ours)}x`, row[peer] / ours >= times) : ""),
});

export const timesUnderBest = (times, peers) => ({
  label: `${times}x under the best`,
  judge: (ours, row) => timesUnder(times, "best").judge(ours, { best: Math.min(...peers.map((peer) => row[peer])) }),
});

/** For a feature at its larger size, which is also given its figure at the usual one. */
export const growsAtMost = (times) => ({
  label: `at most ${times}x the usual size's`,
  judge: (large, _, usual) => verdict(`${figure(large / usual)}x`, large / usual <= times),
});

export const within = (percent, peer, label = peer) => ({
  label: `within ${percent}% of ${label}`,
  judge(ours, row) {
    const extra = 100 * (ours / row[peer] - 1);
    return row[peer] ? verdict(`${extra < 0 ? "" : "+"}${extra.toFixed(1)}%`, extra <= percent) : "";
  },
});

export const atMost = (limit, unit = "") => ({
  label: `at most ${limit} ${unit}`.trim(),
  judge: (ours) => verdict(figure(ours), ours <= limit),
});

/** Prints a Markdown table under its heading, unless it has no rows. */
export function printTable(title, head, rows) {
  if (rows.length === 0) return;
  const widths = head.map((cell, column) => Math.max(3, cell.length, ...rows.map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  const rule = widths.map((width) => "-".repeat(width));
  console.log(`\n### ${title}\n\n${[head, rule, ...rows].map(line).join("\n")}`);
}
