import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";

/** A server on loopback with no handler yet, since some handlers need to know their own address. */
export async function listen(port = 0): Promise<{ server: Server; origin: string }> {
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening");
  return { server, origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
