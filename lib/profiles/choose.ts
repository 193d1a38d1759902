import type { AguiOptions } from "../../types/options.js";
import type { RunInput } from "../../types/protocol.js";
import { legacy } from "./legacy.js";
import { nexus } from "./nexus.js";
import { current, type Profile } from "./profile.js";
import { isFromTanstack, tanstack } from "./tanstack.js";

export function chooseProfile(option: AguiOptions["profile"], { protocolVersion, messages }: RunInput): Profile {
  if (option === "nexus") return nexus;
  if (protocolVersion === undefined) return isFromTanstack(messages) ? tanstack : legacy;
  return protocolVersion.startsWith("0.") ? legacy : current;
}
