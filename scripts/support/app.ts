// Starts Cairn with the scripted model, and opens its web UI in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { chromium, type Locator, type Page } from "playwright-core";
import { CAIRN, Project } from "./project.ts";
import { CUES, FILES } from "./shop.ts";

const MODEL = join(import.meta.dirname, "../../target/debug/examples/scripted_model");
const OFFLINE_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
];

type Test = Pick<TestContext, "after">;

export class App extends Project {
  page!: Page;
  modelUrl = "";
  private readonly errors: string[] = [];

  /** `config` is added to Cairn's config file. If it is null, no config file is written. */
  static async open(
    test: Test,
    config: string | null = "",
    files: Record<string, string> = FILES,
  ): Promise<App> {
    const app = new App(test, files);
    test.after(() => assert.deepEqual(app.errors, []));
    const model = spawn(MODEL, [JSON.stringify(CUES)], { env: {} });
    app.atEnd(() => model.kill());
    [app.modelUrl] = await once(createInterface(model.stdout), "line");
    if (config !== null) {
      app.configure(`${config}
        models = { default = "local/large", oracle = ["local/large", "local/small"], discovery = "none" }
        [providers.local]
        api = "openai-chat"
        base_url = "${app.modelUrl}"
        context_window = 200000
        models.large.price = { input = 3, output = 15 }`);
    }
    app.atEnd(() => app.cairn("serve", "--stop"));
    await app.openBrowser();
    return app;
  }

  /** Runs `cairn --json` and returns the parsed reply, whatever the exit status is. */
  // biome-ignore lint/suspicious/noExplicitAny: each command's reply has its own shape
  cairn(...args: string[]): any {
    const done = spawnSync(CAIRN, ["--json", ...args], {
      cwd: this.root,
      env: this.env,
      encoding: "utf8",
      maxBuffer: 1 << 28,
    });
    assert.ok(done.stdout, done.stderr);
    return JSON.parse(done.stdout);
  }

  tool(name: string, args: object): void {
    this.run(CAIRN, "call", name, JSON.stringify(args));
  }

  async go(path: string): Promise<void> {
    await this.page.goto(new URL(path, this.page.url()).href);
  }

  button(name: string): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  async sees(text: string | RegExp, within = "body"): Promise<void> {
    await this.page.locator(within).getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** Presses Tab until `target` has the focus. */
  async tabTo(target: Locator): Promise<void> {
    await target.waitFor();
    for (let count = 0; count < 200; count++) {
      if (await target.evaluate((it) => it === document.activeElement)) return;
      await this.page.keyboard.press("Tab");
    }
    assert.fail(`Tab never reaches ${target}`);
  }

  async press(...keys: string[]): Promise<void> {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** A script error, a CSP violation or a request to another origin fails the test. */
  private async openBrowser(): Promise<void> {
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], {
      encoding: "utf8",
    }).trim();
    const browser = await chromium.launch({ executablePath, args: OFFLINE_FLAGS, env: this.env });
    const context = await browser.newContext({
      viewport: { width: 1360, height: 860 },
      permissions: ["clipboard-read", "clipboard-write"],
    });
    const [url, { errors }] = [new URL(this.cairn("ui").url), this];
    this.page = await context.newPage();
    this.page.setDefaultTimeout(Number(process.env.UI_TIMEOUT_MS ?? 60_000));
    this.page.on("pageerror", (error) => errors.push(String(error.stack)));
    this.page.on(
      "console",
      (it) => it.text().includes("Content Security") && errors.push(it.text()),
    );
    this.page.on(
      "request",
      (it) => new URL(it.url()).origin !== url.origin && errors.push(it.url()),
    );
    this.atEnd(async () => {
      if (process.env.LAST_SCREEN) await this.page.screenshot({ path: process.env.LAST_SCREEN });
      await browser.close();
    });
    await this.page.goto(url.href);
  }
}
