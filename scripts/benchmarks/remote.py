"""Measures what sending an item to a worker costs, and how a run scales with workers.

Needs a release build with the feature `temporal`, `cargo build --workspace --examples`, and
`temporal` on PATH. The arguments `costs` and `scaling` choose one part.
"""

import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from scripts.support.project import DJANGO, django_project
from scripts.support.team import Team, kill_engine, new_team, statuses
from scripts.support.waiting import let_files_settle, wait_until

ITEMS = 64
CHECK_SECONDS = 10
IN_TURN = 12
AT_ONCE = 32


@contextmanager
def team_with(items: int, workers: int, check: str, has_django: bool = False) -> Iterator[Team]:
    with new_team() as team:
        if has_django:
            with django_project() as django:
                shutil.copytree(django.root, team.user.root, dirs_exist_ok=True)
        for number in range(1, items + 1):
            team.add_todo(number)
        team.publish(check)
        team.start_server(is_persistent=True)
        for _ in range(workers):
            team.start_worker()
        let_files_settle()
        yield team


def seconds_until_merge(team: Team, session: str, started: float) -> float:
    [question] = team.halted(session)["interactions"]
    seconds = time.perf_counter() - started
    assert question["type"] == "merge", question
    assert set(statuses(team.finish(session))) == {"complete"}
    return seconds


def whole_run(workers: int) -> float:
    with team_with(ITEMS, workers, f"sleep {CHECK_SECONDS}") as team:
        started = time.perf_counter()
        return seconds_until_merge(team, team.start("work"), started)


def overhead(has_django: bool, *flags: str) -> float:
    """Returns the median time that an item takes beyond its own steps, with one item at a time."""
    with team_with(IN_TURN, 1, "true", has_django) as team:
        session = team.user.cairn("work", "--sequential", "--detach", *flags)["session_id"]
        seconds_until_merge(team, session, 0)
        done = [it for it in team.events(session, "step") if it["state"] == "done"]

        def beyond_steps(number: int) -> float:
            key = f"work.todo[{number:03}]"
            [whole] = [it["milliseconds"] for it in done if it["step"] == key]
            steps = sum(it["milliseconds"] for it in done if it["step"].startswith(f"{key}."))
            return float(whole - steps) / 1000

        return statistics.median(beyond_steps(it) for it in range(1, IN_TURN + 1))


def users_share(has_django: bool) -> tuple[float, float]:
    """Returns the user's machine's time for each of many items: to send it, and to land it."""
    with team_with(AT_ONCE, 1, "true", has_django) as team:
        started = time.perf_counter()
        session = team.start("work")
        count = f"Total: {AT_ONCE + 1}"
        wait_until("all are queued", lambda: count in team.temporal("workflow", "count"))
        sending = time.perf_counter() - started
        kill_engine(team.user)
        while team.workers[0].log.count("Sent back") < AT_ONCE:
            time.sleep(1)
        started = time.perf_counter()
        team.resume(session)
        return sending / AT_ONCE, seconds_until_merge(team, session, started) / AT_ONCE


def main() -> None:
    parts = sys.argv[1:] or ["costs", "scaling"]
    if "costs" in parts:
        print("| Per item | Remote | Local | Sending | Landing |\n|---|---|---|---|---|")
        for name, has_django in (("A small repository", False), (f"Django {DJANGO}", True)):
            times = [overhead(has_django, "--remote"), overhead(has_django)]
            times += users_share(has_django)
            print(f"| {name} | {' | '.join(f'{it:.2f} s' for it in times)} |", flush=True)
    if "scaling" in parts:
        eight = whole_run(8)
        print(f"{ITEMS} items on 8 workers: {eight:.1f} s", flush=True)
        one = whole_run(1)
        print(f"{ITEMS} items on 1 worker: {one:.1f} s, which is {one / eight:.2f} times as long")


if __name__ == "__main__":
    main()
