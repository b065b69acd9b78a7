// Uses the web UI's pages for sessions, the inbox, oversight and undo in Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";
import { App } from "../../support/app.ts";
import { call, FIX, quote, TASK } from "../../support/shop.ts";

test("build runs from its card to a merge review, and the merge reaches the checkout", async (t) => {
  const app = await App.open(t, "checks.test = 'true'");
  const { page } = app;
  await page.getByRole("button", { name: "Plan & Build" }).click();
  await page.getByLabel("Task", { exact: true }).fill(TASK);
  await page.getByLabel("Work in").selectOption("New worktree");
  await page.reload();
  assert.equal(await page.getByLabel("Task", { exact: true }).inputValue(), TASK);
  await app.button("Start").click();
  await app.sees("Checks passed", "#transcript");
  await app.sees("Run the checks", ".timeline .done");
  assert.equal(await page.locator(".roster article").count(), 2);
  await app.sees(/\d tokens · \$/, ".facts");

  await page.getByRole("link", { name: "Inbox 1" }).click();
  await app.sees(FIX, ".asking .code .added");
  assert.ok(!app.read("shop/cart.py").includes(FIX));
  await app.button("Merge").click();
  await app.sees("Nothing is waiting");
  assert.ok(app.read("shop/cart.py").includes(FIX));

  await page.getByRole("link", { name: "New session" }).click();
  assert.equal(await page.getByLabel("Task", { exact: true }).inputValue(), "");
  assert.equal(await page.locator("[name=workflow]").inputValue(), "");
});

test("a scope is narrowed in the inbox, by keyboard", async (t) => {
  const app = await App.open(t);
  const { page } = app;
  const other = app.cairn("agent", "@say Hello").session_id;
  const wanted = {
    op: "request_scope",
    coverage: "workspace",
    capabilities: ["observe", "control"],
  };
  await app.tabTo(page.getByLabel("Task", { exact: true }));
  await page.keyboard.insertText(`${call("session_admin", wanted)}@say Thanks`);
  await app.tabTo(page.getByRole("switch", { name: "Oversee" }));
  await app.press("Space");
  await app.tabTo(app.button("Start"));
  await app.press("Enter");
  await app.sees("Grant this scope?", "#open");
  await app.press("g", "i");
  await page.waitForURL(/inbox/);
  await app.tabTo(page.getByLabel("Covers"));
  await page.keyboard.type(`Only session ${other}`);
  await app.tabTo(page.getByRole("checkbox", { name: "control" }));
  await app.press("Space");
  await app.tabTo(page.getByLabel("Tokens"));
  await page.keyboard.type("9000");
  await app.press("Enter");
  await app.tabTo(app.button("Grant"));
  assert.deepEqual(app.cairn("sessions", "scopes").scopes, []);
  await app.press("Enter");
  await app.sees("Nothing is waiting");
  await page.locator("#sidebar .running").first().waitFor({ state: "detached" });
  const [{ coverage, capabilities, limits }] = app.cairn("sessions", "scopes").scopes;
  assert.deepEqual([coverage.of, capabilities, limits.tokens], [other, ["observe"], 9000]);
});

test("a restart of the engine mid-stream leaves no gap and no duplicate", async (t) => {
  const app = await App.open(t);
  const { page } = app;
  const reads = (count: number) => call("read_file", { path: "shop/money.py" }).repeat(count);
  const id = app.cairn("agent", "--detach", `@delay 100\n${reads(5)}@hang`).session_id;
  await app.go(`/session?id=${id}`);
  await app.sees("Let me think", "#draft");
  await page.getByLabel("Message").fill("Half a thought");
  process.kill(app.cairn("serve", "--status").pid, "SIGKILL");
  await app.sees("The connection is lost");

  // These tool calls happen while the page's event stream is blocked.
  await page.route("**/live?*", (route) => route.abort());
  app.cairn("sessions", "send", id, `${reads(3)}@say Back again`);
  await page.unrouteAll();
  await app.sees(/^Back again/, "#transcript .reply");
  await page.locator("#offline").waitFor({ state: "hidden" });
  assert.equal(await page.getByLabel("Message").inputValue(), "Half a thought");
  const entries = () => page.locator(".event").evaluateAll((all) => all.map((it) => it.outerHTML));
  const streamed = await entries();
  assert.equal(await page.locator(".event.call .done").count(), 8);
  await page.reload();
  assert.deepEqual(streamed, await entries());
});

