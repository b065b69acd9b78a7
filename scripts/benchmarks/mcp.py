"""Times the MCP server on Django, as a client on stdio sees it. Needs a release build."""

import itertools
import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scripts.support.project import CAIRN, DJANGO, Sandbox, in_django

RUNS = 50
SMALL, LARGE = "django/utils/text.py", "django/db/models/query.py"
GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
CALLS: list[tuple[str, str, dict[str, Any]]] = [
    ("a file of 500 lines", "read_file", {"path": SMALL}),
    ("100 lines of a file of 2,700", "read_file", {"path": LARGE, "start_line": 900, "limit": 100}),
    ("that file, up to the cap", "read_file", {"path": LARGE}),
    ("the file of 500 lines", "get_code_structure", {"paths": [SMALL]}),
    ("the file of 2,700 lines", "get_code_structure", {"paths": [LARGE]}),
    ("that, with what it uses", "get_code_structure", {"paths": [LARGE], "expand": "uses"}),
    ("pruned", "get_file_tree", {}),
    ("a word", "file_search", {"pattern": "union"}),
    ("with automatic maps", "manage_selection", {"op": "set", "paths": [LARGE]}),
    (
        "one line",
        "apply_edits",
        {"path": SMALL, "search": "import re\n", "replace": "import re\n\n"},
    ),
    ("a short task", "context_builder", {"instructions": "QuerySet.union() loses its ordering"}),
    ("status", "git", {"op": "status"}),
]


class Client:
    def __init__(self, server: subprocess.Popen[str]) -> None:
        assert server.stdin and server.stdout
        self.input, self.output, self.ids = server.stdin, server.stdout, itertools.count()

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.input, flush=True)

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        self.send(id=next(self.ids), method=method, params=params)
        return json.loads(self.output.readline())["result"]

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        result = self.ask("tools/call", {"name": tool, "arguments": arguments})
        assert not result["isError"], result
        return str(result["content"][0]["text"])


@contextmanager
def connect(django: Sandbox) -> Iterator[Client]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [CAIRN, "mcp"], cwd=django.root, env=django.environment, stdin=pipe, stdout=pipe, text=True
    ) as server:
        client = Client(server)
        client.ask("initialize", GREETING)
        client.send(method="notifications/initialized")
        yield client


def report(job: str, seconds: list[float]) -> None:
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"| {job} | {median * 1000:.1f} ms | {slow * 1000:.1f} ms |", flush=True)


def bench_start(django: Sandbox) -> None:
    greeted, read = [], []
    for _ in range(RUNS):
        started = time.perf_counter()
        with connect(django) as client:
            greeted.append(time.perf_counter() - started)
            client.ask("tools/list", {})
            client.call("read_file", {"path": SMALL})
            read.append(time.perf_counter() - started)
    report("Start to the reply to `initialize`", greeted)
    report("Start to the reply to a first `read_file`, after `tools/list`", read)


def bench_calls(client: Client) -> None:
    for job, tool, arguments in CALLS:
        client.call(tool, arguments)
        seconds = []
        for _ in range(RUNS):
            started = time.perf_counter()
            client.call(tool, arguments)
            seconds.append(time.perf_counter() - started)
        report(f"`{tool}`, {job}", seconds)


def check_freshness(django: Sandbox, client: Client) -> None:
    for number in range(100, 100 + RUNS):
        (django.root / SMALL).write_text(f"def fresh_{number}(): pass\n")
        assert f"fresh_{number}" in client.call("read_file", {"path": SMALL})
        assert f"fresh_{number}" in client.call("get_code_structure", {"paths": [SMALL]})
    print(f"\nEach of {RUNS} changes on disk showed in the very next calls.")


def main() -> None:
    with in_django() as django:
        django.make_repository()
        print(f"| Django {DJANGO} | Median | 95th percentile |\n|---|---|---|")
        bench_start(django)
        with connect(django) as client:
            tools = json.dumps(client.ask("tools/list", {}), separators=(",", ":"))
            bench_calls(client)
            check_freshness(django, client)
            # Setting a prompt is the one call that counts the tokens of any text.
            cost = client.call("prompt", {"op": "set", "text": tools}).split()[1]
            print(f"The tool list, as compact JSON, has {cost} tokens.")


if __name__ == "__main__":
    main()
