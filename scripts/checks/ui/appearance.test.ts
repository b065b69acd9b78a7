// Checks the accessibility and the width of every page, filled with sample data.
// If SCREENSHOTS names a folder, a picture of each page is saved there.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { App } from "../../support/app.ts";
import { call, TASK } from "../../support/shop.ts";

const VIEWS = [
  { name: "light", colorScheme: "light", width: 1360 },
  { name: "dark", colorScheme: "dark", width: 1360 },
  { name: "narrow", colorScheme: "light", width: 400 },
] as const;

const SCOREBOARD = `---
steps:
  - { id: board, title: Write the scoreboard, file: prompt-exports/runs.md }
---
## board
| Round | Change | Figure | Best | Outcome |
|---|---|---|---|---|
| 0 | baseline | 100 | 100 | |
| 1 | Cache the rate | 120 | 100 | undone |
| 2 | Sum once | 80 | 80 | kept |
| 3 | Use integers | 61.5 | 61.5 | kept |
`;

/** Creates sessions, todos and a lesson to show. Returns each page's path, by the page's name. */
function addSampleData(app: App): Record<string, string> {
  const start = (...args: string[]): string => app.cairn(...args).session_id;
  app.write("../home/.config/cairn/workflows/tune.md", SCOREBOARD);
  const tuned = start("tune", "Speed up the cart's total");
  const asked = start(
    "agent",
    `Move to integer cents\n${call("ask_user", { questions: [{ question: "Keep Decimal for tax?", options: ["Yes", "No"] }] })}`,
  );
  app.cairn("sessions", "set", asked, "--pin");
  start(
    "agent",
    `Upgrade the test runner\n${call("shell", { command: "pip install --upgrade pytest" })}`,
  );
  const lane = (name: string) =>
    call("agent_session_link", {
      op: "create_lane",
      name,
      role: "explore",
      message: name === "Investigate" ? "@say Found it" : "@hang",
    });
  const scope = {
    op: "request_scope",
    coverage: "workspace",
    capabilities: ["observe", "control"],
    reason: "To see what the other sessions tried",
  };
  const overseer = start(
    "oversee",
    `Fix the flaky checkout test\n${lane("Investigate")}${lane("Review")}${call("session_admin", scope)}`,
  );
  const built = start("build", "--worktree", TASK);
  const chat = app.cairn("ask", "Why is the total negative?").chat_id;
  app.tool("context_builder", { instructions: TASK });
  app.tool("manage_selection", { op: "add", paths: ["shop/money.py:12-14"] });
  for (const [priority, title] of [
    ["p1", "An unknown coupon raises KeyError"],
    ["p2", "A coupon can be redeemed twice"],
    ["p3", "The tax rate is fixed"],
  ]) {
    app.tool("todos", {
      op: "create",
      priority,
      title,
      text: "`redeem` in shop/coupons.py:7 trusts the code that it is given.",
    });
  }
  app.cairn("triage", "--approve", "003");
  app.tool("lessons", {
    op: "add",
    context: "When an amount has tax",
    action: "Round once, on the total.",
    tags: ["money"],
    paths: ["shop/money.py"],
  });
  const plain =
    "sessions inbox worktrees context findings board lessons settings permissions workflows setup missing";
  return {
    home: "/",
    session: `/session?id=${built}`,
    question: `/session?id=${asked}`,
    chart: `/session?id=${tuned}`,
    changes: `/changes?id=${built}`,
    undo: `/undo?id=${built}`,
    artifact: `/artifact?id=${tuned}&path=prompt-exports/runs.md`,
    oversight: `/oversight?id=${overseer}`,
    file: "/context?file=shop/money.py",
    oracle: `/oracle?chat=${chat}`,
    workflow: "/workflow?name=tune",
    ...Object.fromEntries(plain.split(" ").map((it) => [it, `/${it}`])),
  };
}

test("no page has a serious violation or is wider than its window, light, dark or narrow", async (t) => {
  const app = await App.open(t, "checks.test = 'true'");
  const [{ page }, problems] = [app, [] as string[]];
  for (const [name, path] of Object.entries(addSampleData(app))) {
    await app.go(path);
    await page.getByText("Reading the changes").waitFor({ state: "detached" });
    if (name === "context") await page.locator('[data-path="shop"] .name').click();
    if (name !== "missing") await app.checkPage();
    await page.evaluate(axe.source);
    for (const { name: view, colorScheme, width } of VIEWS) {
      await page.setViewportSize({ width, height: 860 });
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      const found: axe.Result[] = await page.evaluate(
        "axe.run({ preload: false, resultTypes: ['violations'] }).then((it) => it.violations)",
      );
      const serious = found.filter((it) => it.impact === "serious" || it.impact === "critical");
      const overflowing = await page
        .locator("html, main, .page, #scroller")
        .evaluateAll((all) => all.some((it) => it.scrollWidth > it.clientWidth));
      problems.push(
        ...serious.map(
          (it) =>
            `${name}, ${view}: ${it.id} at ${it.nodes[0].target}: ${it.nodes[0].failureSummary}`,
        ),
      );
      if (overflowing) problems.push(`${name}, ${view}: too wide`);
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${view}.png` });
    }
    await page.setViewportSize({ width: VIEWS[0].width, height: 860 });
  }
  assert.deepEqual(problems, []);
});
