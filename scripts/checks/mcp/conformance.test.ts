// Runs MCP's official conformance suite against Cairn's HTTP server.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import { Project } from "../../support/project.ts";

// The suite's other scenarios need resources, prompts, logging, completion or its sample tools.
const SCENARIOS = [
  "server-initialize",
  "ping",
  "tools-list",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];
const SUITE = join(import.meta.dirname, "../../node_modules/.bin/conformance");

/** Starts a proxy that adds the token, which the suite cannot send. Returns the proxy's URL. */
async function withToken(t: TestContext, project: Project): Promise<string> {
  const { url, authorization } = await project.serveHttp();
  const ownOrigin = () => `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const proxy = createServer((incoming, outgoing) => {
    const origin = incoming.headers.origin === ownOrigin() ? { origin: url.origin } : {};
    const headers = { ...incoming.headers, ...origin, authorization };
    const onward = request(url, { method: incoming.method, headers }, (response) => {
      outgoing.writeHead(response.statusCode ?? 502, response.headers).flushHeaders();
      response.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return ownOrigin() + url.pathname;
}

for (const scenario of SCENARIOS) {
  test(`conformance: ${scenario}`, async (t) => {
    const project = new Project(t);
    const args = ["server", "--url", await withToken(t, project), "--scenario", scenario];
    const { stdout } = await promisify(execFile)(SUITE, args, {
      cwd: project.home,
      env: project.env,
    });
    assert.match(stdout, /Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  });
}
