import { eventually, routesOf } from "./replicas.js";
import { input, serve, user } from "./server.js";

export const THREAD = { threadId: "t" };
export const YES = { freeText: "Yes" };

/** What the tests of one thread do to it, through a served router. */
export function onThread(served) {
  const thread = () => served.router.getThread(THREAD);
  const routes = routesOf(served.url);
  return {
    ...served,
    ...routes,
    thread,
    /** Sends a message after all that the thread has. */
    say: async (text, fields = {}) =>
      routes.post(input({ messages: [...((await thread())?.messages ?? []), user(text)], ...fields })),
    /** Answers the oldest request to someone else, as the host. */
    decide: async (payload) =>
      served.router.answer((await thread()).otherTurns[0].requestIds[0], { by: "host", payload }),
    settled: () =>
      eventually(
        async () => (await thread()).otherTurns.length === 0 && (await thread()).lastTurn?.status !== "running",
      ),
    async stop(runId) {
      const options = {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ runId }),
      };
      return (await (await fetch(`${served.url}/agent/default/stop/t`, options)).json()).stopped;
    },
  };
}

export const alone = async (options) => onThread(await serve(options));
