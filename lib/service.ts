import { randomBytes, randomUUID } from "node:crypto";
import type { UserMessage } from "@ag-ui/core";
import type { ResponseEvent } from "../types/bus.js";
import type { InboxPage } from "../types/inbox.js";
import type { Principal } from "../types/principal.js";
import type {
  Notice,
  PageOptions,
  ThreadChanges,
  ThreadDetails,
  ThreadPage,
  ThreadQuery,
  ThreadSummary,
  TurnStart,
} from "../types/threads.js";
import { adapterFor } from "./agent/adapter.js";
import { busHost } from "./bridge/bus-host.js";
import { listen } from "./bridge/listen.js";
import { Channel } from "./bus/channel.js";
import { createBus } from "./bus/create-bus.js";
import { inCleanContext } from "./clean-context.js";
import type { Log } from "./log.js";
import { checkCloseOptions, type Settings } from "./options/settings.js";
import { toJson } from "./protocol/json.js";
import { ignore } from "./store/shared.js";
import { callerSpan } from "./telemetry/spans.js";
import { noSuchRequest, respond } from "./threads/answer.js";
import { findRequest, keysOf, listInbox, listThreads } from "./threads/find.js";
import { type Address, addressOf, ownerOf } from "./threads/request.js";
import { Threads } from "./threads/threads.js";
import { Identities } from "./turns/identities.js";
import type { Runtime } from "./turns/runtime.js";
import { newTurnId } from "./turns/turn-id.js";

const DEFAULT_GRACE_MS = 5000;

/** Everything behind the HTTP edge, wired together. Its methods take what has been checked, for a caller who has been verified. */
export class Service {
  readonly threads: Threads;
  readonly settings: Settings;
  readonly #runtime: Runtime;
  readonly #isShared: boolean;
  #closing?: Promise<void>;

  /** `isShared` is whether everyone is one identity, so that callers have no shares of the limits. */
  constructor(settings: Settings, log: Log, isShared: boolean, now: () => number = () => Date.now()) {
    const channel = new Channel(
      settings.bus ?? createBus({ logger: settings.logger }),
      log,
      settings.bus !== undefined,
    );
    const host = settings.agent ? adapterFor(settings.agent) : busHost(channel);
    this.settings = settings;
    this.#isShared = isShared;
    this.#runtime = {
      settings,
      log,
      channel,
      now,
      identities: new Identities(channel, settings.limits.turns),
      instance: `${randomBytes(9).toString("base64url")}-`,
      oneWaitPerRun: settings.profile === "nexus",
      canResume: () => host.canResume,
      onLateResult: (sessionId, callId, result) =>
        inCleanContext(() => void this.threads.handle({ kind: "result", sessionId, callId, result }).catch(ignore)),
    };
    this.threads = new Threads(this.#runtime, host);
    listen(this.#runtime, this.threads.turns, (sessionId, response) => this.#respond(sessionId, response));
  }

  addressOf(principal: Principal | undefined, threadId: string): Address {
    return addressOf(this.settings, principal, threadId, this.#isShared);
  }

  listThreads(
    principal: Principal | undefined,
    options: PageOptions & { includeArchived?: boolean },
  ): Promise<ThreadPage> {
    return listThreads(this.threads, this.settings.name, ownerOf(this.settings.threadScope, principal), options);
  }

  async getThread(address: Address, query: ThreadQuery): Promise<ThreadDetails | undefined> {
    return ((await this.threads.handle({ ...address, kind: "read", query })) as ThreadDetails | null) ?? undefined;
  }

  async updateThread(address: Address, changes: ThreadChanges): Promise<ThreadSummary | undefined> {
    return ((await this.threads.handle({ ...address, kind: "update", changes })) as ThreadSummary | null) ?? undefined;
  }

  async deleteThread(address: Address): Promise<boolean> {
    return (await this.threads.handle({ ...address, kind: "delete" })) === true;
  }

  /** Under a `threadScope` a person's own list is everyone's, so it is those that they have written to that go. */
  async deleteThreads(principal: Principal | undefined): Promise<number> {
    const { lists } = this.threads;
    const own = lists.allOf(ownerOf(undefined, principal));
    let count = 0;
    for await (const sessionId of keysOf(this.threads, principal ? [...own, lists.writtenBy(principal)] : own))
      if (await this.deleteThread({ sessionId })) count++;
    return count;
  }

  async appendMessage(
    address: Address,
    { id = randomUUID(), role = "assistant", ...fields }: Notice,
  ): Promise<{ id: string }> {
    await this.threads.handle({ ...address, kind: "notice", message: toJson({ id, role, ...fields }) });
    return { id };
  }

  async startTurn(address: Address, { input, forwardedProps }: TurnStart): Promise<{ turnId: string }> {
    const turnId = newTurnId(this.#runtime, `${this.settings.name}:${address.sessionId}`);
    const message: UserMessage = { id: randomUUID(), role: "user", content: toJson(input) };
    await this.threads.handle({
      ...address,
      trace: callerSpan(),
      kind: "start",
      turnId,
      message,
      forwardedProps: toJson(forwardedProps),
    });
    return { turnId };
  }

  listInbox(principal: Principal | undefined, options: PageOptions): Promise<InboxPage> {
    return listInbox(this.threads, principal, options, this.#runtime.now());
  }

  /** With no `reply`, the request is withdrawn. */
  async answer(id: string, by: Principal | "host" | undefined, reply?: { payload: unknown }): Promise<void> {
    const sessionId = await findRequest(this.threads, id);
    if (sessionId === undefined) throw noSuchRequest();
    const byOwner = by === "host" ? undefined : ownerOf(this.settings.threadScope, by);
    // What the answer sets going is the requester's work, and must not see the context of whoever answered.
    await inCleanContext(() => this.threads.handle({ kind: "answer", sessionId, id, by, byOwner, reply }));
  }

  async close(options: { graceMs?: number } = {}): Promise<void> {
    checkCloseOptions(options);
    this.#closing ??= inCleanContext(() => this.threads.close(options.graceMs ?? DEFAULT_GRACE_MS)).then(() => {
      this.#runtime.identities.close();
      this.#runtime.channel.close();
    });
    return this.#closing;
  }

  #respond(sessionId: string, response: ResponseEvent): void {
    const { turnId, id } = response;
    const refused = (reason: unknown) =>
      reason === true || this.#runtime.log.warn({ turnId, id, reason }, "an answer by another channel was refused");
    inCleanContext(() => {
      // A host that has the turn goes on at once, and may `await live.save()`, which must find the answer there.
      const thread = this.threads.withTurn(turnId);
      if (thread) return void refused(respond(thread, response));
      this.threads
        .handle({ kind: "respond", sessionId, response })
        .then(refused, (error: Error) => refused(error.message));
    });
  }
}