test("a session is steered, stopped, answered, shelved, forked and found", async (t) => {
  const app = await App.open(t);
  const { page } = app;
  const box = page.getByLabel("Message");
  const send = async (text: string) => {
    await box.fill(text);
    await box.press("Enter");
  };
  await app.go(`/session?id=${app.cairn("agent", "--detach", "@hang").session_id}`);
  await send("Later, please");
  await app.sees("Later, please", ".queued");
  await app.button("Stop").click();
  await app.button("Resume").waitFor();

  const question = { questions: [{ id: "a.b", question: "Tea?", options: ["Green", "Black"] }] };
  await send(
    `@delay 300\n${call("ask_user", question)}${call("shell", { command: "echo brewed" })}`,
  );
  await page.getByLabel("Black").check();
  await app.button("Answer").click();
  await app.sees("echo brewed", ".asking");
  await app.button("Allow").click();
  await app.sees(/^Done: .*brewed/s, ".reply");
  await page.locator(".call summary").first().click();
  await app.sees("Black", ".call pre");

  await send(`@delay 1500\n${call("read_file", { path: "README.md" })}@hang`);
  await app.button("Steer").waitFor();
  await box.fill("@say Turned round");
  await app.button("Steer").click();
  await app.sees(/^Turned round/, ".reply");

  await box.pressSequentially("See @gatew");
  await app.sees("gateway.py", "#suggestions");
  await box.press("Enter");
  assert.equal(await box.inputValue(), "See shop/payments/gateway.py ");
  await box.fill("");
  await box.pressSequentially("/expo");
  await box.press("Enter");
  await send("how is tax rounded");
  await page.locator(".artifacts a").waitFor();
  assert.equal(await page.locator("[name=workflow]").inputValue(), "");

  await app.button("More").click();
  await page.getByLabel("Name", { exact: true }).fill("Kettle");
  await page.getByLabel("Group").fill("Kitchen");
  await app.button("Save").click();
  await app.sees("Kitchen", ".shelves");
  const first = page.url();
  await app.button("Fork").click();
  await page.waitForURL((url) => url.href !== first);
  app.cairn("sessions", "send", String(new URL(first).searchParams.get("id")), "@say Whistle");
  await page.locator(".unseen:visible").waitFor();
  await page.getByLabel("Search sessions").fill("whistle");
  await app.press("Enter");
  await page.locator("main").getByRole("link", { name: "Kettle" }).click();
  await app.button("More").click();
  await app.button("Archive").click();
  await page.locator(".shelves").getByText("Kitchen").waitFor({ state: "detached" });
});

test("links are made by id and by menu, seen from both ends, and ended", async (t) => {
  const app = await App.open(t);
  const { page } = app;
  const [boss, first, second] = ["Boss", "First", "Second"].map(
    (it) => app.cairn("agent", `${it}\n@say Hi`).session_id,
  );
  await app.go(`/oversight?id=${boss}`);
  await app.button("Turn on").click();
  await page.getByLabel("A session to oversee, by id").fill(first);
  await app.press("Enter");
  await app.sees(new RegExp(`${boss}.*${first}`, "s"), ".asking");
  await app.button("Link").click();
  await page.getByRole("switch", { name: "Wakes it", exact: true }).uncheck();
  await app.button("Snooze First").click();
  await app.sees("Snoozed until");
  assert.equal(app.cairn("sessions", "wake", boss).links[0].auto_wake, false);
  await page.getByText("Grant a scope").click();
  await app.button("Grant").click();
  await page.getByRole("button", { name: "Revoke" }).click();
  await app.button("Confirm").click();
  await app.sees("Revoke", "#audit");

  await app.go(`/oversight?id=${second}`);
  await page.getByLabel("An overseer", { exact: true }).selectOption(boss);
  await app.button("Link…").click();
  await app.button("Link").click();
  await app.button("Unlink Boss").click();
  await app.sees("No session oversees this one");
  assert.equal(app.cairn("sessions", "links", boss).oversees.length, 1);
});

