// A long stretch of work with context and the Oracle, on a part of Django. Each step checks its page.

import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CRYPTO, openDjango, replaceIn, SIGNING } from "../../support/django.ts";
import { CAIRN } from "../../support/project.ts";

const TASK = "A signed cookie's max_age is checked against the wrong timestamp";

test("a context is built within its budget, trimmed, copied and put to the Oracle", async (t) => {
  const app = await openDjango(t, "presets.quick = ['local/small']", []);
  const { page } = app;
  const task = page.getByLabel("Task", { exact: true });
  const budget = page.getByLabel("Budget in tokens");
  const tokens = async () => Number((await page.locator("#tokens").innerText()).replace(",", ""));
  const clipboard = () => page.evaluate(() => navigator.clipboard.readText());
  const copy = async () => {
    await app.click("Copy", "Copied", "#toast");
    return Number((await page.locator("#toast").innerText()).replace(/\D/g, ""));
  };
  await app.step(() => app.go("/context"), "Nothing is selected");
  assert.ok(await app.button("Copy").isDisabled());

  await task.fill(TASK);
  await budget.fill("8000");
  await app.click("Build context", /Selected \d+ files/, "#toast");
  assert.ok((await tokens()) > 4000 && (await tokens()) <= 8000);
  assert.equal(await copy(), await tokens());
  const inXml = await tokens();
  await page.getByLabel("Format").selectOption("markdown");
  await page
    .locator("#tokens")
    .filter({ hasNotText: inXml.toLocaleString("en") })
    .waitFor();
  assert.equal(await copy(), await tokens());
  await app.click("Export to a file", `and ${await tokens()} tokens`, "#toast");
  await app.click("Undo", "Undid", "#toast");
  assert.deepEqual(
    readdirSync(app.root).filter((it) => it === "prompt-exports"),
    [],
  );

  replaceIn(app, CRYPTO, "RANDOM_STRING_CHARS =", "CHARS =");
  await app.click("Add my changes", "Drop the diff");
  await page.getByLabel("Preset").selectOption("plan");
  await page.getByRole("switch", { name: "Keep my selection" }).check();
  await task.fill("Where is the salt of a signer chosen?");
  await app.click("Build context", "Selected", "#toast");
  await page.reload();
  assert.equal(await page.getByLabel("Preset").inputValue(), "plan");
  assert.ok(await page.getByRole("switch", { name: "Keep my selection" }).isChecked());
  assert.ok(await app.button("Drop the diff").isVisible());

  await page.getByRole("switch", { name: "Keep my selection" }).uncheck();
  await task.fill("Xylophones yodel");
  await app.click("Build context", "No file has any of the task's words", "#toast");
  await app.sees("Nothing is selected");
  await app.click("Undo", SIGNING, ".selected");
  await app.click("Clear", "Nothing is selected");

  // The page follows commands and editors.
  await page.locator('[data-path="django"] .name').click();
  await page.locator('[data-path="django/core"]').waitFor();
  app.write("django/extra.py", "EXTRA = 1\n");
  await page.locator('[data-path="django/extra.py"]').waitFor();
  app.cairn("select", "add", "django/extra.py", `${SIGNING}:150-160,180-225`);
  app.cairn("select", "prompt", "A newer task");
  await app.step(async () => rmSync(join(app.root, "django/extra.py")), "Left out: deleted");
  await page.locator('[data-path="django/extra.py"]').waitFor({ state: "detached" });
  await copy();
  assert.match(await clipboard(), /A newer task/);
  await app.click("Remove django/extra.py", "Removed django/extra.py", "#toast");
  await app.click(`Remove ${SIGNING}:150-160`, "Removed", "#toast");
  const automatic = page.locator(".selected li", { hasText: "Used by" });
  const mapped = await automatic.locator("code").first().innerText();
  await app.click(`Remove ${mapped}`, `Removed ${mapped}`, "#toast");
  const left = app.run(CAIRN, "-q", "select");
  assert.ok(left.includes(`${SIGNING}:180-225`) && !left.includes(mapped), left);
  await page.getByLabel("Find files").fill("request");
  await app.step(() => app.press("Enter"), "Files with");
  assert.ok((await page.locator("#found li").count()) > 15);

  app.cairn("select", "add", "django/core", "django/utils", "django/http");
  await app.step(() => app.go("/oracle"), "Ask your strongest models");
  const question = page.getByLabel("Question");
  const withSelection = page.getByRole("switch", { name: "With my selection" });
  await page.getByLabel("Mode").selectOption("plan");
  await page.getByLabel("Roster").selectOption("quick");
  await question.fill("@say First");
  await app.step(() => question.press("Enter"), /\d+ files had to be cut/);
  await app.step(() => page.getByText(/^Sent \d+ files/).click(), "only its code map is shown");
  assert.equal(await page.getByLabel("Mode").inputValue(), "plan");
  assert.equal(await page.getByLabel("Roster").inputValue(), "quick");

  await withSelection.uncheck();
  await question.fill("@delay 1500\n@say Second");
  await question.press("Enter");
  await app.sees("Waiting for the Oracle");
  const chat = page.url();
  await app.go("/board");
  await app.step(() => page.goto(chat), /^Second/, ".roster");
  assert.equal(await page.getByLabel("Mode").inputValue(), "plan");
  assert.ok(!(await withSelection.isChecked()) && (await question.inputValue()) === "");
  await question.fill("@hang");
  await question.press("Enter");
  await app.sees("Let me think", "#stream");
  await app.click("Cancel", "Cancelled", "#toast");
});
