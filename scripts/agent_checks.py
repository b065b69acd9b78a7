#!/usr/bin/env python3
"""Runs sessions on the real Claude Code, Codex, Gemini CLI and OpenCode, with the scripted model.

`scripts/interop` starts it in a network namespace of its own, with the agents on PATH.
"""

import fcntl
import os
import signal
import socket
import struct
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import offline_agents
from puppet import cairn, call, serving, wait_until
from sandbox import CAIRN, Sandbox, in_folder, run_checks
from terminal_checks import talk_in_a_terminal, triage_in_a_terminal
from workflow_checks import BUILD_CUES, build, skills_are_found


def command(agent: str, line: str) -> str:
    """A call of that agent's own shell tool."""
    return {
        "claude": call("Bash", command=line),
        "codex": call(
            "exec_command", cmd=line, sandbox_permissions="require_escalated", justification="Test"
        ),
        "gemini": call("run_shell_command", command=line),
        "opencode": call("bash", command=line, description="Test"),
    }[agent]


def reading(agent: str, path: Path) -> str:
    return {
        "claude": call("Read", file_path=str(path)),
        "codex": call("exec_command", cmd=f"cat {path}"),
        "gemini": call("read_file", file_path=str(path)),
        "opencode": call("read", filePath=str(path)),
    }[agent]


def processes_in(folder: Path) -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [int(process.name)] if (process / "cwd").readlink() == folder else []
        except OSError:
            continue
    return found


def drive(project: Sandbox, agent: str) -> str:
    made, allowed, refused, begun = (f"{agent}-{it}" for it in ("made", "yes", "no", "begun"))
    task = (
        "The word is quince.\n"
        + call("cairn_file_actions", action="create", path=made, content="x")
        + reading(agent, project.root / "money.py")
        + call("cairn_manage_selection")
        + command(agent, f"touch {allowed}")
        + command(agent, f"touch {refused}")
    )
    report = cairn(project, "agent", "--model", f"agent:{agent}", task)
    session = report["session_id"]
    for name, answer in ((allowed, "yes"), (refused, "no")):
        assert f"touch {name}" in str(report["interactions"]), report
        report = cairn(project, "sessions", "respond", session, answer)
    assert report["status"] == "completed" and report["tokens"] > 0, report
    found = [(project.root / name).exists() for name in (made, allowed, refused)]
    assert found == [True, True, False], found
    assert f"pair session {session}" in project.run(CAIRN, "undo", "--list")
    events = cairn(project, "sessions", "show", session)["events"]
    results = [event["text"] for event in events if event["kind"] == "result"]
    assert "money.py" in results[2], results

    def start_sleeping() -> None:
        sleeping = command(agent, f"touch {begun}; sleep 600")
        cairn(project, "sessions", "send", session, "--yes", "--detach", "Wait.\n" + sleeping)
        wait_until("its command runs", (project.root / begun).exists)
        (project.root / begun).unlink()

    start_sleeping()
    assert cairn(project, "sessions", "stop", session)["status"] == "cancelled"
    assert not processes_in(project.root), "a process outlived the stop"
    report = cairn(project, "sessions", "resume", session)
    assert report["status"] == "completed" and not report["warnings"], report

    start_sleeping()
    os.kill(cairn(project, "serve", "--status")["pid"], signal.SIGKILL)
    wait_until("its processes have ended", lambda: not processes_in(project.root))
    assert cairn(project, "sessions", "show", session)["status"] == "interrupted"
    # Cairn sends only the new message, so the word can come only from the agent's own record.
    report = cairn(project, "sessions", "send", session, "Again.\n@count is quince")
    assert report["text"].endswith("Heard 1 times") and not report["warnings"], report

    project.run(CAIRN, "undo", "--session", session, "--yes")
    assert not project.run("git", "status", "--short")
    return "a Cairn tool, a read, a permission allowed and refused, cancel, resume, SIGKILL, undo"


def steer_and_explore(project: Sandbox, agent: str) -> str:
    task = "Look.\n" + call("cairn_read_file", path="money.py") + "@hang"
    start = ("agent", "--model", f"agent:{agent}", "--role", "explore", "--worktree", "--detach")
    session = cairn(project, *start, task)["session_id"]
    wait_until("it has read", lambda: "round_up" in project.run(CAIRN, "sessions", "show", session))
    cairn(project, "sessions", "steer", session, "Stop looking.\n@say Steered.")
    report = cairn(project, "sessions", "follow", session)
    assert report["status"] == "completed" and report["text"].endswith("Steered."), report
    return "steered while exploring in a worktree"


def ask_with_only_claude(project: Sandbox) -> str:
    project.write_config("models.default = 'agent:claude/sonnet'\n")
    script = call("cairn_manage_selection", op="set", paths=["notes.txt"]) + "@say See notes.txt:1"
    reply = cairn(project, "ask", "--effort", "low", f"Where is round_up?\n{script}")
    assert reply["discovery"]["fell_back"] is None, reply["discovery"]
    assert [file["path"] for file in reply["files"]] == ["notes.txt"], reply["files"]
    assert reply["answers"][0]["status"] == "completed", reply["answers"]
    return "it did the discovery through Cairn's tools, and answered"


def lapsed_login(project: Sandbox) -> str:
    variables = {name: it for name, it in project.variables.items() if "_API_KEY" not in name}
    for agent in ("claude", "gemini"):
        start = ("agent", "--model", f"agent:{agent}", "Hello")
        report = cairn(replace(project, variables=variables), *start)
        assert report["status"] == "failed" and "not signed in" in report["reason"], report
    return "Claude Code and Gemini CLI, without a login, fail with the way to sign in"


def named(check: Callable[[Sandbox, str], str], agent: str) -> Callable[[Sandbox], str]:
    def run(project: Sandbox) -> str:
        return check(project, agent)

    run.__name__ = f"{check.__name__} {agent}"
    return run


def raise_loopback() -> None:
    set_flags, up_and_running = 0x8914, 0x41
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up_and_running))


def main() -> int:
    raise_loopback()
    agents = sys.argv[1:] or ["claude", "codex", "gemini", "opencode"]
    with (
        tempfile.TemporaryDirectory() as root,
        in_folder(Path(root)) as project,
        serving(BUILD_CUES) as url,
    ):
        project.variables = offline_agents.configure(project.home, url)
        (project.root / "money.py").write_text("def round_up(x):\n    return x + 1\n")
        (project.root / "notes.txt").write_text("Prices are in pence.\n")
        project.make_repository()
        checks = [
            named(check, agent) for agent in agents for check in (drive, steer_and_explore, build)
        ]
        try:
            others = [skills_are_found, ask_with_only_claude, lapsed_login]
            return run_checks(project, [*checks, *others, talk_in_a_terminal, triage_in_a_terminal])
        finally:
            project.run(CAIRN, "serve", "--stop")


if __name__ == "__main__":
    sys.exit(main())
