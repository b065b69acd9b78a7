// From a review to merged fixes and their lessons, on a part of Django. Each step checks its page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CRYPTO, openDjango, replaceIn, SIGNING } from "../../support/django.ts";
import { CAIRN } from "../../support/project.ts";
import { call, quote } from "../../support/shop.ts";

const answer = (data: object) => quote(`Here is my answer.\n${JSON.stringify(data)}`);
const finding = (title: string, path: string, line: string) => ({
  title,
  priority: "p1",
  path,
  line: 1,
  quote: line,
  problem: "Any request shows it.",
  suggestion: "Put it back.",
  confidence: "high",
});
const [WRONG_AGE, WRONG_COMPARISON] = ["if age < max_age:", "return val1 == val2"];
const FINDINGS = [
  finding("Fresh signatures count as expired", SIGNING, WRONG_AGE),
  finding("The comparison leaks its timing", CRYPTO, WRONG_COMPARISON),
];
const CUES = [
  [
    "Try to refute",
    answer({ verdicts: [1, 2].map((number) => ({ number, stands: true, reason: "Traced." })) }),
  ],
  ["Is one mistake being made again", "@say {}"],
  ["reviewer on a panel", answer({ summary: "Two faults.", findings: FINDINGS })],
  [
    "Resolve todo 001",
    `@delay 700\n${call("apply_edits", { path: SIGNING, search: WRONG_AGE, replace: "if age > max_age:" })}${call("file_actions", { action: "create", path: "tests/signing/test_age.py", content: "AGE = 1\n" })}@say Turned it round.`,
  ],
  ["Another agent has worked", answer({ resolved: true, reason: "It compares rightly." })],
];

test("a change is reviewed, its findings are triaged and fixed, and the lessons are kept", async (t) => {
  const app = await openDjango(t, "checks.test = 'true'", CUES);
  const { page } = app;
  const tab = (name: string, text: string | RegExp) =>
    app.step(() => page.getByRole("link", { name, exact: true }).first().click(), text, "main");
  const todos = (): string[] => app.cairn("todos").todos.map((it: { status: string }) => it.status);
  replaceIn(app, SIGNING, "if age > max_age:", WRONG_AGE);
  replaceIn(
    app,
    CRYPTO,
    "return secrets.compare_digest(force_bytes(val1), force_bytes(val2))",
    WRONG_COMPARISON,
  );
  await app.step(() => app.go("/board"), "Pending");
  await app.click("Review my changes", "Result", "#transcript");
  await app.step(
    () => page.locator("#sidebar").getByText("The panel").click(),
    "Summary: Two faults.",
  );

  await tab("Findings", FINDINGS[0].title);
  await page.route("**/do?*", (route) => setTimeout(() => route.continue(), 300));
  await app.press("y", "r", ..."only a test");
  await app.step(() => page.unrouteAll({ behavior: "wait" }), FINDINGS[1].title, "h2");
  assert.equal(await page.getByLabel("Why you reject it").inputValue(), "only a test");
  assert.deepEqual(todos(), ["ready", "pending"]);
  await app.step(() => app.press("Enter"), "Nothing is pending");
  await app.click("Undo", FINDINGS[1].title, "main");
  await app.step(() => page.goBack(), FINDINGS[1].title, "h2");
  await app.step(() => page.goBack(), "001 · ready");

  await tab("Board", "Ready");
  await page.getByLabel("A new todo").fill("Document the Größe of salts");
  await app.click("Add", "Created todos/003-pending-p2-document-the-grosse", "#toast");
  await tab("Document the Größe of salts", "003 · pending");
  assert.doesNotMatch(await page.locator("main").innerText(), /issue_id|Problem Statement/);
  await page.getByLabel("More of its description").fill("Say how long they are.");
  await app.click("Add", "Say how long they are.", ".prose");
  await app.click("Mark as done", "003 · complete");

  await tab("Board", "Ready");
  const run = app.cairn("work", "--worktree", "--detach", "001").session_id;
  await app.sees("In work", ".board");
  await app.step(async () => {}, "Waits for its merge", ".board");
  await tab(FINDINGS[0].title, "Waits for its merge");
  assert.equal(await app.button("Reject").count(), 0);
  assert.throws(() => app.run(CAIRN, "triage", "--reject", "001"), /waits for the merge/);

  await tab("Inbox 1", "Merge into your checkout?");
  await page.getByText("Choose the files to merge").click();
  await page.getByRole("checkbox", { name: SIGNING }).uncheck();
  await app.click("Merge", "Nothing is waiting");
  await app.step(() => app.go(`/session?id=${run}`), "complete once you merge it");
  assert.equal(app.read("tests/signing/test_age.py"), "AGE = 1\n");
  assert.ok(app.read(SIGNING).includes(WRONG_AGE) && todos()[0] === "ready");
  await tab("Worktrees", "1 file to merge");
  await app.step(() => page.getByText("Review and merge").click(), "if age > max_age:");
  await app.click("Merge", "complete, and the checks pass", "#toast");
  assert.equal(todos()[0], "complete");
  await app.click("Undo", "1 file to merge", "main");
  assert.equal(todos()[0], "ready");
  await page.getByText("Review and merge").click();
  await app.click("Merge", "nothing to merge", "main");

  replaceIn(app, SIGNING, "import zlib", "import zlib  # compresses");
  await app.step(() => app.go(`/lessons?w=${app.root}/django`), "has changed");
  for (const why of ["Timing leaks keys.", "An audit asked for it."]) {
    const form = page.locator("details", { hasText: "Add a lesson" });
    await form.evaluate((it) => it.setAttribute("open", ""));
    await form.getByLabel("Do this").fill("Compare secrets in constant time");
    await form.getByLabel("Why").fill(why);
    await form.getByLabel("Category").fill("Größe");
    await form.getByLabel("Paths").fill("utils/crypto.py");
    await app.click("Add", why, "section.card");
  }
  await page.getByLabel("Search lessons").fill("crypto.py");
  await app.step(() => app.press("Enter"), "größe", ".tag");
  const lesson = page.locator("section.card", { hasText: "constant time" });
  await lesson.getByText("Edit", { exact: true }).click();
  await lesson.getByLabel("Paths").fill(`${CRYPTO}, ${SIGNING}`);
  await app.click("Save", SIGNING, "section.card");
  assert.deepEqual(await lesson.locator("p code").allInnerTexts(), [CRYPTO, SIGNING]);
  await app.click("Forget", "Forgot", "#toast");
  await app.click("Undo", "Timing leaks keys.", "section.card");
  assert.equal(
    app.read("NOTES.txt") + app.read(".env"),
    "My own notes\nSECRET_KEY=not-for-models\n",
  );
});
