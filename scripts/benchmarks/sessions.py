"""Measures the background engine, on Linux: many sessions at once, many stored, and none at all.

Needs a release build and `cargo build -p cairn-testkit --example scripted_model`.
"""

import json
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.benchmarks.mcp import connect, report
from scripts.support.project import CAIRN, DJANGO, Sandbox, in_django
from scripts.support.scripted_model import cairn, call, serving, wait_until

AT_ONCE = 50
STORED = 10_000
RUNS = 20
IDLE_SECONDS = 20


def engine(django: Sandbox) -> Path:
    return Path("/proc") / str(cairn(django, "serve", "--status")["pid"])


def engine_megabytes(django: Sandbox) -> float:
    """At its peak."""
    status = dict(line.split(":") for line in (engine(django) / "status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def many_at_once(django: Sandbox) -> None:
    """Each waits for a go-ahead with its conversation in memory, so that all run together."""
    work = (
        call("file_search", pattern="def get_queryset")
        + call("read_file", path="django/db/models/query.py", limit=1000)
        + call("get_code_structure", paths=["django/db/models/base.py"])
    )
    pause = call("ask_user", questions=[{"question": "Go on?"}])

    def start(number: int) -> str:
        edit = call("file_actions", action="create", path=f"made/{number}.txt", content="x")
        task = "@delay 200\n" + work + pause + work + edit + call("shell", command="git log -1")
        return str(cairn(django, "agent", "--yes", task)["session_id"])

    def finish(session: str) -> str:
        return str(cairn(django, "sessions", "respond", session, "yes")["status"])

    started = time.perf_counter()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        sessions = list(pool.map(start, range(AT_ONCE)))
        listed = cairn(django, "sessions", "--limit", str(AT_ONCE))["sessions"]
        assert [it["status"] for it in listed] == ["waiting_for_input"] * AT_ONCE
        waiting = time.perf_counter()
        print(f"With all {AT_ONCE} waiting for the user: {idle_use(django)}")
        started += time.perf_counter() - waiting
        assert list(pool.map(finish, sessions)) == ["completed"] * AT_ONCE
    peak = engine_megabytes(django)
    seconds = time.perf_counter() - started
    print(f"{AT_ONCE} sessions at once on Django {DJANGO}: {peak:.0f} MB at most, {seconds:.0f} s")


def idle_use(django: Sandbox) -> str:
    process = engine(django)

    def nanoseconds() -> dict[str, int]:
        threads = (process / "task").iterdir()
        return {it.name: int((it / "schedstat").read_text().split()[0]) for it in threads}

    # Threads that are no longer needed end by themselves.
    time.sleep(12)
    before = nanoseconds()
    time.sleep(IDLE_SECONDS)
    used = sum(now - before.get(thread, 0) for thread, now in nanoseconds().items())
    return f"{used / 1e6:.2f} ms of CPU in {IDLE_SECONDS} s"


def store_sessions(django: Sandbox, count: int) -> float:
    """Each has a task of 60 words of Django's docs, a tool call and a reply. Gives the seconds."""
    started = time.perf_counter()
    words = (django.root / "docs/ref/models/querysets.txt").read_text().split()
    words, seeded = [word for word in words if word.isalpha()], random.Random(1)
    with connect(django) as client:
        for number in range(0, count, 8):
            messages = [
                f"{' '.join(seeded.choices(words, k=60))} case{number + more}x\n"
                + call("read_file", path="README.rst", limit=5)
                + f"@say {' '.join(seeded.choices(words, k=120))}"
                for more in range(8)
            ]
            client.call("agent_explore", {"messages": messages})
    wait_until("all are stored", lambda: cairn(django, "sessions", "search", f"case{count - 1}x"))
    return time.perf_counter() - started


def many_stored(django: Sandbox) -> None:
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
    with in_django() as django, serving() as url:
        django.make_repository()
        django.write_config(
            "models.default = 'x/a'\n[providers.x]\napi = 'openai-chat'\n"
            f"base_url = '{url}'\ncontext_window = 200000\n"
        )
        try:
            many_at_once(django)
            print(f"Idle afterwards: {idle_use(django)}")
            many_stored(django)
        finally:
            django.run(CAIRN, "serve", "--stop")


if __name__ == "__main__":
    main()
