import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** Starts the Chromium at `CHROMIUM_PATH`, or else the one on `PATH`. */
export function launchChromium() {
  const { CHROMIUM_PATH, PATH = "" } = process.env;
  const onPath = PATH.split(delimiter).flatMap((folder) => [
    join(folder, "chromium"),
    join(folder, "chromium-browser"),
  ]);
  const executablePath = CHROMIUM_PATH || onPath.find(existsSync);
  if (!executablePath) throw new Error("This suite needs Chromium: put `chromium` on PATH, or set CHROMIUM_PATH.");
  return chromium.launch({ executablePath, args: FLAGS });
}
