// Long stretches of work with sessions and overseers, on a part of Django. Each step checks its page.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CRYPTO, openDjango, replaceIn, SIGNING } from "../../support/django.ts";
import { call } from "../../support/shop.ts";

const edit = (path: string, search: string, replace: string) =>
  call("apply_edits", { path, search, replace });
const CUES = [
  [
    "Please deal with these comments",
    `${edit(SIGNING, "# by the agent", "# as asked")}@say Renamed.`,
  ],
  [
    "Implement the plan now",
    `${edit(CRYPTO, "import hmac", "import hmac  # BROKEN")}@say Blocked: no key`,
  ],
  ["Write a plan", "@say Change the import."],
];

test("a session is steered, commented on and merged through a conflict, and a build fails", async (t) => {
  const app = await openDjango(t, "", CUES);
  const { page } = app;
  const box = page.getByLabel("Message");
  const link = (name: string | RegExp, text: string | RegExp) =>
    app.step(() => page.getByRole("link", { name }).first().click(), text, "main");
  const send = (text: string) => box.fill(text).then(() => box.press("Enter"));
  const id = app.cairn("agent", "Tidy up the kettle\n@say Hello").session_id;
  await app.step(() => app.go(`/session?id=${id}`), /^Hello/, ".reply");

  await send(`@delay 1500\n${call("file_actions", { action: "delete", path: "NOTES.txt" })}`);
  await app.button("Steer").waitFor();
  await box.fill("Keep NOTES.txt\n@say Kept them");
  await app.click("Steer", /^Kept them/, ".reply");
  assert.ok(existsSync(join(app.root, "NOTES.txt")));

  const question = { questions: [{ question: "How many workers?", options: ["One", "Many"] }] };
  await send(call("ask_user", question) + call("shell", { command: "echo once" }));
  await page.getByLabel("Your answer to").fill("2");
  await app.click("Answer", "Answered by the user: 2");
  await page.getByLabel("A note for the agent").fill("@say Noted, only once");
  await app.click("Allow", /^Noted, only once/, ".reply");

  // The engine gets the message, and the page never hears so.
  const drop = async (route: import("playwright-core").Route) => {
    await route.fetch();
    await route.abort();
  };
  await page.route("**/do?*", drop, { times: 1 });
  await app.step(() => send("@say Sent a single time"), /^Sent a single/, ".reply");
  await page.locator("#composer:not([aria-busy])").waitFor();
  assert.equal(await page.locator(".bubble", { hasText: "Sent a single" }).count(), 1);
  assert.ok((await box.inputValue()) === "" && (await page.locator("#toast").isHidden()));

  const name = `Größe ${"und so weiter ".repeat(6)}`.trim();
  await app.button("More").click();
  await page.getByLabel("Name", { exact: true }).fill(name);
  await page.getByLabel("Group").fill("Kitchen");
  await app.click("Save", name, "h1");
  for (const query of ["kettle workers", '"a single time"', "kitchen", id.slice(0, 6)]) {
    await page.getByLabel("Search sessions").fill(query);
    await app.step(() => app.press("Enter"), `Sessions with “${query}”`);
    assert.equal(await page.locator("main li a").innerText(), name);
    assert.equal(await page.getByLabel("Search sessions").inputValue(), query);
  }

  const work = edit(SIGNING, "import zlib", "import zlib  # by the agent");
  const more = edit(CRYPTO, "import secrets", "import secrets  # too");
  const worker = app.cairn(
    "agent",
    "--worktree",
    `Mark the imports\n${work}${more}@say Marked`,
  ).session_id;
  await app.step(() => app.go(`/changes?id=${worker}`), "2 files");
  await page.locator(".code .added", { hasText: "by the agent" }).locator("i").last().click();
  await page.keyboard.type("Say that I asked");
  await page.reload();
  await page.getByLabel("A comment on the whole change").fill("The rest is fine");
  await app.step(() => page.getByLabel(`Comment on ${SIGNING}`).waitFor(), "2 files");
  await app.click("Send comments", "# as asked", ".code");
  await link(
    "Conversation",
    /signing\.py:\d+\s+> import zlib.*Say that I asked\s+The rest is fine/s,
  );

  const fork = app.cairn("sessions", "fork", worker).session_id;
  await link(/^Inbox/, "Review and merge");
  await app.click("Archive without merging", "Nothing is waiting");
  const isArchived = (it: string) => app.cairn("sessions", "show", it).is_archived;
  assert.deepEqual([worker, fork].map(isArchived), [true, false]);
  await app.click("Undo", "Review and merge");
  replaceIn(app, SIGNING, "import zlib", "import zlib  # by me");
  await app.click("Merge", "no longer as previewed", "#toast");
  await app.sees("A merge will leave conflict markers");
  await app.click("Merge", "The merge is not finished");
  assert.equal(await app.button("Merge").count(), 0);
  assert.match(app.read(SIGNING), /<<<<<<< here.*>>>>>>> mark-the-imports/s);
  replaceIn(app, SIGNING, "# as asked", "# by us both");
  await app.click("Take the merge back", "would lose those edits", "#confirm");
  await app.click("Confirm", "Took back the merge", "#toast");
  await link("Worktrees", "2 files to merge");
  await app.step(() => page.getByRole("button", { name: /^Remove/ }).click(), CRYPTO, "#confirm");
  await app.click("Confirm", "its last state is kept", "#toast");

  await page.addInitScript(() => {
    const titles: string[] = [];
    document.hasFocus = () => false;
    const Fake = function (this: unknown, title: string) {
      titles.push(title);
    };
    const Notification = Object.assign(Fake, {
      permission: "granted",
      requestPermission: async () => "granted",
    });
    Object.assign(window, { titles, Notification });
  });
  await app.go("/inbox");
  await page.getByRole("switch", { name: "Notify me" }).check();
  app.cairn("build", "--worktree", "Check the import of hmac");
  await app.step(async () => {}, "The agent is blocked: no key", "main");
  assert.deepEqual(await page.evaluate("titles"), ["build: Check the import of hmac has failed"]);
  await link("See its changes", "# BROKEN");
  await link("Conversation", "No check passed");
  await link("Its worktree", "1 file to merge");
});

