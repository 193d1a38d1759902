import type { RemoteThreadListAdapter } from "@assistant-ui/core";
import { useRemoteThreadListRuntime } from "@assistant-ui/core/react";
import { useAgUiRuntime } from "@assistant-ui/react-ag-ui";
import { useAuiState } from "@assistant-ui/store";
import { type AguiClient, createAguiClient, type ThreadSummary } from "agui-middleware/client";
import { createAssistantStream } from "assistant-stream";
import { useMemo } from "react";
import { openThread } from "./assistant-ui-thread.js";

const toItem = ({ id, name, archived }: ThreadSummary) =>
  ({ remoteId: id, title: name ?? undefined, status: archived ? "archived" : "regular" }) as const;

function threadListOf(server: AguiClient): RemoteThreadListAdapter {
  async function fetch(id: string) {
    const thread = await server.getThread(id, { limit: 1 });
    if (!thread) throw new Error("There is no such thread.");
    return toItem(thread);
  }
  return {
    fetch,
    async list({ after } = {}) {
      const { threads, nextCursor } = await server.listThreads({ cursor: after, includeArchived: true });
      return { threads: threads.map(toItem), nextCursor: nextCursor ?? undefined };
    },
    // The first run makes the thread, and the server names it after the first message.
    initialize: (id) => Promise.resolve({ remoteId: id }),
    async generateTitle(id) {
      const { title = "" } = await fetch(id);
      return createAssistantStream((stream) => stream.appendText(title));
    },
    rename: async (id, name) => void (await server.updateThread(id, { name })),
    archive: async (id) => void (await server.updateThread(id, { archived: true })),
    unarchive: async (id) => void (await server.updateThread(id, { archived: false })),
    delete: async (id) => void (await server.deleteThread(id)),
  };
}

/** The runtime for `<AssistantRuntimeProvider>`, with the user's threads as its list. */
export function useThreadsRuntime(endpoint: string, bearerToken: string) {
  const server = useMemo(() => createAguiClient({ endpoint, bearerToken }), [endpoint, bearerToken]);
  return useRemoteThreadListRuntime({
    adapter: useMemo(() => threadListOf(server), [server]),
    runtimeHook: function useThreadRuntime() {
      const threadId = useAuiState(({ threadListItem }) => threadListItem.remoteId ?? threadListItem.id);
      return useAgUiRuntime(useMemo(() => openThread(endpoint, bearerToken, threadId), [threadId, server]));
    },
  });
}
