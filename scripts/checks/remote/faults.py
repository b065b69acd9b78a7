"""Remote runs in which a worker, the server or the user's engine dies, or that are stopped."""

import os
import signal
import time

from scripts.support.scripted_model import call
from scripts.support.team import Team, Worker, kill_engine, new_team, seconds_until, statuses
from scripts.support.waiting import wait_until


def add_held_todo(team: Team, number: int) -> None:
    """Adds a todo whose agent notes its clone's name in a file, and then waits for `release`."""
    name = "$(echo $PWD | grep -o 'worker-[0-9]*')"
    beat = f"echo >> {team.shared}/beats-$name"
    may_go = f"[ -e {team.shared}/go ] || [ -e {team.shared}/go-$name ]"
    wait = f"until {may_go}; do {beat}; sleep 0.1; done"
    command = f"name={name}; echo $name >> by-{number}.txt; {wait}"
    team.add_todo(number, call("shell", command=command, timeout=600))


def release(team: Team, worker: Worker | None = None) -> None:
    (team.shared / (f"go-{clone_name(worker)}" if worker else "go")).touch()


def clone_name(worker: Worker) -> str:
    return worker.clone.root.parent.name


def is_at_work(team: Team, worker: Worker) -> bool:
    """Whether a command of a held todo is running on that worker."""
    beats = team.shared / f"beats-{clone_name(worker)}"
    before = beats.stat().st_size if beats.exists() else 0
    time.sleep(1)
    return beats.exists() and beats.stat().st_size > before


def start_held_run(team: Team, count: int = 1, is_persistent: bool = False) -> tuple[str, Worker]:
    """Everything is published, so the run asks nothing before it sends."""
    for number in range(1, count + 1):
        add_held_todo(team, number)
    team.publish()
    team.start_server(is_persistent)
    worker = team.start_worker()
    session = team.start("work")
    wait_until("the worker is at work", lambda: is_at_work(team, worker))
    return session, worker


def a_killed_worker_is_replaced() -> str:
    with new_team() as team:
        session, first = start_held_run(team)
        second = team.start_worker()
        wait_until(
            "the run shows its worker", lambda: first.name in str(team.events(session, "step"))
        )
        first.process.kill()
        seconds = seconds_until("another takes over", lambda: is_at_work(team, second))
        assert seconds < 60 and not is_at_work(team, first), seconds
        release(team)
        assert statuses(team.finish(session)) == ["complete"]
        assert (team.user.root / "by-1.txt").read_text() == f"{clone_name(second)}\n"
        notices = [it["text"] for it in team.events(session, "notice")]
        assert f"{second.name} has taken over 001 from {first.name}." in notices, notices
    return f"another had the item after {seconds:.0f} s, and it landed once"


def a_worker_outlives_its_engine() -> str:
    with new_team() as team:
        session, worker = start_held_run(team)
        os.kill(worker.clone.cairn("serve", "--status")["pid"], signal.SIGKILL)
        wait_until("it starts again", lambda: worker.log.count("Started") == 2)
        release(team)
        assert statuses(team.finish(session)) == ["complete"]
        assert worker.clone.cairn("worktrees")["worktrees"] == []
    return "it did the item again, and removed the worktree that the dead engine had left"


def a_late_worker_overwrites_nothing() -> str:
    with new_team() as team:
        session, late = start_held_run(team)
        second = team.start_worker()
        # Its engine goes on, as it would on a machine that is cut off from Temporal.
        os.kill(late.process.pid, signal.SIGSTOP)
        wait_until("another takes over", lambda: is_at_work(team, second))
        release(team, second)
        assert team.halted(session)["interactions"][0]["type"] == "merge"
        assert is_at_work(team, late)
        release(team, late)
        worktrees = ("git", "worktree", "list")
        wait_until("it has tried to deliver", lambda: late.clone.run(*worktrees).count("\n") == 1)
        assert "completed" in [it["status"] for it in late.clone.cairn("sessions")["sessions"]]
        os.kill(late.process.pid, signal.SIGCONT)
        assert team.remote_refs() == []
        assert statuses(team.finish(session)) == ["complete"]
        assert (team.user.root / "by-1.txt").read_text() == f"{clone_name(second)}\n"
    return "it finished the item after another had, and changed neither the result nor the remote"


