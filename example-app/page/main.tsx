import "./no-eval.js";
import { randomUUID } from "@ag-ui/client";
import { render } from "preact";
import { useEffect, useReducer, useState } from "preact/hooks";
import type { Me, Order } from "../shared.js";
import { Chat } from "./chat.js";
import { Conversation } from "./conversation.js";
import { Orders, Tasks, Timeline } from "./panels.js";

/** The thread's id lives in the address, so that a reload finds it. It is no secret: threads belong to their user. */
function threadId(): string {
  const id = new URLSearchParams(location.search).get("thread") || randomUUID();
  history.replaceState(null, "", `?${new URLSearchParams({ thread: id })}`);
  return id;
}

/** Reads one of the app's own routes, again whenever `version` changes. A failure leaves the last answer showing. */
function useApi<T>(path: string, version?: unknown): T | undefined {
  const [value, setValue] = useState<T>();
  useEffect(() => {
    fetch(path).then(async (response) => response.ok && setValue(await response.json()), console.warn);
  }, [path, version]);
  return value;
}

function App() {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const [conversation] = useState(() => new Conversation(threadId(), redraw));
  useEffect(() => void conversation.restore(), [conversation]);
  const me = useApi<Me>("/api/me");
  const orders = useApi<Order[]>("/api/orders", conversation.busy);

  return (
    <>
      <header>
        <img src="/icon.svg" alt="" width="26" height="26" />
        <h1>Order desk</h1>
        {me && <span class="badge">{me.model}</span>}
        <a class="button" href="/">
          New chat
        </a>
        <form method="post" action="/logout">
          <span>{me?.name}</span>
          <button>Sign out</button>
        </form>
      </header>
      <Chat conversation={conversation} />
      <aside>
        <Orders orders={orders ?? []} />
        <Tasks conversation={conversation} />
        <Timeline rows={conversation.timeline} />
      </aside>
    </>
  );
}

render(<App />, document.body);
