/** Reads the environment variable that the option at `where` names. */
export function secretFromEnv(name: string, where: string): string {
  const secret = process.env[name];
  if (!secret) throw new TypeError(`${where} names the environment variable ${name}, which is unset or empty`);
  return secret;
}