test("text from models, tasks and files stays text", async (t) => {
  const markup = "<img src=http://127.0.0.1:9/x onerror=alert(1)>'\"";
  const app = await App.open(t, "", { [`${markup.replaceAll("/", "")}.py`]: `# ${markup}\n` });
  const said = `${markup}\n\n![](http://127.0.0.1:9/a.png) [go](javascript:alert(1)) <script>alert(1)</script>`;
  const id = app.cairn("agent", `${markup}\n${quote(said)}`).session_id;
  app.tool("todos", { op: "create", title: markup, text: said });
  app.tool("lessons", { op: "add", action: said, context: markup });
  app.tool("manage_selection", { op: "add", paths: ["*.py"] });
  for (const path of [
    `/session?id=${id}`,
    "/sessions?q=onerror",
    "/context",
    "/findings",
    "/board",
    "/lessons",
  ]) {
    await app.go(path);
    await app.sees("onerror=alert(1)>", "main");
    assert.equal(
      await app.page.locator("body :is(img, script, [href^=javascript])").count(),
      0,
      path,
    );
  }
});

test("a page that changes under the user's hands keeps what they chose and typed", async (t) => {
  const app = await App.open(t);
  const { page } = app;
  const start = (...args: string[]): string => app.cairn(...args).session_id;
  const chosen = start("agent", "@say Alpha");
  const wanted = { op: "request_scope", coverage: "workspace", capabilities: ["observe"] };
  start("oversee", call("session_admin", wanted));
  await app.go("/inbox");
  const label = await page.getByRole("option", { name: `Only session ${chosen}` }).innerText();
  const [coverage] = await page.getByLabel("Covers").selectOption({ label });
  for (const command of ["touch one", "touch two"]) start("agent", call("shell", { command }));
  await app.sees("touch two", ".asking");
  assert.equal(await page.getByLabel("Covers").inputValue(), coverage);

  await app.button("Allow").first().click();
  await page.getByRole("link", { name: "Inbox 2" }).waitFor();
  await app.button("Allow").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.getByLabel("A note for the agent").last().fill("Wait");
  await page.reload();
  assert.equal(await app.button("Allow").count(), 1);
  assert.equal(await page.getByLabel("A note for the agent").last().inputValue(), "Wait");

  await app.go(`/session?id=${chosen}`);
  const typed = Promise.withResolvers<void>();
  await page.route("**/do?*", (route) => typed.promise.then(() => route.continue()));
  const box = page.locator("#composer textarea");
  await box.fill("@say Beta");
  await app.press("Enter");
  await page.keyboard.type("and this");
  typed.resolve();
  await page.locator("#composer:not([aria-busy])").waitFor();
  assert.equal(await box.inputValue(), "and this");
});

test("undo lists what may be the user's, and takes back only what is ticked", async (t) => {
  const app = await App.open(t);
  const { page } = app;
  const create = call("file_actions", { action: "create", path: "own.txt", content: "x" });
  const command = call("shell", { command: "echo m > made.txt; echo n > notes.txt" });
  await app.go(`/session?id=${app.cairn("agent", "--yes", create + command).session_id}`);
  await page.locator("[popovertarget=manage]").click();
  await page.getByRole("link", { name: "Undo all of its work" }).click();
  await app.sees("own.txt", ".list");
  await page.getByRole("checkbox", { name: "made.txt" }).check();
  await app.button("Undo").click();
  await app.sees("in 2 files: made.txt, own.txt");
  assert.equal(app.read("notes.txt"), "n\n");
  assert.throws(() => app.read("made.txt"));
});

test("an image that is pasted or dropped reaches the model, and is shown", async (t) => {
  const app = await App.open(t);
  const task = app.page.getByLabel("Task", { exact: true });
  const give = (type: "paste" | "drop", base64: string) =>
    task.evaluate(
      (box, [type, base64]) => {
        const data = new DataTransfer();
        const bytes = Uint8Array.from(atob(base64), (it) => it.charCodeAt(0));
        data.items.add(new File([bytes], `${type}.gif`, { type: "image/gif" }));
        const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
        box.dispatchEvent(
          type === "drop" ? new DragEvent(type, init) : new ClipboardEvent(type, init),
        );
      },
      [type, base64] as const,
    );
  const dot = "R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=";
  await task.fill("What is this?\n@find iVBORw0KGgo");
  await give("drop", btoa("no image"));
  await app.sees("it is no PNG");
  await give("drop", dot);
  await give("paste", dot);
  await app.button("Start").click();
  await app.sees("Found", "#transcript");
  await app.page.waitForFunction(
    () =>
      [...document.images].filter((it) => it.matches(".attached") && it.naturalWidth).length === 2,
  );
});
