"""Times the commands, MCP tools and pages that need no model, in a new and an old project."""

import itertools
import statistics
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from scripts.benchmarks.speed.subject import WORD, Subject
from scripts.support.mcp_client import Client, connect
from scripts.support.measurement import measure, timed
from scripts.support.project import CAIRN, Project
from scripts.support.scripted_model import call, model_config, serve_scripted_model
from scripts.support.waiting import let_files_settle

# The name of a job, and a function that does it once.
Jobs = Iterator[tuple[str, Callable[[], object]]]

COMMANDS = (
    "--version",
    "read FILE",
    "map FILE",
    "map FILE --expand uses",
    "map FILE --expand used-by",
    "tree",
    f"search {WORD}",
    "pack FILE",
    "pack FILE --diff uncommitted",
    "context TASK",
    "select set FILE",
    "select pack",
    "sessions",
    "sessions search marker",
    "sessions --touched FILE",
    "sessions show SESSION",
    "sessions diff SESSION",
    "undo --list",
    "worktrees",
    "todos",
    "lessons",
    "lessons search TASK",
    "chats",
    "workflows",
    "rules",
    "completions bash",
)
TOOLS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("read_file", {"path": "FILE"}),
    ("get_code_structure", {"paths": ["FILE"]}),
    ("get_code_structure", {"paths": ["FILE"], "expand": "uses"}),
    ("get_file_tree", {}),
    ("file_search", {"pattern": WORD}),
    ("manage_selection", {"op": "set", "paths": ["FILE"]}),
    ("prompt", {"op": "get"}),
    ("workspace_context", {}),
    ("bind_context", {"op": "list"}),
    ("context_builder", {"instructions": "TASK", "keep_selection": False}),
    ("git", {"op": "status"}),
    ("git", {"op": "diff"}),
    ("git", {"op": "log"}),
    ("git", {"op": "show"}),
    ("git", {"op": "blame", "path": "FILE", "lines": "100-120"}),
    ("oracle_utils", {"op": "sessions"}),
    ("agent_manage", {"op": "list_sessions"}),
    ("history", {"op": "list_sessions"}),
    ("manage_worktree", {"op": "list"}),
    ("todos", {"op": "list"}),
    ("lessons", {"op": "list"}),
)
PAGES = (
    "/",
    "/session?id=SESSION",
    "/changes?id=SESSION",
    "/undo?id=SESSION",
    "/sessions?q=marker",
    "/inbox",
    "/worktrees",
    "/context",
    "/context?file=FILE",
    "/part/paths?q=test",
    "/oracle",
    "/findings",
    "/board",
    "/lessons",
    "/settings",
    "/permissions",
    "/workflows",
)


class Timer:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.project = subject, subject.project
        self.numbers = itertools.count()
        with (self.project.root / subject.file).open("a") as file:
            file.write("\n// marker 0\n")
        self.session = self.run_session(has_command=True)

    def fill(self, value: Any) -> Any:
        """Puts the subject's file, a task or a session in place of their names."""
        if isinstance(value, list):
            return [self.fill(it) for it in value]
        if value == "TASK":
            return next(self.subject.tasks)
        if isinstance(value, str):
            return value.replace("FILE", self.subject.file).replace("SESSION", self.session)
        return value

    def next_edit(self) -> dict[str, str]:
        number = next(self.numbers)
        old, new = f"// marker {number}\n", f"// marker {number + 1}\n"
        return {"path": self.subject.file, "search": old, "replace": new}

    def run_session(self, has_command: bool) -> str:
        """Runs a session that edits the file with a tool, and perhaps with a command too."""
        task = call("apply_edits", **self.next_edit())
        if has_command:
            task += call("shell", command=f"echo >> '{self.subject.file}'")
        reply = self.project.cairn("agent", "--yes", task)
        assert reply["status"] == "completed", reply
        return str(reply["session_id"])

    def commands(self) -> Jobs:
        def run(words: str) -> None:
            measure(self.project, [CAIRN, *self.fill(words.split())])

        for words in COMMANDS:
            yield f"`cairn {words}`", partial(run, words)
        yield "A session with one edit", partial(self.run_session, has_command=False)
        yield "A session with an edit and a command", partial(self.run_session, has_command=True)

    def tools(self, client: Client) -> Jobs:
        def run(tool: str, arguments: dict[str, Any]) -> None:
            client.call(tool, {name: self.fill(value) for name, value in arguments.items()})

        for tool, arguments in TOOLS:
            detail = arguments.get("op") or arguments.get("expand") or ""
            yield f"MCP `{tool}` {detail}".strip(), partial(run, tool, arguments)
        yield "MCP `apply_edits`", lambda: client.call("apply_edits", self.next_edit())

    def pages(self) -> Jobs:
        browser = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
        # Signing in leads to the first page, whose address has the key for all others.
        home = urllib.parse.urlsplit(browser.open(self.project.cairn("ui").pop("url")).url)

        def fetch(page: str) -> None:
            address = self.fill(page) + ("&" if "?" in page else "?") + home.query
            browser.open(f"http://{home.netloc}{address}").read()

        for page in PAGES:
            yield f"The page `{page}`", partial(fetch, page)

    def medians(self, runs: int) -> dict[str, float]:
        let_files_settle()
        with connect(self.project) as client:
            jobs = itertools.chain(self.commands(), self.tools(client), self.pages())
            return {
                name: statistics.median([timed(job) for _ in range(runs + 2)][2:])
                for name, job in jobs
            }


def stored_megabytes(project: Project) -> float:
    project.run(CAIRN, "serve", "--stop")
    return sum(it.stat().st_size for it in project.home.rglob("cairn.db*")) / 1e6


def time_all(subject: Subject, runs: int, sessions: int) -> None:
    project = subject.project
    with serve_scripted_model() as url:
        project.write_config(model_config(url) + "models.discovery = 'none'\n")
        try:
            timer = Timer(subject)
            new = timer.medians(runs)
            for number in range(sessions):
                timer.run_session(has_command=number % 10 == 0)
            old = timer.medians(runs)
        finally:
            megabytes = stored_megabytes(project)
    print(f"\n| {subject.name}, {subject.file_count:,} files | New | After {sessions:,} sessions |")
    print("|---|---|---|")
    for job, seconds in new.items():
        print(f"| {job} | {seconds * 1000:.0f} ms | {old[job] * 1000:.0f} ms |")
    print(f"| The database | | {megabytes:.0f} MB |", flush=True)
