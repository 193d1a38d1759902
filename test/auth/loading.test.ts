import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";

const hook = `export function resolve(specifier, context, next) {
  if (specifier === "jose" || specifier === "openid-client") throw new Error("loaded " + specifier);
  return next(specifier, context);
}`;

const script = `
  import { register } from "node:module";
  register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
  const { createAguiMiddleware } = await import(${JSON.stringify(new URL("../../lib/index.ts", import.meta.url))});
  const rules = { issuer: "https://id.example.com/", audience: "agents" };
  const validators = [{ type: "jwks", ...rules }, { type: "introspect", clientId: "server", ...rules }];
  await createAguiMiddleware({ auth: { validators }, agent() {} }).close();
  await import("jose").catch((error) => console.log(error.message));
`;

describe("start-up", () => {
  it("loads neither jose nor openid-client", async () => {
    const { stdout } = await promisify(execFile)(process.execPath, [
      "--import=tsx",
      "--input-type=module",
      "--eval",
      script,
    ]);
    // Only the script's own import, which shows that the trap works, is caught.
    assert.equal(stdout, "loaded jose\n");
  });
});
