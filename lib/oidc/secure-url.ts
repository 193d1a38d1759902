const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Parses a URL that credentials or keys travel over. The error names it by `where`, as its value may hold a secret. */
export function secureUrl(value: string, where: string): URL {
  if (!URL.canParse(value)) throw new TypeError(`${where} must be an absolute URL`);
  const url = new URL(value);
  if (url.protocol !== "https:" && !(url.protocol === "http:" && LOOPBACK.test(url.hostname))) {
    throw new TypeError(`${where} must use https, or http on loopback`);
  }
  if (url.username || url.password) throw new TypeError(`${where} must not hold a user name or password`);
  return url;
}
