// Uses the web UI's pages for context, findings, lessons, settings and workflows in Chromium.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { App } from "../../support/app.ts";
import { CAIRN } from "../../support/project.ts";
import { TASK } from "../../support/shop.ts";

test("with nothing configured, a context is built, changed and copied, and then a model is set up", async (t) => {
  const app = await App.open(t, null);
  const { page } = app;
  const item = (name: string) => page.getByRole("treeitem", { name, exact: true });
  await page.getByRole("link", { name: "The Context page" }).click();
  await page.getByLabel("Task", { exact: true }).fill(TASK);
  await app.button("Build context").click();
  await app.sees("shop/coupons.py", ".selected");
  await app.button("Clear").click();
  await app.sees("Nothing is selected");

  await app.tabTo(item("shop"));
  await app.press("ArrowRight");
  await item("payments").waitFor();
  await app.press("ArrowDown", "ArrowDown", "ArrowDown", "Space");
  await item("cart.py whole").waitFor();
  await app.press("ArrowDown", "m");
  await item("checkout.py code map").waitFor();
  await app.press("ArrowDown", "ArrowDown", "Enter");
  await page.locator('[data-line="12"]').click();
  await page.locator('[data-line="14"]').click({ modifiers: ["Shift"] });
  await app.button("Add slice").click();
  await item("money.py slices").waitFor();
  await page.getByLabel("Task", { exact: true }).fill("Is tax right?");
  await page.reload();
  await page.getByLabel("Preset").selectOption("question");
  await app.button("Copy").click();
  await app.sees("Copied");
  const copied = () => page.evaluate(() => navigator.clipboard.readText());
  assert.equal(await copied(), app.run(CAIRN, "-q", "select", "pack"));
  assert.match(await copied(), /def subtotal.*Is tax right\?/s);

  await page.getByLabel("Budget in tokens").fill("300");
  await app.press("Enter");
  await app.sees("To fit the budget");
  await app.button("Copy").click();
  await app.sees(/Copied [1-3]\d\d tokens/);
  await page.getByLabel("Format").selectOption("markdown");
  await app.button("Export to a file").click();
  await app.sees("Exported");
  const exported = readdirSync(join(app.root, "prompt-exports"));
  const markdown = app.read(`prompt-exports/${exported.find((it) => it.includes("question"))}`);
  assert.ok(markdown.includes("def subtotal") && !markdown.includes("<file "), markdown);

  await page.getByRole("link", { name: "New session" }).click();
  await page.getByRole("link", { name: "Set up" }).click();
  await page.getByRole("switch", { name: "usual ports" }).uncheck();
  await page.getByLabel("Another server").fill("http://127.0.0.1:1/v1");
  await app.click("Look for models", "That server gave no model");
  await page.getByLabel("Another server").fill(app.modelUrl);
  await page.getByLabel("That server's key").fill("local-key-1234567890");
  await app.button("Look for models").click();
  await app.button("Use these").click();
  await app.sees("What are we building?");
  assert.equal(app.read("../home/.config/cairn/keys/local"), "local-key-1234567890");
  assert.equal(await page.locator(".welcome").count(), 0);

  await app.go("/oracle");
  await page.getByLabel("Question").fill("Why is the total negative?");
  await app.press("Enter");
  await app.sees("with no floor", ".roster");
  await page.getByLabel("Question").fill("@say Only once");
  await app.press("Enter");
  await app.sees("2 turns");
  assert.deepEqual(await page.locator(".bubble").allInnerTexts(), [
    "Why is the total negative?",
    "@say Only once",
  ]);
});

test("findings are triaged by keyboard beside their code, and lessons are edited", async (t) => {
  const app = await App.open(t);
  const { page } = app;
  for (const [title, priority] of [
    ["Unknown code", "p1"],
    ["Used twice", "p2"],
    ["Rate is fixed", "p3"],
    ["No docs", "p3"],
  ]) {
    app.tool("todos", { op: "create", title, priority, text: "See shop/coupons.py:7." });
  }
  const decide = async (title: string, ...keys: string[]) => {
    await page.getByRole("heading", { name: title }).waitFor();
    await app.press(...keys);
  };
  await app.press("Escape", "g", "f");
  await app.sees("COUPONS[code]", ".marked");
  await decide("Unknown code", "j");
  await decide("Used twice", "k");
  await decide("Unknown code", "y");
  await decide("Used twice", "1");
  await decide("Rate is fixed", "r", ..."yagni", "Enter");
  await app.sees("1 pending");
  const states = app
    .cairn("todos")
    .todos.map((it: Record<string, string>) => `${it.status} ${it.priority}`);
  assert.deepEqual(states, ["ready p1", "ready p1", "pending p3"]);
  await page.getByRole("link", { name: "Board" }).click();
  await app.sees("yagni");
  await app.button("Start work").click();
  await page.locator(".timeline li").first().waitFor();
  await app.button("Stop").click();

  app.tool("lessons", { op: "add", action: "Round tax once" });
  app.tool("lessons", { op: "add", action: "Never log a card" });
  await app.go("/lessons");
  await page.getByLabel("Search lessons").fill("tax");
  await app.press("Enter");
  await page.getByText("Never log a card").first().waitFor({ state: "detached" });
  const lesson = page.locator("section.card");
  await lesson.getByText("Edit", { exact: true }).click();
  await lesson.getByLabel("Do this").fill("Round tax once, on the total");
  await app.button("Save").click();
  await app.sees("on the total", ".prose");
});

