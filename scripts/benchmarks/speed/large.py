"""Times the jobs that depend on the size of the tree, on Linux's source."""

import itertools
import statistics
from pathlib import Path
from typing import Any

from scripts.support.mcp_client import connect
from scripts.support.measurement import measure, peak_megabytes, summarise, timed
from scripts.support.project import CAIRN, project_at

TASKS = (
    "ext4 fast commit replay corrupts directory entries",
    "the e1000 driver hangs after a resume from suspend",
    "futex wait times out too early",
    "btrfs scrub reports the wrong number of errors",
    "tcp retransmits after a zero window probe",
    "the memory cgroup does not reclaim dirty pages",
    "usb hubs are reset twice on enumeration",
)


def time_all(tree: Path, runs: int) -> None:
    tasks = itertools.cycle(TASKS)
    print(f"\n| {tree.name} | Cairn |\n|---|---|")
    with project_at(tree) as project:
        context = [CAIRN, "context", "--budget", "32000"]
        print(f"| `context`, cold | {measure(project, [*context, next(tasks)])} |", flush=True)
        warm = tuple(measure(project, [*context, next(tasks)]) for _ in range(runs))
        print(f"| `context`, warm | {summarise(warm)} |", flush=True)
        print(f"| `pack`, up to its limit of 256 MiB | {measure(project, [CAIRN, 'pack'])} |")
        calls: list[tuple[str, str, dict[str, Any]]] = [
            ("", "get_file_tree", {}),
            (", a word in a few files", "file_search", {"pattern": "fast_commit"}),
            (", a word in thousands of files", "file_search", {"pattern": "timeout"}),
            (", with maps", "manage_selection", {"op": "set", "paths": ["fs/ext4/fast_commit.c"]}),
            ("", "context_builder", {"keep_selection": False}),
        ]
        with connect(project) as client:
            for job, tool, arguments in calls:

                def call(tool: str = tool, arguments: dict[str, Any] = arguments) -> None:
                    task = {"instructions": next(tasks)} if tool == "context_builder" else {}
                    client.call(tool, arguments | task)

                first, *later = (timed(call) * 1000 for _ in range(runs + 1))
                times = f"{statistics.median(later):.0f} ms; the first call {first:.0f} ms"
                print(f"| MCP `{tool}`{job} | {times} |", flush=True)
            print(f"| The MCP server's peak memory | {peak_megabytes(client.pid):.0f} MB |")
