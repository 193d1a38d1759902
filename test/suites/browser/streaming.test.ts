import assert from "node:assert/strict";
import { launch, startModel } from "../../example-app/launch.js";
import { useBrowser } from "./desk.js";

describe("the example's page, on a model that the test holds mid-answer", () => {
  const signIn = useBrowser();
  let app, model;
  before(async () => {
    model = await startModel();
    app = await launch({ OPENAI_BASE_URL: model.url });
  });
  after(async () => {
    await app?.stop();
    model?.stop();
  });

  const ask = async (desk, text) => (await Promise.all([model.next(), desk.say(text)]))[0];

  async function midStream() {
    const desk = await signIn(app.origin);
    const reply = await ask(desk, "Count to three");
    reply.write("One,");
    await desk.sees("One,");
    return { desk, reply };
  }

  it("rejoins the stream after a reload, with nothing lost or repeated", async () => {
    const { desk, reply } = await midStream();
    await desk.reload();
    await desk.sees("One,");
    reply.write(" two,");
    await desk.sees("One, two,");
    reply.finish(" three.");
    await desk.idle();
    await desk.sees("Count to three");
    assert.deepEqual(await desk.answers(), ["One, two, three."]);
  });

  for (const reloads of [false, true]) {
    it(`stops a ${reloads ? "rejoined " : ""}run, hangs up on the model and keeps what was said`, async () => {
      const { desk, reply } = await midStream();
      if (reloads) await desk.reload();
      await desk.button("Stop").click();
      await desk.sees("Stopped.");
      await reply.closed;
      (await ask(desk, "Go on")).finish("Two, three.");
      await desk.idle();
      assert.deepEqual(await desk.answers(), ["One,", "Two, three."]);
    });
  }

  it("collects the answers to two approvals of one reply", async () => {
    const desk = await signIn(app.origin);
    const reply = await ask(desk, "Refund both");
    reply.call(["refund_order", { orderId: "1001", amount: 1 }], ["refund_order", { orderId: "1002", amount: 2 }]);
    await desk.button("Deny").click();
    const [next] = await Promise.all([model.next(), desk.button("Approve").click()]);
    next.finish("One of the two.");
    await desk.panel("Orders").getByText("$2 refunded").waitFor();
    assert.equal(await desk.panel("Orders").getByText("refunded").count(), 1);
  });
});
