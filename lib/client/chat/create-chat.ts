import type { Chat, ChatOptions } from "../../../types/chat.js";
import { CHAT_RULES, checkOptions } from "../options.js";
import { PageChat } from "./page-chat.js";

/**
 * Creates one thread's chat for a page, in any framework. It keeps up with the server through reloads, dropped
 * connections, deploys and other tabs.
 *
 * @example
 * const chat = createChat({ client: createAguiClient({ endpoint: "/agui" }), threadId });
 * chat.subscribe(() => render(chat.getSnapshot()));
 * await chat.send("Refund order 7");
 */
export function createChat<State = Record<string, unknown>>(options: ChatOptions<State>): Chat<State> {
  checkOptions("createChat: options", options, CHAT_RULES, "client");
  return new PageChat(options) as Chat<State>;
}
