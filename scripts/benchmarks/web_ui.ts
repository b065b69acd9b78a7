// Times how soon a long transcript and a large file tree are on screen. Needs a release build.
//
//   node scripts/benchmarks/web_ui.ts PATH/TO/LINUX

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { App } from "../support/app.ts";
import { SUMMARY } from "../support/shop.ts";

const EVENTS = 5000;
/** Each request to the model adds a reply, two tool calls and their two results. */
const EVENTS_PER_REQUEST = 5;
const RUNS = 20;

/** Runs a session whose model writes Markdown and code between tool calls. Returns its id. */
async function longSession(app: App): Promise<string> {
  let requests = 0;
  const server = createServer(async (request, response) => {
    await once(request.resume(), "end");
    const isLast = ++requests * EVENTS_PER_REQUEST > EVENTS;
    const read = (path: string, index: number) => ({
      index,
      id: `call-${requests}-${index}`,
      function: { name: "read_file", arguments: JSON.stringify({ path }) },
    });
    const tool_calls = isLast ? undefined : ["shop/cart.py", "shop/money.py"].map(read);
    const choices = [
      { delta: { content: SUMMARY, tool_calls } },
      { delta: {}, finish_reason: isLast ? "stop" : "tool_calls" },
    ];
    const chunks = [...choices.map((it) => JSON.stringify({ choices: [it] })), "[DONE]"];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(chunks.map((it) => `data: ${it}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  app.atEnd(() => server.close().closeAllConnections());
  app.configure(`models.default = "x/a"
    limits.session_tokens = 10000000000
    [providers.x]
    api = "openai-chat"
    context_window = 10000000
    base_url = "http://127.0.0.1:${(server.address() as AddressInfo).port}"`);
  const id = app.cairn("agent", "--detach", "Look around").session_id;
  while (app.cairn("sessions").sessions[0].status === "running") await setTimeout(1000);
  assert.ok(app.cairn("sessions", "show", id).events.length >= EVENTS);
  return id;
}

/** Returns the time from the start of navigation to the first frame after the scripts have run. */
async function timeToOpen(app: App, path: string, expected: string): Promise<number> {
  await app.go(path);
  const milliseconds = await app.page.evaluate(() => Reflect.get(window, "shown"));
  await app.page.locator(expected).first().waitFor();
  return milliseconds;
}

async function report(job: string, measure: () => Promise<number>): Promise<void> {
  const [first, times] = [await measure(), [] as number[]];
  while (times.length < RUNS) times.push(await measure());
  times.sort((a, b) => a - b);
  const figures = [first, times[RUNS / 2], times[RUNS * 0.95 - 1]];
  console.log(`| ${job} | ${figures.map((it) => `${it.toFixed(0)} ms`).join(" | ")} |`);
}

const tree = process.argv[2];
assert.ok(tree, "name a large tree, such as Linux's source");
const cleanups: (() => unknown)[] = [];
try {
  const app = await App.open({ after: (step) => cleanups.push(step as () => unknown) });
  await app.page.addInitScript(() => {
    const shown = new Promise((done) => {
      const afterFrame = () => window.setTimeout(() => done(performance.now()));
      addEventListener("DOMContentLoaded", () => requestAnimationFrame(afterFrame));
    });
    Reflect.set(window, "shown", shown);
  });
  const id = await longSession(app);
  const context = `/context?${new URLSearchParams({ w: resolve(tree) })}`;
  console.log("| Opening | First | Median | 95th percentile |\n|---|---|---|---|");
  await report(`A transcript of ${EVENTS} events`, () =>
    timeToOpen(app, `/session?id=${id}`, ".call"),
  );
  await report("The Context page of the tree", () => timeToOpen(app, context, "#tree li"));
} finally {
  for (const step of cleanups) await step();
}
