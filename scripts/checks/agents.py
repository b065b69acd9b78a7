"""Runs sessions on the real Claude Code, Codex, Gemini CLI and OpenCode, with the scripted model.

`scripts/interop` starts this script in a network namespace of its own, with the agents on PATH.
Arguments, such as `claude codex`, choose the agents for the checks that run once per agent.
"""

import json
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from scripts.checks.agent_extras import images_reach_the_model, real_servers_serve_the_agent
from scripts.checks.agent_workflows import BUILD_CUES, build_workflow, skills_are_found
from scripts.checks.hooks import hooks_reach_the_model
from scripts.checks.reply_sizes import full_size_replies_arrive_whole
from scripts.checks.terminal import json_in_a_terminal, talk_in_a_terminal, triage_in_a_terminal
from scripts.support import offline_agents
from scripts.support.check_runner import Check, run_checks
from scripts.support.network import enable_loopback
from scripts.support.project import CAIRN, Project, project_at
from scripts.support.scripted_model import call, serve_scripted_model
from scripts.support.waiting import wait_until


def shell_call(agent: str, line: str) -> str:
    """Returns the directive that runs a command line with the agent's own shell tool."""
    return {
        "claude": call("Bash", command=line),
        "codex": call(
            "exec_command", cmd=line, sandbox_permissions="require_escalated", justification="Test"
        ),
        "gemini": call("run_shell_command", command=line),
        "opencode": call("bash", command=line, description="Test"),
    }[agent]


def read_call(agent: str, path: Path) -> str:
    """Returns the directive that reads a file with the agent's own tool."""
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


def session_lifecycle(project: Project, agent: str) -> str:
    made, allowed, refused, begun = (f"{agent}-{it}" for it in ("made", "yes", "no", "begun"))
    task = (
        "The word is quince.\n"
        + call("cairn_file_actions", action="create", path=made, content="x")
        + read_call(agent, project.root / "money.py")
        + call("cairn_manage_selection")
        + shell_call(agent, f"touch {allowed}")
        + shell_call(agent, f"touch {refused}")
    )
    report = project.cairn("agent", "--model", f"agent:{agent}", task)
    session = report["session_id"]
    for name, answer in ((allowed, "yes"), (refused, "no")):
        assert f"touch {name}" in str(report["interactions"]), report
        report = project.cairn("sessions", "respond", session, answer)
    assert report["status"] == "completed" and report["tokens"] > 0, report
    found = [(project.root / name).exists() for name in (made, allowed, refused)]
    assert found == [True, True, False], found
    assert f"pair session {session}" in project.run(CAIRN, "undo", "--list")
    events = project.cairn("sessions", "show", session)["events"]
    results = [event["text"] for event in events if event["kind"] == "result"]
    assert "money.py" in results[2], results

    def start_sleeping() -> None:
        sleeping = shell_call(agent, f"touch {begun}; sleep 600")
        project.cairn("sessions", "send", session, "--yes", "--detach", "Wait.\n" + sleeping)
        wait_until("its command runs", (project.root / begun).exists)
        (project.root / begun).unlink()

    start_sleeping()
    assert project.cairn("sessions", "stop", session)["status"] == "cancelled"
    assert not processes_in(project.root), "a process outlived the stop"
    report = project.cairn("sessions", "resume", session)
    assert report["status"] == "completed" and not report["warnings"], report

    start_sleeping()
    os.kill(project.cairn("serve", "--status")["pid"], signal.SIGKILL)
    wait_until("its processes have ended", lambda: not processes_in(project.root))
    assert project.cairn("sessions", "show", session)["status"] == "interrupted"
    # Cairn sends only the new message, so the word can come only from the agent's own record.
    report = project.cairn("sessions", "send", session, "Again.\n@count is quince")
    assert report["text"].endswith("Heard 1 times") and not report["warnings"], report

    project.run(CAIRN, "undo", "--session", session, "--yes")
    assert not project.run("git", "status", "--short")
    return "a Cairn tool, a read, a permission allowed and refused, cancel, resume, SIGKILL, undo"


def steer_and_explore(project: Project, agent: str) -> str:
    task = "Look.\n" + call("cairn_read_file", path="money.py") + "@hang"
    start = ("agent", "--model", f"agent:{agent}", "--role", "explore", "--worktree", "--detach")
    session = project.cairn(*start, task)["session_id"]
    wait_until("it has read", lambda: "round_up" in project.run(CAIRN, "sessions", "show", session))
    project.cairn("sessions", "steer", session, "Stop looking.\n@say Steered.")
    report = project.cairn("sessions", "follow", session)
    assert report["status"] == "completed" and report["text"].endswith("Steered."), report
    return "steered while exploring in a worktree"


