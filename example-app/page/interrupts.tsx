import type { Interrupt } from "@ag-ui/client";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Conversation } from "./conversation.js";

interface Props {
  interrupt: Interrupt;
  conversation: Conversation;
}

const resolve = ({ interrupt, conversation }: Props, payload: object) =>
  conversation.answer({ interruptId: interrupt.id, status: "resolved", payload });

/** The card takes the focus, and not its button, so that a stray Enter approves nothing. */
function Card(props: { kind: string; title?: string; onSubmit(fields: FormData): void; children: ComponentChildren }) {
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.focus(), []);
  return (
    <form
      ref={form}
      class="interrupt"
      tabIndex={-1}
      aria-label={props.kind}
      onSubmit={(event) => {
        event.preventDefault();
        props.onSubmit(new FormData(event.currentTarget));
      }}
    >
      <h3>
        <span class="badge waiting">{props.kind}</span> {props.title}
      </h3>
      {props.children}
    </form>
  );
}

/** Text and numbers can be edited. The server checks the edits against the tool's schema. */
function Approval(props: Props) {
  const call = props.conversation.findCall(props.interrupt.toolCallId);
  const args: Record<string, unknown> = JSON.parse(call?.function.arguments || "{}");

  function approve(fields: FormData) {
    const edits = [...fields].map(([name, text]) => [name, typeof args[name] === "number" ? Number(text) : text]);
    void resolve(props, { approved: true, editedArgs: { ...args, ...Object.fromEntries(edits) } });
  }

  return (
    <Card kind="Approval" title={props.interrupt.message} onSubmit={approve}>
      <div class="row">
        {Object.entries(args).map(([name, value]) => (
          <label key={name}>
            {name}
            {typeof value === "string" ? (
              <input name={name} defaultValue={value} />
            ) : typeof value === "number" ? (
              <input name={name} defaultValue={String(value)} type="number" step="any" required />
            ) : (
              <input value={JSON.stringify(value)} readOnly />
            )}
          </label>
        ))}
        <button class="primary">Approve</button>
        <button type="button" onClick={() => resolve(props, { approved: false })}>
          Deny
        </button>
      </div>
    </Card>
  );
}

function Question(props: Props) {
  const { message, metadata } = props.interrupt;
  const { mode, choices = [] } = (metadata ?? {}) as { mode?: string; choices?: { id: string; label: string }[] };
  return (
    <Card kind="Question" title={message} onSubmit={(fields) => resolve(props, { freeText: fields.get("answer") })}>
      <div class="row">
        {choices.map(({ id, label }) => (
          <button key={id} type="button" onClick={() => resolve(props, { choiceId: id })}>
            {label}
          </button>
        ))}
      </div>
      {mode !== "choices" && (
        <div class="row">
          <input name="answer" aria-label="Your answer" placeholder="Type an answer" autocomplete="off" required />
          <button class="primary">Answer</button>
        </div>
      )}
    </Card>
  );
}

export function InterruptCard(props: Props) {
  return props.interrupt.reason === "tool_call" ? <Approval {...props} /> : <Question {...props} />;
}
