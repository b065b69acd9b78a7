"""A user, some workers, a bare git remote and a Temporal server, all on this machine.

The user and each worker have a clone, a home folder and a background engine of their own.
"""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.support.project import CAIRN, Project
from scripts.support.scripted_model import call, model_config, serve_scripted_model
from scripts.support.waiting import wait_until

LESSON = "Name each new module after the todo that asks for it"
AUDIT = {
    "resolved": True,
    "reason": "the file is there",
    "lesson": {
        "context": "Adding a module",
        "action": LESSON,
        "rationale": "It is found",
        "category": "naming",
    },
}
AUDIT_CUE = ("Another agent has worked on this", f"@say {json.dumps(AUDIT)}")
GIT_IDENTITY = "[user]\nname = B\nemail = b@example.com\n[gc]\nauto = 0\n"


def write(path: str, content: str) -> str:
    """Returns the directive that makes the model write a file."""
    return call("file_actions", action="create", path=path, content=content, if_exists="overwrite")


def statuses(report: Any) -> list[str]:
    """Returns what has become of each item of a run of `work`."""
    assert report.get("output"), report
    return [it["status"] for it in report["output"]["items"]]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        return port


@dataclass
class Worker:
    clone: Project
    process: subprocess.Popen[bytes]

    @property
    def log(self) -> str:
        return (self.clone.home / "worker.log").read_text()

    @property
    def name(self) -> str:
        return f"{socket.gethostname()}-{self.process.pid}"


class Team:
    def __init__(self, folder: Path, model_url: str) -> None:
        self.folder = folder
        self.remote = folder / "shop.git"
        # The one folder outside a worktree in which agents and checks may write.
        self.shared = folder / "shared"
        self.port = free_port()
        self.config = (
            model_config(model_url)
            + f"sandbox.writable = ['{self.shared}']\n"
            + f"temporal.address = '127.0.0.1:{self.port}'\n"
        )
        self.git_config = GIT_IDENTITY
        self.server: subprocess.Popen[bytes] | None = None
        self.workers: list[Worker] = []
        self.machines: list[Project] = []
        self.shared.mkdir()
        self.user = self.machine("user")
        self.user.root.mkdir()

    def machine(self, name: str) -> Project:
        project = Project(self.folder / name / "shop", self.folder / name / "home")
        project.write_config(self.config)
        (project.home / ".gitconfig").write_text(self.git_config)
        self.machines.append(project)
        return project

    def publish(self, check: str = "true") -> None:
        """Commits the user's files, with `check` as the project's check, and makes the remote."""
        self.write(".cairn/config.toml", f"checks.test = {json.dumps(check)}\n")
        self.user.make_repository()
        self.user.run("git", "clone", "-q", "--bare", ".", str(self.remote))
        self.user.run("git", "remote", "add", "origin", str(self.remote))
        self.user.run("git", "fetch", "-q")
        self.user.run(CAIRN, "trust", "--yes")

    def write(self, path: str, text: str) -> None:
        file = self.user.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def add_todo(self, number: int, script: str = "", after: Sequence[int] = ()) -> None:
        """Adds a ready todo, whose agent follows `script`, or else writes a file of its own."""
        script = script or write(f"made/{number}.py", f"NUMBER = {number}\n")
        needs = json.dumps([f"{it:03}" for it in after])
        head = f'status: ready\npriority: p2\nissue_id: "{number:03}"\ndependencies: {needs}'
        text = f"---\n{head}\n---\n\n# Add module {number}\n\n{script}@say I have added {number}.\n"
        self.write(f"todos/{number:03}-ready-p2-add-module.md", text)

    def start_server(self, is_persistent: bool = False) -> None:
        command = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        command += ["--port", str(self.port)]
        command += ["--db-filename", str(self.folder / "temporal.db")] if is_persistent else []
        quiet = subprocess.DEVNULL
        self.server = subprocess.Popen(
            command, env=self.user.environment, stdout=quiet, stderr=quiet
        )
        wait_until("Temporal is up", lambda: self.temporal("workflow", "count"))

    def kill_server(self) -> None:
        if self.server:
            self.server.kill()
            self.server.wait()

    def temporal(self, *arguments: str) -> str:
        """Runs Temporal's own client. Returns nothing if that fails."""
        try:
            return self.user.run("temporal", *arguments, "--address", f"127.0.0.1:{self.port}")
        except RuntimeError:
            return ""

    def clone(self, remote: Path | None = None) -> Project:
        clone = self.machine(f"worker-{len(self.machines)}")
        self.user.run("git", "clone", "-q", str(remote or self.remote), str(clone.root))
        clone.run(CAIRN, "trust", "--yes")
        return clone

    def start_worker(
        self, clone: Project | None = None, slots: int = 1, program: str = CAIRN
    ) -> Worker:
        clone = clone or self.clone()
        with (clone.home / "worker.log").open("wb") as log:
            process = subprocess.Popen(
                [program, "worker", "--slots", str(slots)],
                cwd=clone.root,
                env=clone.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        worker = Worker(clone, process)
        self.workers.append(worker)
        wait_until("the worker is up", lambda: "at a time" in worker.log or process.poll())
        assert process.poll() is None, worker.log
        return worker

    def start(self, *arguments: str) -> str:
        """Starts a run in the background, and returns its session."""
        session: str = self.user.cairn(*arguments, "--remote", "--detach")["session_id"]
        return session

    def halted(self, session: str) -> Any:
        """Waits until the session asks something, pauses or ends, and returns its report."""
        while True:
            report = self.user.cairn("sessions", "follow", session)
            if report["status"] != "running":
                return report

    def finish(self, session: str) -> Any:
        """Approves whatever the session asks, and returns its report when it asks no more."""
        report = self.halted(session)
        while report["interactions"]:
            self.user.cairn("sessions", "respond", session, "yes", "--detach")
            report = self.halted(session)
        return report

    def resume(self, session: str, *flags: str) -> None:
        self.user.cairn("sessions", "resume", session, "--detach", *flags)

    def events(self, session: str, kind: str) -> list[Any]:
        events = self.user.cairn("sessions", "show", session)["events"]
        return [it for it in events if it["kind"] == kind]

    def remote_refs(self) -> list[str]:
        listing = self.user.run("git", "ls-remote", "origin", "refs/cairn/*")
        return [line.split()[1] for line in listing.splitlines()]

    def close(self) -> None:
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()
        for machine in self.machines:
            if machine.root.exists():
                machine.run(CAIRN, "serve", "--stop")
        self.kill_server()


def kill_engine(machine: Project) -> None:
    os.kill(machine.cairn("serve", "--status")["pid"], signal.SIGKILL)
    wait_until("the engine is gone", lambda: not machine.cairn("serve", "--status")["running"])


def seconds_until(description: str, condition: Callable[[], object]) -> float:
    started = time.monotonic()
    wait_until(description, condition)
    return time.monotonic() - started


@contextmanager
def new_team(cues: Sequence[tuple[str, str]] = ()) -> Iterator[Team]:
    with tempfile.TemporaryDirectory() as folder, serve_scripted_model([*cues, AUDIT_CUE]) as url:
        team = Team(Path(folder).resolve(), url)
        try:
            yield team
        finally:
            team.close()