def the_run_outlives_the_server() -> str:
    for is_persistent in (True, False):
        with new_team() as team:
            session, _ = start_held_run(team, 2, is_persistent)
            team.kill_server()
            time.sleep(3)
            team.start_server(is_persistent)
            release(team)
            assert statuses(team.finish(session)) == ["complete"] * 2
            assert (team.user.root / "by-1.txt").read_text().count("\n") == 1
    return "it was killed and restarted, once with its data and once without"


def items_go_on_without_the_users_engine() -> str:
    with new_team() as team:
        session, worker = start_held_run(team, 3)
        wait_until("all are queued", lambda: "Total: 4" in team.temporal("workflow", "count"))
        kill_engine(team.user)
        release(team)
        wait_until("all are done", lambda: worker.log.count("Sent back") == 3)
        worker.process.send_signal(signal.SIGINT)
        assert worker.process.wait(30) == 0, worker.log
        team.resume(session)
        report = team.finish(session)
        assert statuses(report) == ["complete"] * 3 and report["tokens"] > 0
        assert worker.log.count("Started") == 3 and team.remote_refs() == []
    return "three items were done meanwhile, and a resume collected them with no worker left"


def a_killed_landing_is_finished_once() -> str:
    with new_team() as team:
        team.write(".gitattributes", "list.txt merge=union\n")
        team.write("list.txt", "")
        for number in (1, 2, 3):
            append = call("shell", command=f"echo {number} >> list.txt")
            team.add_todo(number, append, after=[1] if number > 1 else [])
        hold = f"touch {team.shared}/held; until [ -e {team.shared}/go ]; do sleep 0.1; done"
        team.publish(f"case $PWD in *landing*) if grep -q 2 list.txt; then {hold}; fi;; esac")
        team.start_server()
        worker = team.start_worker(slots=2)
        session = team.start("work")
        wait_until("a batch is being checked", (team.shared / "held").exists)
        kill_engine(team.user)
        release(team)
        team.resume(session)
        assert statuses(team.finish(session)) == ["complete"] * 3
        assert sorted((team.user.root / "list.txt").read_text().split()) == ["1", "2", "3"]
        assert worker.log.count("Started") == 3 and team.user.cairn("worktrees")["worktrees"] == []
    return "the engine died while it checked a batch, and each item landed once"


def stopping_the_run_stops_the_workers() -> str:
    times = []
    for has_engine_died in (False, True):
        with new_team() as team:
            session, worker = start_held_run(team, 2)
            if has_engine_died:
                kill_engine(team.user)
            started = time.monotonic()
            assert team.user.cairn("sessions", "stop", session)["status"] == "cancelled"
            while is_at_work(team, worker):
                assert time.monotonic() - started < 10, "its command is still running"
            times.append(time.monotonic() - started - 1)
            wait_until("the worker says so", lambda: "Stopped" in team.workers[0].log)
            sessions = worker.clone.cairn("sessions")["sessions"]
            assert all(it["status"] != "running" for it in sessions), sessions
            assert team.remote_refs() == [] and worker.log.count("Started") == 1, worker.log
            release(team)
            team.resume(session)
            assert statuses(team.finish(session)) == ["complete"] * 2
    return (
        f"within {max(times):.0f} s, also after the engine had died, and a resume sent them again"
    )


CHECKS = [
    a_killed_worker_is_replaced,
    a_late_worker_overwrites_nothing,
    a_worker_outlives_its_engine,
    the_run_outlives_the_server,
    items_go_on_without_the_users_engine,
    a_killed_landing_is_finished_once,
    stopping_the_run_stops_the_workers,
]
