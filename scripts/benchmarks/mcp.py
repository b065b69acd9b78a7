"""Times the MCP server on Django, as a client on stdio sees it. Needs a release build."""

import json
import time
from typing import Any

from scripts.support.mcp_client import Client, connect
from scripts.support.measurement import report
from scripts.support.project import DJANGO, DJANGO_TASK, Project, django_project

RUNS = 50
SMALL, LARGE = "django/utils/text.py", "django/db/models/query.py"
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
    ("a short task", "context_builder", {"instructions": DJANGO_TASK}),
    ("status", "git", {"op": "status"}),
]


def bench_start(django: Project) -> None:
    initialized, read = [], []
    for _ in range(RUNS):
        started = time.perf_counter()
        with connect(django) as client:
            initialized.append(time.perf_counter() - started)
            client.request("tools/list", {})
            client.call("read_file", {"path": SMALL})
            read.append(time.perf_counter() - started)
    report("Start to the reply to `initialize`", initialized)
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


def check_freshness(django: Project, client: Client) -> None:
    for number in range(100, 100 + RUNS):
        (django.root / SMALL).write_text(f"def fresh_{number}(): pass\n")
        assert f"fresh_{number}" in client.call("read_file", {"path": SMALL})
        assert f"fresh_{number}" in client.call("get_code_structure", {"paths": [SMALL]})
    print(f"\nEach of {RUNS} changes on disk showed in the very next calls.")


def main() -> None:
    with django_project() as django:
        django.make_repository()
        print(f"| Django {DJANGO} | Median | 95th percentile |\n|---|---|---|")
        bench_start(django)
        with connect(django) as client:
            tools = json.dumps(client.request("tools/list", {}), separators=(",", ":"))
            bench_calls(client)
            check_freshness(django, client)
            # Setting a prompt is the one call that counts the tokens of any text.
            cost = client.call("prompt", {"op": "set", "text": tools}).split()[1]
            print(f"The tool list, as compact JSON, has {cost} tokens.")


if __name__ == "__main__":
    main()
