"""Times what Cairn adds to its models' own time, on Django. Needs a release build.

The models are stubs on loopback. A model's name is the number of milliseconds that it waits.
"""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

from scripts.support.mcp_client import connect
from scripts.support.measurement import report
from scripts.support.project import CAIRN, DJANGO, Project, django_project
from scripts.support.waiting import let_files_settle

RUNS = 20
FILES = [f"django/db/models/{name}.py" for name in ("query", "base", "manager", "deletion")]
DELAYS = (2000, 1000, 1250, 1500, 1750)
ANSWER = "See django/db/models/query.py:1500 and django/db/models/base.py:90."
# The time at which each request reached the stub server.
arrivals: list[float] = []


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        arrivals.append(time.perf_counter())
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        time.sleep(int(request["model"]) / 1000)
        chunk = json.dumps({"choices": [{"delta": {"content": ANSWER}, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def ask(django: Project, delays: tuple[int, ...]) -> tuple[float, float, int]:
    """Runs `cairn ask` with one model for each delay.

    Returns the seconds until the first request and until the end, and the package's token count.
    """
    models = [part for delay in delays for part in ("--model", f"x/{delay}")]
    files = [part for path in FILES for part in ("--file", path)]
    arrivals.clear()
    started = time.perf_counter()
    reply = json.loads(django.run(CAIRN, "--json", "ask", *models, *files, "Why?"))
    assert [answer["status"] for answer in reply["answers"]] == ["completed"] * len(delays)
    return arrivals[0] - started, time.perf_counter() - started, reply["tokens"]


def bench_server(django: Project) -> None:
    with connect(django) as client:
        client.request("tools/list", {})
        client.call("manage_selection", {"op": "set", "paths": FILES})
        waits = []
        for _ in range(RUNS):
            started = time.perf_counter()
            client.call("oracle_send", {"message": "Why?", "new_chat": True})
            waits.append(arrivals[-1] - started)
        report("`oracle_send`, from the call to the first request", waits)


def main() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server, django_project() as django:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        django.make_repository()
        django.write_config(
            "models.oracle = ['x/0']\n[providers.x]\napi = 'openai-chat'\n"
            f"base_url = 'http://127.0.0.1:{server.server_port}'\ncontext_window = 200000\n"
        )
        let_files_settle()
        tokens = ask(django, (0,))[2]
        print(f"| Django {DJANGO}, {tokens:,} tokens | Median | 95th percentile |\n|---|---|---|")
        bench_server(django)
        report(
            "`ask`, from its start to the first request",
            [ask(django, (0,))[0] for _ in range(RUNS)],
        )
        pairs = [(ask(django, DELAYS[:1])[1], ask(django, DELAYS)[1]) for _ in range(RUNS // 2)]
        alone, together = (list(times) for times in zip(*pairs, strict=True))
        report("`ask`, with one model of 2 s", alone)
        report("`ask`, with that and four of 1 to 1.75 s", together)
        ratios = median(together) / median(alone), median(together) * 1000 / max(DELAYS)
        print(f"\nFive models take {ratios[0]:.2f} times as long as `ask` with the slowest alone,")
        print(f"and {ratios[1]:.2f} times that model's own time.")


if __name__ == "__main__":
    main()
