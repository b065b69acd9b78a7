"""Times whole commands in a project with many lessons and todos. Needs a release build."""

import json
import statistics
import time

from scripts.support.project import CAIRN, DJANGO_TASK, Project, django_project
from scripts.support.sample_data import add_lessons, add_todos, prose_like
from scripts.support.waiting import let_files_settle

RUNS = 20
LESSONS, TODOS = 10_000, 5_000


def milliseconds(django: Project, *arguments: str) -> float:
    """Returns a command's median time, not counting a first run that fills the caches."""
    times = []
    for _ in range(RUNS + 1):
        started = time.perf_counter()
        django.run(CAIRN, *arguments)
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times[1:])


def main() -> None:
    with django_project() as django:
        prose = prose_like(django)
        print("| Lessons | Todos | `lessons search` | `context` | `todos` |\n|---|---|---|---|---|")
        for share in (0, 1):
            add_lessons(django, prose, range(LESSONS * share))
            add_todos(django, prose, range(1, TODOS * share + 1))
            let_files_settle()
            package = json.loads(django.run(CAIRN, "context", "--json", DJANGO_TASK))
            assert ("lessons" in package) == bool(share)
            assert len(json.loads(django.run(CAIRN, "todos", "--json"))["todos"]) == TODOS * share
            commands = (("lessons", "search", DJANGO_TASK), ("context", DJANGO_TASK), ("todos",))
            figures = " | ".join(f"{milliseconds(django, *it):.0f} ms" for it in commands)
            print(f"| {LESSONS * share:,} | {TODOS * share:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
