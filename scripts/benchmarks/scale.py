"""Runs each job at a usual size and at ten times that, on Linux, and prints how its cost grows.

Needs a release build and `cargo build --workspace --examples`.
"""

import shutil
from collections.abc import Callable, Iterator

from scripts.support.measurement import Cost, engine_megabytes, measure, summarise
from scripts.support.project import CAIRN, DJANGO_TASK, Project, django_project
from scripts.support.sample_data import add_lessons, add_todos, prose_like, store_sessions
from scripts.support.scripted_model import model_config, serve_scripted_model
from scripts.support.waiting import let_files_settle

RUNS = 5
SESSIONS, STEPS, TODOS, LESSONS = 1000, 1000, 5000, 10_000

# A function that grows the project to a multiple of the usual size, and then yields the name and
# the cost of each job at that size.
Jobs = Callable[[Project, int], Iterator[tuple[str, Cost]]]


def warm(project: Project, *arguments: str) -> Cost:
    return summarise(tuple(measure(project, [CAIRN, *arguments]) for _ in range(RUNS + 1))[1:])


def files(django: Project, times: int) -> Iterator[tuple[str, Cost]]:
    for number in range(1, times):
        others = shutil.ignore_patterns("copy-*")
        shutil.copytree(django.root, django.root / f"copy-{number}", ignore=others)
    let_files_settle()
    yield "Django's files: `context`, cold", measure(django, [CAIRN, "context", DJANGO_TASK])
    yield "Django's files: `context`, warm", warm(django, "context", DJANGO_TASK)
    yield "Django's files: `search`", warm(django, "search", "union")
    yield "Django's files: `map`, cold", measure(django, [CAIRN, "map"])


def knowledge(django: Project, times: int) -> Iterator[tuple[str, Cost]]:
    prose = prose_like(django)
    add_lessons(django, prose, range(LESSONS * times))
    add_todos(django, prose, range(1, TODOS * times + 1))
    let_files_settle()
    yield f"{LESSONS:,} lessons: `lessons search`", warm(django, "lessons", "search", DJANGO_TASK)
    yield f"{TODOS:,} todos: `todos`", warm(django, "todos")
    yield (
        f"{TODOS:,} todos: `triage --approve`",
        measure(django, [CAIRN, "triage", "--approve", "3"]),
    )


def on_fresh_engine(django: Project, work: Callable[[], float]) -> Cost:
    """Runs `work`, which returns its time, on a fresh engine, and adds that engine's memory."""
    django.run(CAIRN, "serve", "--stop")
    return Cost(work(), engine_megabytes(django))


def sessions(django: Project, times: int) -> Iterator[tuple[str, Cost]]:
    name = f"{SESSIONS:,} sessions"
    yield (
        f"{name}: running them",
        on_fresh_engine(django, lambda: store_sessions(django, SESSIONS * times)),
    )
    yield f"{name}: `sessions`", on_fresh_engine(django, lambda: warm(django, "sessions").seconds)
    search = ("sessions", "search", "queryset")
    yield (
        f"{name}: `sessions search`",
        on_fresh_engine(django, lambda: warm(django, *search).seconds),
    )


def events(django: Project, times: int) -> Iterator[tuple[str, Cost]]:
    reading = "call: read_file, with: { path: README.rst, limit: 5 }"
    loop = f"for_each: range({STEPS * times // 10}), {reading}"
    steps = ", ".join(f"{{ id: loop{number}, {loop} }}" for number in range(10))
    file = django.config_file.with_name("workflows") / "long.md"
    file.parent.mkdir()
    file.write_text(f"---\nsteps: [{steps}]\n---\n")
    name = f"A run of {STEPS:,} steps"
    yield (
        f"{name}: running it",
        on_fresh_engine(django, lambda: measure(django, [CAIRN, "long", "x"]).seconds),
    )
    show = ("sessions", "show", django.cairn("sessions")["sessions"][0]["session_id"])
    assert len(django.cairn(*show)["events"]) > STEPS * times
    yield (
        f"{name}: showing its events",
        on_fresh_engine(django, lambda: warm(django, *show).seconds),
    )


def main() -> None:
    print("| Usual size and job | At that size | At ten times | Time | Memory |")
    print("|---|---|---|---|---|")
    all_jobs: tuple[Jobs, ...] = (files, knowledge, sessions, events)
    for jobs in all_jobs:
        sizes = []
        for times in (1, 10):
            with django_project() as django, serve_scripted_model() as url:
                django.write_config(model_config(url) + "models.discovery = 'none'\n")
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
