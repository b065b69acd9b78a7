"""Runs each job at a usual size and at ten times that, on Linux, and prints how its cost grows.

Needs a release build and `cargo build --workspace --examples`.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator

from scripts.benchmarks.knowledge import SETTLING_SECONDS, add_lessons, add_todos, prose_like
from scripts.benchmarks.sessions import engine_megabytes, store_sessions
from scripts.benchmarks.speed import TASK, Cost, measure, median
from scripts.support.project import CAIRN, Sandbox, in_django
from scripts.support.scripted_model import cairn, serving

RUNS = 5
SESSIONS, STEPS, TODOS, LESSONS = 1000, 1000, 5000, 10_000

# It brings the sandbox to so many times the usual size, and gives the cost of each job there.
Jobs = Callable[[Sandbox, int], Iterator[tuple[str, Cost]]]


def warm(sandbox: Sandbox, *arguments: str) -> Cost:
    return median(tuple(measure(sandbox, [CAIRN, *arguments]) for _ in range(RUNS + 1))[1:])


def settle() -> None:
    os.sync()
    time.sleep(SETTLING_SECONDS)


def files(django: Sandbox, times: int) -> Iterator[tuple[str, Cost]]:
    for number in range(1, times):
        others = shutil.ignore_patterns("copy-*")
        shutil.copytree(django.root, django.root / f"copy-{number}", ignore=others)
    settle()
    yield "Django's files: `context`, cold", measure(django, [CAIRN, "context", TASK])
    yield "Django's files: `context`, warm", warm(django, "context", TASK)
    yield "Django's files: `search`", warm(django, "search", "union")
    yield "Django's files: `map`, cold", measure(django, [CAIRN, "map"])


def knowledge(django: Sandbox, times: int) -> Iterator[tuple[str, Cost]]:
    prose = prose_like(django)
    add_lessons(django, prose, range(LESSONS * times))
    add_todos(django, prose, range(1, TODOS * times + 1))
    settle()
    yield f"{LESSONS:,} lessons: `lessons search`", warm(django, "lessons", "search", TASK)
    yield f"{TODOS:,} todos: `todos`", warm(django, "todos")
    yield (
        f"{TODOS:,} todos: `triage --approve`",
        measure(django, [CAIRN, "triage", "--approve", "3"]),
    )


def in_engine(django: Sandbox, work: Callable[[], float]) -> Cost:
    """`work` gives its seconds. The memory is that of an engine which has done nothing else."""
    django.run(CAIRN, "serve", "--stop")
    return Cost(work(), engine_megabytes(django))


def sessions(django: Sandbox, times: int) -> Iterator[tuple[str, Cost]]:
    name = f"{SESSIONS:,} sessions"
    yield (
        f"{name}: running them",
        in_engine(django, lambda: store_sessions(django, SESSIONS * times)),
    )
    yield f"{name}: `sessions`", in_engine(django, lambda: warm(django, "sessions").seconds)
    search = ("sessions", "search", "queryset")
    yield f"{name}: `sessions search`", in_engine(django, lambda: warm(django, *search).seconds)


def events(django: Sandbox, times: int) -> Iterator[tuple[str, Cost]]:
    reading = "call: read_file, with: { path: README.rst, limit: 5 }"
    loop = f"for_each: range({STEPS * times // 10}), {reading}"
    steps = ", ".join(f"{{ id: loop{number}, {loop} }}" for number in range(10))
    file = django.config_file.with_name("workflows") / "long.md"
    file.parent.mkdir()
    file.write_text(f"---\nsteps: [{steps}]\n---\n")
    name = f"A run of {STEPS:,} steps"
    yield (
        f"{name}: running it",
        in_engine(django, lambda: measure(django, [CAIRN, "long", "x"]).seconds),
    )
    show = ("sessions", "show", cairn(django, "sessions")["sessions"][0]["session_id"])
    assert len(cairn(django, *show)["events"]) > STEPS * times
    yield f"{name}: showing its events", in_engine(django, lambda: warm(django, *show).seconds)


def main() -> None:
    print("| The usual size | There | At ten times that | Time | Memory |\n|---|---|---|---|---|")
    all_jobs: tuple[Jobs, ...] = (files, knowledge, sessions, events)
    for jobs in all_jobs:
        sizes = []
        for times in (1, 10):
            with in_django() as django, serving() as url:
                django.write_config(
                    "models.default = 'x/a'\nmodels.discovery = 'none'\n[providers.x]\n"
                    f"api = 'openai-chat'\nbase_url = '{url}'\ncontext_window = 200000\n"
                )
                try:
                    sizes.append(dict(jobs(django, times)))
                finally:
                    django.run(CAIRN, "serve", "--stop")
        for job, usual in sizes[0].items():
            large = sizes[1][job]
            growth = (
                f"{large.seconds / usual.seconds:.1f}× | {large.megabytes / usual.megabytes:.1f}×"
            )
            print(f"| {job} | {usual} | {large} | {growth} |", flush=True)


if __name__ == "__main__":
    main()
