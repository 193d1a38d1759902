import { officialClient } from "../support/server.js";

/** A browser without the browser: it keeps cookies, follows redirects and lists the addresses that it `visited`. */
export function visitor(origin) {
  const cookies = new Map();
  const visited = [];

  async function request(address, init = {}) {
    const url = new URL(address, origin);
    visited.push(url);
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(url, { ...init, headers: { ...init.headers, cookie }, redirect: "manual" });
    for (const header of response.headers.getSetCookie()) cookies.set(.../^([^=]+)=([^;]*)/.exec(header).slice(1));
    const location = response.headers.get("location");
    return location ? request(new URL(location, url)) : response;
  }

  return {
    visited,
    request,
    get: async (path) => (await request(path)).json(),
    async signIn(account) {
      const chooser = await request("/");
      return request(chooser.url, { method: "POST", body: new URLSearchParams({ account }) });
    },
    client: (config = {}) => officialClient(`${origin}/agui/agent/desk/run`, { fetch: request, ...config }),
  };
}

export async function signedIn(origin, account) {
  const user = visitor(origin);
  await user.signIn(account);
  return user;
}
