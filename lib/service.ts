import { randomBytes } from "node:crypto";
import type { ThreadReference } from "../types/options.js";
import { attachAgent } from "./agent/adapter.js";
import { Channel } from "./bus/channel.js";
import { createBus } from "./bus/create-bus.js";
import type { Log } from "./log.js";
import { optionsChecker, strictObject, text } from "./options/check.js";
import { checkCloseOptions, type Settings } from "./options/settings.js";
import { Streams } from "./streams/streams.js";
import { Threads } from "./threads/threads.js";
import { Identities } from "./turns/identities.js";
import { listen } from "./turns/listen.js";
import { sessionIdOf } from "./turns/request.js";
import type { Runtime } from "./turns/turn.js";

const DEFAULT_GRACE_MS = 5000;

const checkReference = optionsChecker(
  "deleteThread",
  {
    if: { type: "object", required: ["sessionId"] },
    then: strictObject({ sessionId: text }),
    else: strictObject(
      { threadId: text, principal: { type: "object", properties: { id: text }, required: ["id", "issuer"] } },
      ["threadId"],
    ),
  },
  "thread",
);

/** Everything behind the HTTP edge, wired together: the bus, the turns, the store and the agent. */
export class Service {
  readonly threads: Threads;
  readonly #runtime: Runtime;
  #closing?: Promise<void>;

  constructor(settings: Settings, log: Log) {
    const channel = new Channel(settings.bus ?? createBus({ logger: settings.logger }), log);
    const runtime = (this.#runtime = {
      settings,
      log,
      channel,
      streams: new Streams(settings, log),
      identities: new Identities(channel, settings.limits.turns),
      turns: new Map(),
      turnPrefix: `turn-${randomBytes(9).toString("base64url")}-`,
      oneWaitPerRun: settings.profile === "nexus",
      closing: false,
      closed: false,
    });
    this.threads = new Threads(runtime);
    // The adapter checks its tools, so it comes first: a router that fails to start leaves no listener behind.
    if (settings.agent) attachAgent(settings.agent, channel, runtime.turnPrefix);
    listen(runtime);
  }

  async deleteThread(thread: ThreadReference): Promise<boolean> {
    checkReference(thread);
    const { settings } = this.#runtime;
    if ("sessionId" in thread) return this.threads.handle({ kind: "delete", sessionId: thread.sessionId });
    if (!thread.principal && settings.auth !== false) throw new TypeError("deleteThread: thread.principal is required");
    const principal = thread.principal && { scopes: [], claims: {}, ...thread.principal };
    return this.threads.handle({ kind: "delete", sessionId: sessionIdOf(settings, principal, thread.threadId) });
  }

  async close(options: { graceMs?: number } = {}): Promise<void> {
    checkCloseOptions(options);
    this.#closing ??= this.threads.close(options.graceMs ?? DEFAULT_GRACE_MS).then(() => {
      this.#runtime.identities.close();
      this.#runtime.channel.close();
    });
    return this.#closing;
  }
}
