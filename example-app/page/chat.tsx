import { useEffect, useRef, useState } from "preact/hooks";
import type { Conversation } from "./conversation.js";
import { InterruptCard } from "./interrupts.js";
import { Messages } from "./messages.js";

const PROMPTS = [
  ["Show order 1001", "Reasoning and a server tool"],
  ["Refund an order", "A question, then an approval"],
  ["Where is order 1002?", "Delegation to another agent"],
  ["Remind me to restock", "Shared state"],
  ["Use the dark theme", "A tool that runs in this page"],
  ["Explain returns", "A long answer to stop or reload"],
] as const;

export function Chat({ conversation }: { conversation: Conversation }) {
  const { agent, answers, busy, notice } = conversation;
  const [draft, setDraft] = useState("");
  const input = useRef<HTMLInputElement>(null);
  const waiting = agent.pendingInterrupts.length > 0;
  const interrupt = agent.pendingInterrupts.find(({ id }) => !answers.has(id));
  const idle = !busy && !waiting;
  const empty = agent.messages.length === 0;

  // A card or button that had the focus has just gone, and would leave a keyboard user nowhere.
  useEffect(() => {
    if (!interrupt && document.activeElement === document.body) input.current?.focus();
  }, [interrupt, idle]);

  function send(text: string) {
    if (!idle || !text.trim()) return;
    void conversation.send(text.trim());
    input.current?.focus();
  }

  return (
    <main>
      <div class="scroller" tabIndex={0} role="log" aria-label="Conversation" aria-busy={busy}>
        <div class="transcript">
          {empty && (
            <div class="welcome">
              <h2>What can I do for you?</h2>
              <p>Type a request, or try one of these.</p>
            </div>
          )}
          <Messages messages={agent.messages} conversation={conversation} />
          {interrupt && <InterruptCard key={interrupt.id} interrupt={interrupt} conversation={conversation} />}
          <p role="status">{notice || (busy && "Working…")}</p>
        </div>
      </div>
      <div class={empty ? "prompts large" : "prompts"} role="group" aria-label="Prompts to try">
        {PROMPTS.map(([text, shows]) => (
          <button key={text} disabled={!idle} onClick={() => send(text)}>
            {text}
            {empty && <small>{shows}</small>}
          </button>
        ))}
      </div>
      <form
        class="composer"
        onSubmit={(event) => {
          event.preventDefault();
          if (idle) setDraft("");
          send(draft);
        }}
      >
        <input
          ref={input}
          aria-label="Message"
          placeholder={interrupt ? "Answer above, or stop" : "Ask about an order"}
          autocomplete="off"
          value={draft}
          onInput={(event) => setDraft(event.currentTarget.value)}
        />
        {idle ? (
          <button key="send" class="primary">
            Send
          </button>
        ) : (
          <button key="stop" type="button" onClick={() => conversation.stop()}>
            Stop
          </button>
        )}
      </form>
    </main>
  );
}
