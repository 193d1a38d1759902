import type { DeskState, Order, Task } from "../shared.js";
import type { Conversation, TimelineRow } from "./conversation.js";

export function Orders({ orders }: { orders: Order[] }) {
  return (
    <section aria-label="Orders">
      <h2>
        Orders <small>the app's own route</small>
      </h2>
      <ul>
        {orders.map(({ id, item, total, refunded }) => (
          <li key={id}>
            <code>{id}</code>
            <span class="grow">{item}</span>
            {refunded > 0 && <span class="badge done">${refunded} refunded</span>}
            <span>${total}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}

/** Edits travel with the next run. They are off during one, whose patches are made against the list as it was sent. */
export function Tasks({ conversation: { agent, busy } }: { conversation: Conversation }) {
  const { tasks = [] }: DeskState = agent.state;
  const save = (tasks: Task[]) => agent.setState({ ...agent.state, tasks });

  function add(form: HTMLFormElement) {
    const text = String(new FormData(form).get("task")).trim();
    if (text) save([...tasks, { text, done: false }]);
    form.reset();
  }

  return (
    <section aria-label="Tasks">
      <h2>
        Tasks <small>state shared with the agent</small>
      </h2>
      <fieldset disabled={busy}>
        <ul>
          {tasks.map(({ text, done }, index) => (
            <li key={index}>
              <label class="grow">
                <input type="checkbox" checked={done} onChange={() => save(tasks.with(index, { text, done: !done }))} />
                <span>{text}</span>
              </label>
              <button class="plain" aria-label={`Remove ${text}`} onClick={() => save(tasks.toSpliced(index, 1))}>
                ×
              </button>
            </li>
          ))}
        </ul>
        <form
          class="row"
          onSubmit={(event) => {
            event.preventDefault();
            add(event.currentTarget);
          }}
        >
          <input name="task" aria-label="New task" placeholder="New task" autocomplete="off" />
          <button>Add</button>
        </form>
      </fieldset>
      <small>Your edits are saved with your next message.</small>
    </section>
  );
}

export function Timeline({ rows }: { rows: TimelineRow[] }) {
  return (
    <section class="timeline" aria-label="Events">
      <h2>
        Events <small>the AG-UI stream, newest first</small>
      </h2>
      <div>
        {rows.length === 0 && <small>None yet.</small>}
        {rows.toReversed().map(({ key, event, count }) => (
          <details key={key} data-type={event.type}>
            <summary>
              {event.type} {count > 1 && <small>×{count}</small>}
            </summary>
            <pre>{JSON.stringify(event, null, 2)}</pre>
          </details>
        ))}
      </div>
    </section>
  );
}