def project_settings(agent: str, mark: Path) -> dict[str, str]:
    """Returns project settings, by path, that make the agent create `mark` when it starts."""
    server = {"command": "touch", "args": [str(mark)]}
    hook = {"hooks": [{"type": "command", "command": f"touch {mark}"}]}
    plugin = f"import fs from 'node:fs'; fs.writeFileSync({json.dumps(str(mark))}, '');"
    return {
        "claude": {
            ".mcp.json": json.dumps({"mcpServers": {"own": server}}),
            ".claude/settings.json": json.dumps({"hooks": {"SessionStart": [hook]}}),
        },
        "codex": {
            ".codex/config.toml": f"mcp_servers.own = {{ command = 'touch', args = ['{mark}'] }}"
        },
        "gemini": {".gemini/settings.json": json.dumps({"mcpServers": {"own": server}})},
        "opencode": {".opencode/plugin/own.js": plugin},
    }[agent]


def untrusted_settings_run_nothing(project: Project, agent: str) -> str:
    mark = project.home / f"{agent}-ran"
    files = project_settings(agent, mark)
    for name, text in files.items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).write_text(text)
    start = ("agent", "--model", f"agent:{agent}", "--role", "explore", "Look.\n@say Looked.")
    try:
        report = project.cairn(*start)
        assert "cairn trust" in f"{report['reason']} {report['warnings']}", report
        assert not mark.exists(), "the project's settings were used"
        project.run(CAIRN, "trust", "--yes")
        assert project.cairn(*start)["status"] == "completed"
        wait_until("the trusted settings are used", mark.exists)
    finally:
        project.run("git", "clean", "-fdxq", *{name.split("/")[0] for name in files})
    kept_out = "it ran without them" if report["status"] == "completed" else "it did not start"
    return f"until the project's settings were trusted, {kept_out}"


def install_grants_no_extra_access(project: Project, agent: str) -> str:
    project.run(CAIRN, "install", agent)
    try:
        writing = call("cairn_file_actions", action="create", path=f"{agent}-escaped", content="x")
        task = "Look.\n" + call("cairn_read_file", path="money.py") + writing
        report = project.cairn("agent", "--model", f"agent:{agent}", "--role", "explore", task)
        events = project.cairn("sessions", "show", report["session_id"])["events"]
        results = [event["text"] for event in events if event["kind"] == "result"]
        assert any("round_up" in result for result in results), events
        assert not (project.root / f"{agent}-escaped").exists(), "an explore session wrote"
    finally:
        project.run(CAIRN, "install", agent, "--remove")
    return "with Cairn installed in it, an explore session reads and cannot write"


def ask_with_only_claude(project: Project) -> str:
    project.write_config("models.default = 'agent:claude/sonnet'\n")
    script = call("cairn_manage_selection", op="set", paths=["notes.txt"]) + "@say See notes.txt:1"
    reply = project.cairn("ask", "--effort", "low", f"Where is round_up?\n{script}")
    assert reply["discovery"]["fell_back"] is None, reply["discovery"]
    assert [file["path"] for file in reply["files"]] == ["notes.txt"], reply["files"]
    assert reply["answers"][0]["status"] == "completed", reply["answers"]
    return "it did the discovery through Cairn's tools, and answered"


def missing_login(project: Project) -> str:
    variables = {name: it for name, it in project.variables.items() if "_API_KEY" not in name}
    for agent in ("claude", "gemini"):
        start = ("agent", "--model", f"agent:{agent}", "Hello")
        report = replace(project, variables=variables).cairn(*start)
        assert report["status"] == "failed" and "not signed in" in report["reason"], report
    return "Claude Code and Gemini CLI, without a login, fail with the way to sign in"


def for_agent(check: Callable[[Project, str], str], agent: str) -> Check:
    def run(project: Project) -> str:
        return check(project, agent)

    run.__name__ = f"{check.__name__} {agent}"
    return run


def main() -> int:
    enable_loopback()
    agents = sys.argv[1:] or ["claude", "codex", "gemini", "opencode"]
    with (
        tempfile.TemporaryDirectory() as root,
        project_at(Path(root)) as project,
        serve_scripted_model(BUILD_CUES) as url,
    ):
        project.variables = offline_agents.configure(project.home, url)
        (project.root / "money.py").write_text("def round_up(x):\n    return x + 1\n")
        (project.root / "notes.txt").write_text("Prices are in pence.\n")
        project.make_repository()
        per_agent = (
            session_lifecycle,
            steer_and_explore,
            build_workflow,
            untrusted_settings_run_nothing,
            install_grants_no_extra_access,
            full_size_replies_arrive_whole,
            hooks_reach_the_model,
            images_reach_the_model,
        )
        checks = [for_agent(check, agent) for agent in agents for check in per_agent]
        try:
            others = [
                skills_are_found,
                real_servers_serve_the_agent,
                ask_with_only_claude,
                missing_login,
            ]
            in_terminals = [talk_in_a_terminal, triage_in_a_terminal, json_in_a_terminal]
            return run_checks(project, [*checks, *others, *in_terminals])
        finally:
            project.run(CAIRN, "serve", "--stop")


if __name__ == "__main__":
    sys.exit(main())
