"""Runs a Windows build of Cairn under Wine: the main job, MCP, a session and the guard.

Usage: unshare --net python3 -m scripts.checks.wine PATH/TO/cairn.exe

This needs Wine and MinGW. Wine has neither git nor PowerShell, so nothing that needs them is run.
"""

import json
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from scripts.support.check_runner import run_checks
from scripts.support.mcp_client import connect
from scripts.support.network import enable_loopback
from scripts.support.project import DJANGO_TASK, Project, django_project
from scripts.support.scripted_model import call, model_config, serve_scripted_model
from scripts.support.waiting import wait_until

CAIRN = ("wine", str(Path(sys.argv[-1]).resolve()))
WINDOWS_PATH = "Z:" + CAIRN[1].replace("/", "\\")
PORT = 3902
ANSWER = "django/db/models/query.py"
RANDOM_LIBRARY = """
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *data, SIZE_T size) {
    return RtlGenRandom(data, size);
}
"""
# Reads a command's output to its end through a Windows pipe, which Wine's own `cmd` does not use.
CAPTURE = """
#include <stdio.h>
int main(int count, char **words) {
    FILE *pipe = _popen(words[1], "r");
    for (int next; (next = fgetc(pipe)) != EOF;) putchar(next);
    return _pclose(pipe);
}
"""


def compile_c(source: str, output: Path, *options: str) -> None:
    compiler = ["x86_64-w64-mingw32-gcc", *options, "-x", "c", "-", "-o", str(output)]
    subprocess.run(compiler, input=source, text=True, check=True)


def start_wine(project: Project) -> None:
    prefix = project.home / ".wine"
    prefix.mkdir()
    quiet = subprocess.DEVNULL
    for command in (["wineserver", "--persistent"], ["wine", "wineboot", "--init"]):
        subprocess.run(command, env=project.environment, stdout=quiet, stderr=quiet, check=True)
    # Rust takes its random numbers from this library, which Debian 12's Wine 8.0 lacks.
    library = prefix / "drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        compile_c(RANDOM_LIBRARY, library, "-shared")


def cairn(project: Project, *arguments: str) -> Any:
    return json.loads(project.run(*CAIRN, "--json", *arguments))


def builds_a_context(django: Project) -> str:
    reply = cairn(django, "context", DJANGO_TASK)
    assert ANSWER in [file["path"] for file in reply["files"]], reply["files"]
    return f"{reply['tokens']} tokens"


def serves_mcp(django: Project) -> str:
    with connect(django, CAIRN) as client:
        assert ANSWER in client.call("file_search", {"pattern": "def union"})
    return "a search"


def runs_a_detached_session(django: Project) -> str:
    task = call("file_actions", action="create", path="new/made.txt", content="x") + "@say Made."
    (django.root / "task").write_text(task)
    compile_c(CAPTURE, django.home / "capture.exe")
    # Wine's helpers would keep a Unix pipe open, so the output goes to a file.
    line = 'timeout 60 wine ~/capture.exe "$0" >~/output 2>~/errors && cat ~/output'
    output = django.run("sh", "-c", line, f"{WINDOWS_PATH} --json agent --detach - <task")
    session = json.loads(output)["session_id"]
    assert cairn(django, "sessions", "follow", session)["text"] == "Made."
    assert (django.root / "new/made.txt").exists()
    cairn(django, "undo", "--session", session)
    assert not (django.root / "new/made.txt").exists()
    return "its captured start returned, and its edit was made and undone"


def guard_ends_what_a_command_leaves(django: Project) -> str:
    def is_serving() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    # The server is the guard's grandchild, and `start` lets its parent go on without it.
    line = f"start /b {WINDOWS_PATH} mcp --http 127.0.0.1:{PORT} & pause"
    command = [*CAIRN, "--guard-child", "0", "cmd", "/c", line]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=django.root, env=django.environment, stdin=subprocess.PIPE, stdout=quiet
    ):
        wait_until("the server listens", is_serving)
    wait_until("the server has ended", lambda: not is_serving())
    return "a process that the command had left running"


def main() -> int:
    enable_loopback()
    with django_project() as django, serve_scripted_model() as url:
        home = django.home / "cairn"
        django.variables = {
            "WINEDEBUG": "-all",
            # Without this, Wine offers to download both.
            "WINEDLLOVERRIDES": "mscoree,mshtml=",
            "CAIRN_HOME": f"Z:{home}",
        }
        home.mkdir()
        (home / "config.toml").write_text(model_config(url))
        start_wine(django)
        checks = [builds_a_context, serves_mcp, runs_a_detached_session]
        try:
            return run_checks(django, [*checks, guard_ends_what_a_command_leaves])
        finally:
            django.run("wineserver", "--kill")


if __name__ == "__main__":
    sys.exit(main())
