"""Times the hooks, and counts how often the prompt's hook answers a task and a mere remark."""

import itertools
import json
import statistics
import subprocess
import time
from typing import Any

from scripts.benchmarks.speed.subject import Subject
from scripts.support.project import CAIRN

HEADER = """| Repository | Prompt | Slowest | Edit | Tasks answered | Remarks answered | Longest |
|---|---|---|---|---|---|---|"""
TASKS = 40
REMARKS = (
    "sure, go ahead",
    "no, not like that",
    "that didn't work",
    "looks good to me, ship it",
    "can you double check?",
    "please be more concise",
    "what's left to do?",
    "now write the commit message",
    "CI is red again",
    "let's start over",
    "use the first option",
    "I changed my mind",
    "show me the diff",
    "are you sure about that?",
    "keep going until the tests pass",
    "great work, thank you!",
    "hold on, I need to check something",
    "squash those commits",
    "explain it like I'm five",
    "do the same for the rest",
    "why are you editing that file?",
    "sorry, I meant the other branch",
    "it still crashes",
    "run the linter and fix the warnings",
    "summarize what changed",
)


def run_hook(subject: Subject, event: str, fields: dict[str, Any]) -> tuple[float, bytes]:
    """Returns the milliseconds and the output. Each call is a conversation of its own."""
    project, started = subject.project, time.perf_counter()
    output = subprocess.check_output(
        [CAIRN, "hook", event],
        cwd=project.root,
        env=project.environment,
        input=json.dumps(fields | {"session_id": str(started)}).encode(),
    )
    return (time.perf_counter() - started) * 1000, output


def time_all(subject: Subject) -> None:
    for _ in range(3):
        subject.project.run(CAIRN, "context", "--no-model", "index")
    tasks = itertools.islice(subject.tasks, TASKS)
    times, outputs = zip(
        *(run_hook(subject, "prompt", {"prompt": it}) for it in tasks), strict=True
    )
    noise = sum(bool(run_hook(subject, "prompt", {"prompt": it})[1]) for it in REMARKS)
    edit = {"tool_name": "Edit", "tool_input": {"file_path": subject.file}}
    edit_time = statistics.median(run_hook(subject, "edit", edit)[0] for _ in range(5))
    cells = [
        f"{subject.name}, {subject.file_count:,} files",
        f"{statistics.median(times):.0f} ms",
        f"{max(times):.0f} ms",
        f"{edit_time:.0f} ms",
        f"{sum(map(bool, outputs))} of {TASKS}",
        f"{noise} of {len(REMARKS)}",
        f"{max(map(len, outputs)):,} bytes",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
