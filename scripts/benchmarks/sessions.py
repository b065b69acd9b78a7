"""Measures the background engine, on Linux: many sessions at once, many stored, and none at all.

Needs a release build and `cargo build --workspace --examples`.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from scripts.support.measurement import engine_megabytes, engine_proc_folder, report, timed
from scripts.support.project import CAIRN, DJANGO, Project, django_project
from scripts.support.sample_data import store_sessions
from scripts.support.scripted_model import call, model_config, serve_scripted_model

AT_ONCE = 50
STORED = 10_000
RUNS = 20
IDLE_SECONDS = 20


def many_at_once(django: Project) -> None:
    """Each session stops at a question until all have started, so all are in memory together."""
    work = (
        call("file_search", pattern="def get_queryset")
        + call("read_file", path="django/db/models/query.py", limit=1000)
        + call("get_code_structure", paths=["django/db/models/base.py"])
    )
    pause = call("ask_user", questions=[{"question": "Go on?"}])

    def start(number: int) -> str:
        edit = call("file_actions", action="create", path=f"made/{number}.txt", content="x")
        task = "@delay 200\n" + work + pause + work + edit + call("shell", command="git log -1")
        return str(django.cairn("agent", "--yes", task)["session_id"])

    def finish(session: str) -> str:
        return str(django.cairn("sessions", "respond", session, "yes")["status"])

    started = time.perf_counter()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        sessions = list(pool.map(start, range(AT_ONCE)))
        listed = django.cairn("sessions", "--limit", str(AT_ONCE))["sessions"]
        assert [it["status"] for it in listed] == ["waiting_for_input"] * AT_ONCE
        waiting = time.perf_counter()
        print(f"With all {AT_ONCE} waiting for the user: {idle_cpu(django)}")
        started += time.perf_counter() - waiting
        assert list(pool.map(finish, sessions)) == ["completed"] * AT_ONCE
    peak = engine_megabytes(django)
    seconds = time.perf_counter() - started
    print(f"{AT_ONCE} sessions at once on Django {DJANGO}: {peak:.0f} MB at most, {seconds:.0f} s")


def idle_cpu(django: Project) -> str:
    process = engine_proc_folder(django)

    def nanoseconds() -> dict[str, int]:
        threads = (process / "task").iterdir()
        return {it.name: int((it / "schedstat").read_text().split()[0]) for it in threads}

    # Give the engine's idle worker threads time to exit before measuring.
    time.sleep(12)
    before = nanoseconds()
    time.sleep(IDLE_SECONDS)
    used = sum(now - before.get(thread, 0) for thread, now in nanoseconds().items())
    return f"{used / 1e6:.2f} ms of CPU in {IDLE_SECONDS} s"


def many_stored(django: Project) -> None:
    store_sessions(django, STORED)
    print(f"\n| {STORED:,} stored sessions | Median | 95th percentile |\n|---|---|---|")
    for arguments, count in (
        (["list"], 50),
        (["list", "--touched", "made/7.txt", "--limit", "1"], 1),
        (["search", "queryset"], 50),
        (["search", "case17x"], 1),
        (["search", "no such zebra anywhere"], 0),
        (["search", "zq"], 0),
        (["search", "to"], 50),
    ):

        def ask(arguments: list[str] = arguments, count: int = count) -> None:
            reply = json.loads(django.run(CAIRN, "--json", "sessions", *arguments))
            assert len(reply["sessions"]) == count, (arguments, len(reply["sessions"]))

        report(f"`sessions {' '.join(arguments)}`", [timed(ask) for _ in range(RUNS)])

    def list_without_engine() -> float:
        django.run(CAIRN, "serve", "--stop")
        return timed(lambda: django.run(CAIRN, "sessions"))

    report("`sessions list`, starting the engine", [list_without_engine() for _ in range(RUNS)])


def main() -> None:
    with django_project() as django, serve_scripted_model() as url:
        django.make_repository()
        django.write_config(model_config(url))
        try:
            many_at_once(django)
            print(f"Idle afterwards: {idle_cpu(django)}")
            many_stored(django)
        finally:
            django.run(CAIRN, "serve", "--stop")


if __name__ == "__main__":
    main()
