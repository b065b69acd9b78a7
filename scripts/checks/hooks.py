"""Checks that the text of Cairn's hooks reaches each real agent's model."""

import json
from dataclasses import replace

from scripts.checks.reply_sizes import commands_of
from scripts.support.project import CAIRN, Project
from scripts.support.scripted_model import call

PATCH = "*** Begin Patch\n*** Update File: draft.min.js\n@@\n-one\n+two\n*** End Patch"


def touch_draft(project: Project, agent: str) -> str:
    """Returns the directive with which the agent first touches a file that it is to edit."""
    path = str(project.root / "draft.min.js")
    return {
        "claude": call("Read", file_path=path),
        "codex": call("exec_command", cmd=f"apply_patch <<'END'\n{PATCH}\nEND"),
        "gemini": call("read_file", file_path=path),
        "opencode": call("read", filePath=path),
    }[agent]


def hooks_reach_the_model(project: Project, agent: str) -> str:
    command = next(iter(commands_of(agent)))
    if agent == "codex":
        # This stands in for the user, whom Codex asks to trust new hooks.
        command += ("--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access")
    # In its pure mode, OpenCode loads no plugin.
    variables = {name: it for name, it in project.variables.items() if name != "OPENCODE_PURE"}
    project = replace(project, variables=variables)

    def answer(task: str) -> str:
        (project.home / "task").write_text(task)
        return project.run("sh", "-c", '"$@" <~/task >~/answer && cat ~/answer', "sh", *command)

    lesson = {
        "id": "1",
        "insight": "Quince.",
        "action": "Mind the quince.",
        "paths": ["draft.min.js"],
    }
    (project.root / ".knowledge/learnings").mkdir(parents=True)
    (project.root / ".knowledge/learnings/1.json").write_text(json.dumps(lesson))
    # Cairn does not rank a minified file, so the prompt's hook does not give its lesson.
    (project.root / "draft.min.js").write_text("one\n")
    project.run(CAIRN, "install", agent, "--hooks")
    try:
        places = answer("round_up in money.py is wrong\n@find money.py:1-2")
        assert "Found" in places, f"the places: {places}"
        lessons = answer(f"{touch_draft(project, agent)}@find the quince")
        assert "Found after a call" in lessons, f"the lesson: {lessons}"
    finally:
        project.run(CAIRN, "install", agent, "--remove")
        project.run("git", "clean", "-fdxq", ".knowledge", "draft.min.js")
    return "its model got the places for a prompt, and the lesson for a file"