test("settings, trust and workflows are changed, and a bad change is refused", async (t) => {
  const app = await App.open(t, "# Mine");
  const { page } = app;
  const config = () => app.read("../home/.config/cairn/config.toml");
  await app.go("/settings");
  await page.getByLabel("Explore").fill("local/small");
  await app.button("Save models").click();
  await app.sees("Saved");
  await page.getByLabel("Name of the preset").fill("quick");
  await page.getByLabel("Its models").fill("local/small, local/large");
  await app.button("Add preset").click();
  await app.button("Remove quick").waitFor();
  assert.match(
    config(),
    /# Mine.*explore = "local\/small".*quick = \["local\/small", "local\/large"\]/s,
  );
  await page.getByLabel("Name of the preset").fill("quick");
  await page.getByLabel("Its models").fill("local/other");
  await app.button("Add preset").click();
  await app.sees("there is one named quick already");
  await page.getByLabel("Models of quick").fill("local/large");
  await app.button("Save quick").click();
  await app.sees("Saved");
  await page.getByText("Change local").click();
  const provider = page.locator("#provider-local");
  assert.equal(await provider.getByLabel("Address").inputValue(), app.modelUrl);
  await provider.getByLabel("Context window").fill("64000");
  await app.button("Save local").click();
  await provider.locator('[value="64000"]').waitFor();
  assert.match(config(), /providers\.local.*64000.*quick = \["local\/large"\]/s);
  await app.button("Remove quick").click();
  await app.button("Confirm").click();
  await app.button("Remove quick").waitFor({ state: "detached" });

  app.write(".cairn/config.toml", "checks.test = 'true'\n");
  await page.getByRole("link", { name: "Permissions" }).click();
  app.write(".cairn/config.toml", "checks.test = 'false'\n");
  await app.button("Trust config.toml").click();
  await app.sees("has changed since it was shown");
  await page.reload();
  await app.button("Trust config.toml").click();
  await app.button("Take back config.toml").waitFor();

  await page.getByRole("link", { name: "Workflows" }).click();
  await Promise.all([
    page.waitForResponse(/\/workflows/),
    page.getByLabel("Enable optimize").uncheck(),
  ]);
  await page.getByRole("link", { name: "Investigate" }).click();
  await app.button("Clone").click();
  await page.waitForURL(/my-investigate/);
  await app.sees("My investigate", "h2");
  const editor = page.getByLabel("The workflow's file");
  await editor.fill("---\nsteps: 3\n---\n");
  await app.button("Save").click();
  await app.sees(/my-investigate\.md:2: a step must be/, "#toast");
  for (const word of ["Once", "Twice"]) {
    await editor.fill(`---\nname: ${word}\n---\nLook into $ARGUMENTS\n`);
    await page.reload();
    await app.button("Save").click();
    await page.getByRole("heading", { name: word }).waitFor();
  }
  await editor.fill("---\nname: Mine\n---\nLook\n");
  app.write("../home/.config/cairn/workflows/my-investigate.md", "---\nname: Newer\n---\nGo\n");
  await app.click("Save", "has changed since you opened it", "#toast");
  await app.click("Discard the draft", "Newer", "h2");
  assert.match(await editor.inputValue(), /Newer/);
  assert.equal(await page.locator("#line-numbers").textContent(), "1\n2\n3\n4\n5");

  await page.getByRole("link", { name: "Workflows" }).click();
  await page.getByLabel("Its name").fill("review");
  await app.click("Create", "take the place of the built-in workflow review", "#confirm");
  await app.click("Confirm", "It takes the place of the built-in");
  await app.button("Delete").click();
  await app.click("Confirm", "the built-in workflow review is used again", "#toast");
  await app.click("Undo", "in place of the built-in one");
  await page.getByRole("link", { name: "New session" }).click();
  await app.sees("Newer", ".cards");
  assert.equal(await page.locator("[data-choose=optimize]").count(), 0);
});
