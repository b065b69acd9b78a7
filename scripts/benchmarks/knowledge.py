"""Times whole commands on a large knowledge base. Needs `cargo build --release`."""

import json
import os
import random
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable

from scripts.support.project import CAIRN, Sandbox, in_django

RUNS = 20
LESSONS, TODOS = 10_000, 5_000
TASK = "QuerySet.union() loses its ordering"
# Files that are newer than this are read again each time.
SETTLING_SECONDS = 3

Prose = Callable[[int], str]


def prose_like(django: Sandbox) -> Prose:
    """Random words, as common or as rare as in Django's docs."""
    pages = sorted((django.root / "docs/ref").rglob("*.txt"))
    counts = Counter(word for page in pages for word in re.findall("[a-z]+", page.read_text()))
    words, dice = list(counts.elements()), random.Random(1)
    return lambda count: " ".join(dice.choices(words, k=count))


def add_lessons(django: Sandbox, prose: Prose, numbers: range) -> None:
    folder = django.root / ".knowledge/learnings"
    folder.mkdir(parents=True, exist_ok=True)
    files = [it.relative_to(django.root) for it in sorted(django.root.glob("django/**/*.py"))]
    for number in numbers:
        lesson = {
            "id": f"l{number}",
            "context": prose(15),
            "action": prose(20),
            "rationale": prose(15),
            "tags": prose(3).split(),
            "category": f"c{number % 12}",
            "paths": [] if number % 4 else [str(files[number % len(files)])],
        }
        (folder / f"l{number}.json").write_text(json.dumps(lesson, indent=2))


def add_todos(django: Sandbox, prose: Prose, numbers: range) -> None:
    (django.root / "todos").mkdir(exist_ok=True)
    for number in numbers:
        status, priority = ("pending", "ready", "complete")[number % 3], f"p{number % 2 + 1}"
        (django.root / f"todos/{number:03}-{status}-{priority}-x.md").write_text(
            f"---\nstatus: {status}\npriority: {priority}\nissue_id: '{number:03}'\n"
            f"tags: [code-review, security]\ndependencies: []\n---\n\n# {prose(8)}\n\n"
            + "".join(f"## {prose(2)}\n\n{prose(60)}\n\n" for _ in range(6))
        )


def milliseconds(django: Sandbox, *arguments: str) -> float:
    """The median, after a run that fills the caches."""
    times = []
    for _ in range(RUNS + 1):
        started = time.perf_counter()
        django.run(CAIRN, *arguments)
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times[1:])


def main() -> None:
    with in_django() as django:
        prose = prose_like(django)
        print("| Lessons | Todos | `lessons search` | `context` | `todos` |\n|---|---|---|---|---|")
        for share in (0, 1):
            add_lessons(django, prose, range(LESSONS * share))
            add_todos(django, prose, range(1, TODOS * share + 1))
            os.sync()
            time.sleep(SETTLING_SECONDS)
            package = json.loads(django.run(CAIRN, "context", "--json", TASK))
            assert ("lessons" in package) == bool(share)
            assert len(json.loads(django.run(CAIRN, "todos", "--json"))["todos"]) == TODOS * share
            commands = (("lessons", "search", TASK), ("context", TASK), ("todos",))
            figures = " | ".join(f"{milliseconds(django, *it):.0f} ms" for it in commands)
            print(f"| {LESSONS * share:,} | {TODOS * share:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
