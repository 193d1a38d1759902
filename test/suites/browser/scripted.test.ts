import assert from "node:assert/strict";
import { launch } from "../../example-app/launch.js";
import { useBrowser } from "./desk.js";

describe("the example's page, on the scripted model", () => {
  const signIn = useBrowser();
  let app;
  before(async () => (app = await launch()));
  after(() => app?.stop());

  it("signs in, labels the model, and signs out", async () => {
    const { page, button } = await signIn(app.origin.replace("127.0.0.1", "localhost"));
    await page.getByRole("banner").getByText("user-a").waitFor();
    await page.getByText("Offline scripted model").waitFor();
    await button("Sign out").click();
    await page.getByRole("link", { name: "Sign in" }).click();
    await button("Continue as user-b").waitFor();
  });

  it("shows reasoning, tool and subagent cards and the events, and the same cards after a reload", async () => {
    const desk = await signIn(app.origin);
    await desk.page.getByRole("button", { name: "Where is order 1002?" }).click();
    await desk.sees("The shipping team says: Parcel P-72 is out for delivery today.");
    await desk.idle();
    assert.match(await desk.log.locator(".reasoning").innerText(), /details of order 1002/);
    assert.match(await desk.panel("Shipping agent").innerText(), /track_parcel.*done.*out for delivery/s);
    assert.match(await desk.panel("Events").innerText(), /RUN_FINISHED.*SUBAGENT_STARTED.*RUN_STARTED/s);

    const shown = () => desk.log.locator("p, summary").allInnerTexts();
    const before = await shown();
    await desk.reload();
    await desk.idle();
    assert.deepEqual(await shown(), before);
  });

  it("takes an answer and an edited approval by keyboard alone", async () => {
    const desk = await signIn(app.origin);
    const { keyboard } = desk.page;
    await keyboard.type("Refund an order\n");
    await desk.card("Question").waitFor();
    for (const key of ["Tab", "Tab", "Enter"]) await keyboard.press(key);
    await desk.card("Approval").waitFor();
    for (const key of ["Enter", "Tab", "Tab"]) await keyboard.press(key);
    await keyboard.type("30\n");
    await desk.sees("I refunded $30 on order 1002.");
    await desk.panel("Orders").getByText("$30 refunded").waitFor();
    await desk.idle();
    await keyboard.type("Show order 1002\n");
    await desk.sees("Order 1002 (Keyboard) came to $120, of which $30 has been refunded.");
  });

  it("keeps an approval open when its edit does not fit the tool, and lets it be denied", async () => {
    const desk = await signIn(app.origin);
    await desk.say("Refund order 1001");
    await desk.card("Approval").getByLabel("amount").fill("-5");
    await desk.button("Approve").click();
    await desk.log.getByText(/That answer was not accepted: .*amount/).waitFor();
    await desk.button("Deny").click();
    await desk.log.getByText("That did not go through").waitFor();
    assert.match(await desk.log.locator("summary").last().innerText(), /refund_order.*failed/s);
  });

  it("restores an approval after a reload, and shows none of it to a second user at the same address", async () => {
    const owner = await signIn(app.origin);
    await owner.say("Remind me to check the refund");
    await owner.say("Refund order 1003");
    await owner.card("Approval").waitFor();

    const other = await signIn(app.origin, "user-b");
    await other.reload(owner.page.url());
    await other.idle();
    assert.equal(other.page.url(), owner.page.url());
    assert.doesNotMatch(await other.page.locator("body").innerText(), /order 1003|refund_order|check the refund/i);
    await other.say("Show order 1003");

    await owner.reload();
    await owner.panel("Tasks").getByText("Check the refund").waitFor();
    await owner.button("Approve").click();
    await owner.sees("I refunded $85 on order 1003.");
    assert.doesNotMatch(await owner.log.innerText(), /Show order 1003/);
    await other.say("And order 1003 now?");
    await other.idle();
    assert.match((await other.answers())[1], /of which \$0 has been refunded/);
  });

  it("stops a turn that is waiting for an approval, and goes on", async () => {
    const desk = await signIn(app.origin);
    await desk.say("Refund order 1001");
    await desk.card("Approval").waitFor();
    await desk.button("Stop").click();
    await desk.sees("Stopped.");
    await desk.say("Show order 1001");
    await desk.sees("Order 1001 (Desk lamp) came to $48, of which $0 has been refunded.");
    assert.equal(await desk.card("Approval").count(), 0);
  });

  it("runs a frontend tool", async () => {
    const desk = await signIn(app.origin);
    await desk.say("Switch to the dark theme");
    await desk.sees("The page now has the dark theme.");
    assert.equal(await desk.page.evaluate("getComputedStyle(document.body).colorScheme"), "dark");
  });

  it("shares the task list both ways", async () => {
    const desk = await signIn(app.origin);
    await desk.say("Remind me to call the supplier");
    await desk.panel("Tasks").getByRole("checkbox", { name: "Call the supplier" }).check();
    await desk.page.getByLabel("New task").fill("Count stock");
    await desk.button("Add").click();
    await desk.say("What is left?");
    await desk.idle();
    assert.equal((await desk.answers()).at(-1), "Still to do:\n• Count stock");
  });

  it("shows markup as text, in messages, tool cards and state", async () => {
    const markup = '<img id="markup" src="/icon.svg"><b id="markup">bold</b>';
    const desk = await signIn(app.origin);
    await desk.say(`Remind me to ${markup}`);
    await desk.say("What is left?");
    await desk.idle();
    await desk.sees(`Remind me to ${markup}`);
    await desk.panel("Tasks").getByText(markup, { exact: true }).waitFor();
    assert.equal((await desk.answers()).at(-1), `Still to do:\n• ${markup}`);
    assert.equal(await desk.page.locator("#markup").count(), 0);
  });
});
