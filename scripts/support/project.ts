// A small git repository with a temporary home folder, for running Cairn in.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";

const PROFILE = process.env.BUILD_PROFILE ?? "release";
export const CAIRN = join(import.meta.dirname, "../../target", PROFILE, "cairn");

const FILES = {
  "cart.py": "from money import round_up\n\ndef total():\n    return round_up(1)\n",
  "money.py": "def round_up(x):\r\n    return x + 1\r\n",
};

export class Project {
  readonly root: string;
  readonly home: string;
  /** The whole environment of every program that runs in this project. */
  readonly env: Record<string, string>;
  private readonly cleanups: (() => unknown)[] = [];

  constructor(test: Pick<TestContext, "after">, files: Record<string, string> = FILES) {
    const base = mkdtempSync(join(tmpdir(), "cairn-interop-"));
    this.atEnd(() => rmSync(base, { recursive: true }));
    test.after(async () => {
      // A process that is left running would keep the test from ending.
      const errors: unknown[] = [];
      for (const step of this.cleanups)
        await Promise.resolve()
          .then(step)
          .catch((it) => errors.push(it));
      if (errors.length > 0) throw errors[0];
    });
    this.root = join(base, "shop");
    this.home = join(base, "home");
    this.env = { PATH: `${this.home}:${process.env.PATH}`, HOME: this.home };
    mkdirSync(this.root);
    mkdirSync(this.home);
    for (const [path, text] of Object.entries(files)) this.write(path, text);
    this.run("git", "init", "-q");
    this.run("git", "add", "-A");
    this.run(
      "git",
      "-c",
      "user.name=T",
      "-c",
      "user.email=t@example.com",
      "commit",
      "-qm",
      "Start",
    );
  }

  /** Registers a cleanup step. The steps run in reverse order when the test ends. */
  atEnd(step: () => unknown): void {
    this.cleanups.unshift(step);
  }

  run(program: string, ...args: string[]): string {
    const options = { cwd: this.root, env: this.env, maxBuffer: 1 << 28 };
    return execFileSync(program, args, { ...options, encoding: "utf8" });
  }

  read(path: string): string {
    return readFileSync(join(this.root, path), "utf8");
  }

  write(path: string, text: string): void {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), text);
  }

  configure(text: string): void {
    this.write("../home/.config/cairn/config.toml", text);
  }

  /** Points the Oracle at a stub model that returns `answer` after `delay` milliseconds. */
  async serveModel(answer: string, delay: number): Promise<void> {
    const chunk = { choices: [{ delta: { content: answer }, finish_reason: "stop" }] };
    const server = createServer((_request, response) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      setTimeout(() => response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`), delay);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.atEnd(() => server.close().closeAllConnections());
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    this.configure(
      `providers.x = { api = "openai-chat", base_url = "${url}" }\nmodels.oracle = ["x/a"]`,
    );
  }

  /** Runs Cairn's MCP server over HTTP until the test ends. */
  async serveHttp(): Promise<{ url: URL; authorization: string }> {
    const token = this.run(CAIRN, "-q", "mcp", "token", "issue", "interop").trim();
    const server = spawn(CAIRN, ["mcp", "--http", "0"], { cwd: this.root, env: this.env });
    this.atEnd(() => server.kill());
    const [line] = await once(createInterface(server.stdout), "line");
    return { url: new URL(line), authorization: `Bearer ${token}` };
  }
}
