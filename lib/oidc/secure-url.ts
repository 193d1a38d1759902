const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Whether what is sent to `url` is safe from anyone on the network. */
export const isSecure = ({ protocol, hostname }: URL): boolean =>
  protocol === "https:" || (protocol === "http:" && LOOPBACK.test(hostname));

/** Parses a URL that credentials or keys travel over. The error names it by `where`, as its value may hold a secret. */
export function secureUrl(value: string, where: string): URL {
  if (!URL.canParse(value)) throw new TypeError(`${where} must be an absolute URL`);
  const url = new URL(value);
  if (!isSecure(url)) throw new TypeError(`${where} must use https, or http on loopback`);
  if (url.username || url.password) throw new TypeError(`${where} must not hold a user name or password`);
  return url;
}
