"""Checks interactive commands through a real pseudo-terminal. `agents.py` runs these checks."""

import fcntl
import os
import pty
import select
import subprocess
import termios
from collections.abc import Iterator
from contextlib import contextmanager

from scripts.support.project import CAIRN, Project
from scripts.support.scripted_model import call
from scripts.support.waiting import TIMEOUT_SECONDS, wait_until

CTRL_C, CTRL_D = "\x03", "\x04"


class Terminal:
    def __init__(self, device: int, process: subprocess.Popen[bytes]) -> None:
        self.device, self.process, self.screen, self.seen = device, process, "", 0

    def expect(self, text: str) -> None:
        while text not in self.screen[self.seen :]:
            assert select.select([self.device], [], [], TIMEOUT_SECONDS)[0], (text, self.screen)
            self.screen += os.read(self.device, 4096).decode(errors="replace")
        self.seen = self.screen.index(text, self.seen) + len(text)

    def type(self, keys: str, then_expect: str = "") -> None:
        os.write(self.device, keys.encode())
        self.expect(then_expect)


@contextmanager
def in_terminal(project: Project, *arguments: str) -> Iterator[Terminal]:
    device, other_end = pty.openpty()
    process = subprocess.Popen(
        [CAIRN, *arguments],
        cwd=project.root,
        env=project.environment,
        stdin=other_end,
        stdout=other_end,
        stderr=other_end,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    try:
        yield Terminal(device, process)
    finally:
        process.kill()
        process.wait()
        os.close(device)
        os.close(other_end)


def json_in_a_terminal(project: Project) -> str:
    file = project.root / "controls.txt"
    file.write_text("a\x9b2J\u202eb\x7f\n")
    with in_terminal(project, "--json", "read", file.name) as terminal:
        terminal.expect("}\r\n")
    file.unlink()
    assert terminal.screen.isascii() and r"a\u009b2J\u202eb\u007f" in terminal.screen, (
        terminal.screen
    )
    return "C1 controls and reordering characters are escaped"


def talk_in_a_terminal(project: Project) -> str:
    url = project.variables["ANTHROPIC_BASE_URL"]
    project.write_config(
        f"models.default = 'x/a'\n[providers.x]\napi = 'anthropic'\nbase_url = '{url}'"
    )
    task = "".join(call("shell", command=f"touch {name}") for name in ("one", "two", "three"))
    with in_terminal(project, "agent", task) as terminal:
        terminal.expect("touch one\r\n[y]es")
        terminal.type("y\n", "touch two\r\n[y]es")
        session = project.cairn("sessions")["sessions"][0]["session_id"]
        # If another client answers first, a half-typed answer must not approve the next command.
        terminal.type("y", "y")
        project.cairn("sessions", "respond", session, "--detach", "no")
        terminal.expect("touch three\r\n[y]es")
        terminal.type("\n", "touch three\r\n[y]es")
        terminal.type("no\n", "[completed")
        found = [(project.root / name).exists() for name in ("one", "two", "three")]
        assert found == [True, False, False], found

        terminal.expect("> ")
        secret = call("ask_user", questions=[{"question": "Password?", "secret": True}])
        terminal.type(f"A paste\n{secret}", "(a secret)\r\n> ")
        terminal.type("tr0ub4dor\n", "[completed")
        assert "tr0ub4dor" not in terminal.screen
        terminal.type("/modle\n", "there is no command")

        project.cairn("sessions", "send", session, "--detach", "@hang")
        terminal.expect("Let me think")
        terminal.type(CTRL_C, "[cancelled")
        terminal.type("@hang\n", "Let me think")
        terminal.type(CTRL_D, "It goes on")
        wait_until("the command has ended", lambda: terminal.process.poll() == 0)
    assert project.cairn("sessions", "show", session)["status"] == "running"
    return "approvals in place and from elsewhere, a paste, a secret, streaming, Ctrl-C, Ctrl-D"


def triage_in_a_terminal(project: Project) -> str:
    for name in "ABCDEF":
        project.cairn("todos", "add", f"Fault {name}", "--description", "See money.py:2.")
    with in_terminal(project, "triage") as terminal:
        terminal.expect("Fault A")
        terminal.expect("return x + 1")
        terminal.expect("[q]uit> ")
        terminal.type("maybe\n", "[q]uit> ")
        terminal.type("Y\n", "Fault B")
        terminal.type("n\n", "Fault C")
        terminal.type("c\n", "Priority")
        terminal.type("p1\n", "Description")
        terminal.type("Only on Sundays.\n", "Fault D")
        terminal.type("r\n", "Why?")
        terminal.type("it is meant\n", "Fault E")
        terminal.type("q\n", "2 ready, 3 pending")
    todos = [f"{it['status']} {it['priority']}" for it in project.cairn("todos")["todos"]]
    assert todos == ["ready p2", "pending p2", "ready p1", "pending p2", "pending p2"], todos
    assert "Only on Sundays." in project.cairn("todos", "show", "3")["content"]
    assert project.cairn("todos", "--rejected")["rejected"][0]["reason"] == "it is meant"
    with in_terminal(project, "triage") as terminal:
        terminal.expect("[q]uit> ")
        terminal.type("a\n", "5 ready, 0 pending")
    return "yes, next, custom, reject, quit and all, each with the code shown"
