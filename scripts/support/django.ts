// A part of Django as a working checkout, for the web UI's long checks.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import type { TestContext } from "node:test";
import { App } from "./app.ts";

const FOLDERS = [
  "django/core",
  "django/http",
  "django/utils",
  "django/middleware",
  "tests/signing",
];
const FIND_ARCHIVE = "from scripts.support.project import django_archive; print(django_archive())";

export const SIGNING = "django/core/signing.py";
export const CRYPTO = "django/utils/crypto.py";

function djangoFiles(): Record<string, string> {
  const cwd = join(import.meta.dirname, "../..");
  const archive = execFileSync("python3", ["-c", FIND_ARCHIVE], { cwd, encoding: "utf8" }).trim();
  const folder = mkdtempSync(join(tmpdir(), "cairn-django-"));
  const wanted = FOLDERS.map((it) => `*/${it}/*`);
  execFileSync("tar", [
    "-xzf",
    archive,
    "-C",
    folder,
    "--strip-components=1",
    "--wildcards",
    ...wanted,
  ]);
  const files = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((it) => it.isFile())
    .map((it) => join(it.parentPath, it.name))
    .map((path) => [relative(folder, path), readFileSync(path, "utf8")]);
  rmSync(folder, { recursive: true });
  return { ...Object.fromEntries(files), ".gitignore": ".env\n__pycache__/\n" };
}

/** The checkout also has a virtual environment, an ignored secret and uncommitted work. */
export async function openDjango(
  test: TestContext,
  config: string,
  cues: string[][],
): Promise<App> {
  const app = await App.open(test, config, djangoFiles(), cues);
  app.run("python3", "-m", "venv", "--without-pip", ".venv");
  app.write(".env", "SECRET_KEY=not-for-models\n");
  app.write("NOTES.txt", "My own notes\n");
  await app.page.setViewportSize({ width: 1280, height: 800 });
  return app;
}

export function replaceIn(app: App, path: string, old: string, text: string): void {
  app.write(path, app.read(path).replace(old, text));
}
