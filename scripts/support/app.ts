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

/** Commands, flags, tools' names, steps' keys, JSON and Rust's types. */
const INTERNAL_WORDS =
  /\bcairn [a-z]|\s--[a-z]{3}|agent_manage|oracle_utils|\w#\d|\w\[\w+\]|\{\}|\{"|usize|cairn:\/\//;

type Test = Pick<TestContext, "after">;

export class App extends Project {
  private static steps = 0;
  page!: Page;
  modelUrl = "";
  private readonly errors: string[] = [];

  /** `config` is added to Cairn's config file. If it is null, no config file is written. */
  static async open(
    test: Test,
    config: string | null = "",
    files: Record<string, string> = FILES,
    cues: string[][] = CUES,
  ): Promise<App> {
    const app = new App(test, files);
    test.after(() => assert.deepEqual(app.errors, []));
    const model = spawn(MODEL, [JSON.stringify(cues)], { env: {} });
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

  /** Fails if the page is an error, is too wide, or has words that are not for its reader. */
  async checkPage(): Promise<void> {
    const { page } = this;
    await page.getByText("Reading the changes").waitFor({ state: "detached" });
    const text = await page.locator("body").evaluate((body: HTMLElement) => {
      // What users and models wrote, and the project's code, may have any words.
      const quoted = [...body.querySelectorAll<HTMLElement>(".bubble, .code, pre, summary span")];
      for (const it of quoted) it.style.visibility = "hidden";
      // biome-ignore lint/performance/useDomNodeTextContent: hidden text must be left out
      const own = body.innerText;
      for (const it of quoted) it.removeAttribute("style");
      return own;
    });
    assert.doesNotMatch(await page.title(), /Not available/, text);
    assert.doesNotMatch(text, INTERNAL_WORDS, `${page.url()}\n${text}`);
    const isTooWide = (all: Element[]) => all.some((it) => it.scrollWidth > it.clientWidth);
    assert.ok(!(await page.locator("html, main, .page").evaluateAll(isTooWide)), page.url());
    if (!process.env.SCREENSHOTS) return;
    const name = `${process.env.SCREENSHOTS}/step-${++App.steps}`;
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${name}-${colorScheme}.png` });
    }
  }

  /** Does one step of a user's work, and checks the page that it leaves. */
  async step(work: () => Promise<unknown>, text: string | RegExp, within = "body"): Promise<void> {
    await work();
    await this.sees(text, within);
    await this.checkPage();
  }

  /** Clicks a button as one step. */
  async click(name: string, text: string | RegExp, within = "body"): Promise<void> {
    await this.step(() => this.button(name).first().click(), text, within);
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
    this.atEnd(() => browser.close());
    const context = await browser.newContext({
      viewport: { width: 1360, height: 860 },
      permissions: ["clipboard-read", "clipboard-write", "notifications"],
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
    });
    await this.page.goto(url.href);
  }
}
