import type { InboxRequest } from "../../types/inbox.js";
import type { TestApprover, TestRequest } from "../../types/testing.js";
import type { TestServer } from "./server.js";

/** A second person, at their inbox. `whyNothing` explains an empty one. */
export function approverOn(
  server: TestServer,
  person: NonNullable<TestRequest["principal"]>,
  whyNothing: () => Promise<string>,
): TestApprover {
  async function theOnly(wanted: InboxRequest["kind"]): Promise<string> {
    const requests = await server.listInbox(person);
    if (requests.length === 1 && requests[0]?.kind === wanted) return requests[0].id;
    const kinds = requests.map(({ kind }) => kind).join(", ") || "nothing";
    const hint = requests.length > 1 ? " Pass the id of one." : requests.length === 0 ? await whyNothing() : "";
    throw new Error(`Expected one open ${wanted}, but the inbox of ${person.id} holds: ${kinds}.${hint}`);
  }

  const answer = async (kind: InboxRequest["kind"], id: string | undefined, payload: unknown) =>
    server.answer(id ?? (await theOnly(kind)), person, payload);

  return {
    inbox: () => server.listInbox(person),
    approve: ({ id, editedArgs } = {}) => answer("approval", id, { approved: true, editedArgs }),
    deny: ({ id, reason } = {}) => answer("approval", id, { approved: false, reason }),
    answer: (payload, { id } = {}) => answer("question", id, payload),
  };
}
