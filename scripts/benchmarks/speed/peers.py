"""Times Cairn and the tools that do the same jobs, one after the other."""

import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial

from scripts.benchmarks.speed.subject import LANGUAGES, WORD, Subject
from scripts.support.mcp_client import connect
from scripts.support.measurement import measure, timed
from scripts.support.project import CAIRN, TARGET
from scripts.support.waiting import let_files_settle

PEERS = TARGET / "peers"
CRATES = ("roust@0.4.0", "yek@0.25.5", "code2prompt@4.3.0")
REPOMIX_PACKAGE = "repomix@1.19"
CODE2PROMPT = [str(PEERS / "bin/code2prompt"), ".", "--token-format", "raw", "-O", "-"]
YEK = [str(PEERS / "bin/yek"), ".", "--tokens", "100000000"]
REPOMIX = [str(PEERS / "node_modules/.bin/repomix"), "--compress", "--stdout"]
RIPGREP = ["rg", "-n", WORD, "."]
BUDGET = 32_000
# A search is so short that it takes more runs to get a stable median.
SEARCH_RUNS = 31

# Does a job for a task, and returns the seconds that it took.
Job = Callable[[str], float]


def install() -> None:
    subprocess.run(["cargo", "install", "--locked", "--root", PEERS, *CRATES], check=True)
    if not (PEERS / "node_modules").exists():
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(PEERS)]
        subprocess.run(["npm", "install", *options, REPOMIX_PACKAGE], stdout=sys.stderr, check=True)


def compare(subject: Subject, runs: int) -> None:
    project = subject.project

    def row(
        job: str,
        ours: Job,
        theirs: Job,
        target: float | None,
        runs: int = runs,
        prepare: Callable[[], object] = lambda: None,
    ) -> None:
        """The two alternate, so that other load on the machine slows both alike."""
        rounds = []
        for _ in range(runs):
            prepare()
            task = next(subject.tasks)
            rounds.append((ours(task), theirs(task)))
        cairn, peer = (statistics.median(times) for times in zip(*rounds, strict=True))
        verdict = f"{target}{', missed' if cairn / peer > target else ''}" if target else ""
        times = f"{cairn * 1000:.0f} ms | {peer * 1000:.0f} ms"
        print(f"| {job} | {times} | {cairn / peer:.3f} | {verdict} |", flush=True)

    def command(*words: str) -> Job:
        return lambda task: measure(project, [task if it == "TASK" else it for it in words]).seconds

    def clear_caches() -> None:
        for cache in (project.home / ".cache", project.root / ".roust"):
            shutil.rmtree(cache, ignore_errors=True)

    context = command(CAIRN, "context", "--budget", str(BUDGET), "TASK")
    roust = command(str(PEERS / "bin/roust"), "--budget", str(BUDGET), "TASK", ".")
    language, extension = LANGUAGES[subject.extension], subject.extension
    ctags = command(
        "ctags", "-R", f"--languages={language}", f"--map-{language}={extension}", "-f-"
    )
    pack, search, ripgrep = (
        command(CAIRN, "pack"),
        command(CAIRN, "search", WORD),
        command(*RIPGREP),
    )
    cold = partial(row, prepare=clear_caches)

    print(f"\n| {subject.name}, {subject.file_count:,} files | Cairn | Peer | Ratio | Target |")
    print("|---|---|---|---|---|")
    cold(
        f"`map` of the {language}, cold, and Ctags",
        command(CAIRN, "map", f"*{extension}"),
        ctags,
        2,
    )
    cold("`map`, cold, and repomix", command(CAIRN, "map"), command(*REPOMIX), None, runs=1)
    cold("`pack` and yek", pack, command(*YEK), 0.1)
    cold("`pack` and code2prompt", pack, command(*CODE2PROMPT), None, runs=1)
    cold("`context`, cold, and roust", context, roust, 0.2)
    # A long history takes a few runs to read.
    for _ in range(3):
        context(next(subject.tasks))
    row("`context`, warm, with a new task", context, roust, 0.067, 2 * runs + 1)
    task = next(subject.tasks)
    row(
        "`context`, warm, with the same task", lambda _: context(task), lambda _: roust(task), 0.067
    )
    row("`context`, after an edit", context, roust, None, prepare=subject.edit)
    let_files_settle()
    row("`search` and ripgrep", search, ripgrep, 1.1, SEARCH_RUNS)
    with connect(project) as client:

        def file_search(_: str) -> float:
            return timed(lambda: client.call("file_search", {"pattern": WORD}))

        def context_builder(task: str) -> float:
            arguments = {"instructions": task, "keep_selection": False}
            return timed(lambda: client.call("context_builder", arguments))

        row("MCP `file_search` and ripgrep", file_search, ripgrep, 0.25, SEARCH_RUNS)
        row("MCP `context_builder` and roust", context_builder, roust, 0.02, 2 * runs + 1)
