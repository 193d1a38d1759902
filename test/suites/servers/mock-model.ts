import { json } from "node:stream/consumers";
import { once } from "node:events";
import { createServer } from "node:http";

const ARGUMENTS = { add: { a: 2, b: 3 }, refund: { amount: 5 } };

const textOf = ({ content }) => (Array.isArray(content) ? content.map(({ text }) => text).join("") : content);

/** A user message that names a tool gets a call to it, a tool's result is repeated, and anything else is echoed. */
function deltasFor(last, callId) {
  const said = textOf(last);
  if (last.role === "tool") return [{ content: "Result: " }, { content: said }];
  if (!Object.hasOwn(ARGUMENTS, said)) return [{ content: "You said " }, { content: said }];
  return [
    { tool_calls: [{ index: 0, id: callId, type: "function", function: { name: said, arguments: "" } }] },
    { tool_calls: [{ index: 0, function: { arguments: JSON.stringify(ARGUMENTS[said]) } }] },
  ];
}

/** A mock of OpenAI's Chat Completions. The servers' `refund` tool reports each of its runs to `/refunds`. */
export async function startMockModel() {
  const refunds = [];
  let requests = 0;
  const server = createServer(async (request, response) => {
    const body = await json(request);
    if (request.url === "/refunds") return (refunds.push(body), response.end());
    const isEarly = body.messages.filter(({ role }) => role === "tool").length < 2;
    const asksTwice = body.messages.some((message) => textOf(message) === "refund twice");
    const last = asksTwice && isEarly ? { role: "user", content: "refund" } : body.messages.at(-1);
    if (textOf(last) === "fail") {
      response.writeHead(400, { "content-type": "application/json" });
      return response.end(JSON.stringify({ error: { message: "The model refused.", type: "invalid_request_error" } }));
    }
    const chunk = { id: `chatcmpl-${++requests}`, object: "chat.completion.chunk", created: 1, model: body.model };
    const send = (fields) => response.write(`data: ${JSON.stringify({ ...chunk, ...fields })}\n\n`);
    const deltas = deltasFor(last, `call_${requests}`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const delta of deltas) send({ choices: [{ index: 0, delta: { role: "assistant", ...delta } }] });
    send({ choices: [{ index: 0, delta: {}, finish_reason: deltas[0].tool_calls ? "tool_calls" : "stop" }] });
    send({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 2, total_tokens: 12 } });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    refunds,
    close: () => server.close().closeAllConnections(),
  };
}