test("an overseer's scope is narrowed, and its lane is snoozed, unlinked and linked again", async (t) => {
  const app = await openDjango(t, "", []);
  const { page } = app;
  const lane = { op: "create_lane", name: "Signing", role: "explore" };
  const scope = { op: "request_scope", capabilities: ["observe", "control"] };
  const task = `Lead the audit\n${call("agent_session_link", lane)}${call("session_admin", scope)}@say Ready`;
  const id = app.cairn("oversee", task).session_id;
  await app.step(() => app.go(`/oversight?id=${id}`), "It waits for your answer", "#quiet");
  await page.locator(".asking").getByRole("checkbox", { name: "control" }).uncheck();
  await app.click("Grant", /^observe over .*narrowed from observe, control/, "#audit");

  for (let round = 0; round < 3; round++) {
    await app.click("Snooze for 10 minutes", "It is snoozed until", "#quiet");
    await app.click("End the snooze", "Snooze for 10 minutes");
    await app.click("Snooze Signing", "Snoozed until", "#oversees");
    await app.click("End the snooze Signing", /^Snooze$/, "#oversees");
    assert.equal(await page.getByText(/snoozed until/i).count(), 0);
  }
  await app.click(
    "Unlink Signing",
    "“Lead the audit” no longer oversees session “Signing”",
    "#audit",
  );
  await app.click("Undo", "Lane", "#oversees .tag");

  await app.step(async () => app.cairn("sessions", "stop", id), "You have stopped it", "#quiet");
  await app.button("Resume the overseer").click();
  await page.locator("#quiet").waitFor({ state: "detached" });
  await page.getByText("Grant a scope").click();
  await page.getByLabel("Tokens", { exact: true }).evaluate((it: HTMLInputElement) => {
    it.step = "any";
    it.value = "1.5";
  });
  await app.click("Grant", "give a whole number", "#toast");
});
