import type { AguiOptions } from "../../types/options.js";
import type { RunInput } from "../../types/protocol.js";
import { legacy } from "./legacy.js";
import { nexus } from "./nexus.js";
import { current, type Profile } from "./profile.js";

export function chooseProfile(option: AguiOptions["profile"], { protocolVersion }: RunInput): Profile {
  if (option === "nexus") return nexus;
  return protocolVersion === undefined || protocolVersion.startsWith("0.") ? legacy : current;
}
