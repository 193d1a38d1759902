const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Whether what is sent to `url` is safe from anyone on the network. */
export const isSecure = ({ protocol, hostname }: URL): boolean =>
  protocol === "https:" || (protocol === "http:" && LOOPBACK.test(hostname));

/** Parses an http or https URL, unless it is not one or holds a user name or password. */
export function httpUrl(value: string, base?: string): URL | undefined {
  const url = URL.canParse(value, base) ? new URL(value, base) : undefined;
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}

/** Parses a URL that credentials or keys travel over. The error names it by `where`, as its value may hold a secret. */
export function secureUrl(value: string, where: string, allowHttp = false): URL {
  if (!URL.canParse(value)) throw new TypeError(`${where} must be an absolute URL`);
  const url = new URL(value);
  if (!isSecure(url) && !(allowHttp && url.protocol === "http:"))
    throw new TypeError(`${where} must use https, or http on loopback`);
  if (url.username || url.password) throw new TypeError(`${where} must not hold a user name or password`);
  return url;
}

/** Parses the URL of an identity provider, as the host gave it. */
export function providerUrl(value: string, where: string, { allowHttp }: { allowHttp?: boolean }): URL {
  const url = secureUrl(value, where, true);
  if (allowHttp || isSecure(url)) return url;
  throw new TypeError(`${where} must use https, or http on loopback; on a network that you trust, set allowHttp`);
}
