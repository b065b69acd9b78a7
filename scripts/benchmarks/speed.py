"""Times Cairn beside its peers on Django, and alone on a large tree. Runs on Linux.

It builds Cairn, and installs the peers into target/peers. It needs npm and rg on PATH.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scripts.support.project import CAIRN, DJANGO, TARGET, Sandbox, in_django, in_folder

TASK = "QuerySet.union() loses its ordering"
CONTEXT = [CAIRN, "context", "--budget", "32000"]
PEERS = TARGET / "peers"
CRATES = ("roust@0.4.0", "yek@0.25.5", "code2prompt@4.3.0")
REPOMIX_PACKAGE = "repomix@1.19"
ROUST = [str(PEERS / "bin/roust"), "--budget", "32000", TASK, "."]
CODE2PROMPT = [str(PEERS / "bin/code2prompt"), ".", "--token-format", "raw", "-O", "-"]
YEK = [str(PEERS / "bin/yek"), ".", "--tokens", "100000000"]
REPOMIX = [str(PEERS / "node_modules/.bin/repomix"), "--compress", "--stdout"]
RIPGREP = ["rg", "-n", "union", "."]
# Ripgrep's job is short enough for noise to matter.
SEARCH_RUNS = 51


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.{3 if self.seconds < 0.2 else 2}f} s, {self.megabytes:.0f} MB"


def measure(sandbox: Sandbox, command: list[str]) -> Cost:
    started = time.perf_counter()
    silence = subprocess.DEVNULL
    with subprocess.Popen(
        command,
        cwd=sandbox.root,
        env=sandbox.environment,
        stdin=silence,
        stdout=silence,
        stderr=silence,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def compare(
    sandbox: Sandbox,
    runs: int,
    job: str,
    ours: list[str],
    theirs: list[str],
    target: float,
    prepare: Callable[[], object] = lambda: None,
) -> None:
    """They take turns, so that a busy moment costs both alike. The first round is not counted."""
    rounds = []
    for _ in range(runs + 1):
        prepare()
        rounds.append((measure(sandbox, ours), measure(sandbox, theirs)))
    cairn, peer = (median(costs) for costs in zip(*rounds[1:], strict=True))
    ratio = cairn.seconds / peer.seconds
    verdict = f"{target:.2f}" + ("" if ratio <= target else ", missed")
    print(
        f"| {job} | {cairn} | {Path(theirs[0]).name}: {peer} | {ratio:.2f} | {verdict} |",
        flush=True,
    )


def median(costs: tuple[Cost, ...]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs)
    )


def bench_django(django: Sandbox, runs: int) -> None:
    def forget() -> None:
        for cache in (django.home / ".cache", django.root / ".roust"):
            shutil.rmtree(cache, ignore_errors=True)

    def edit() -> None:
        with (django.root / "django/db/models/query.py").open("a") as file:
            file.write("# edited\n")

    # roust keeps its index in the tree, where it is no part of the job.
    (django.root / ".gitignore").write_text(".roust/\n")
    print(f"| Django {DJANGO} | Cairn | Peer | Ratio | Target |\n|---|---|---|---|---|")
    compare(django, runs, "`context`, cold", [*CONTEXT, TASK], ROUST, 1 / 3, forget)
    compare(django, runs, "`context`, warm", [*CONTEXT, TASK], ROUST, 1 / 5)
    compare(django, runs, "`context`, after an edit", [*CONTEXT, TASK], ROUST, 1 / 5, edit)
    forget()
    for peer in (CODE2PROMPT, YEK):
        compare(django, runs, "`pack`, with token counts", [CAIRN, "pack"], peer, 1 / 4)
    compare(django, SEARCH_RUNS, "`search`", [CAIRN, "search", "union"], RIPGREP, 1.2)
    compare(django, runs, "`map`, cold", [CAIRN, "map"], REPOMIX, 1 / 10, forget)
    print(f"| `map`, warm | {measure(django, [CAIRN, 'map'])} | | | |")


def bench_large(tree: Sandbox, runs: int, task: str) -> None:
    print(f"\n| {tree.root.name} | Cairn |\n|---|---|")
    print(f"| `context`, cold | {measure(tree, [*CONTEXT, task])} |", flush=True)
    warm = tuple(measure(tree, [*CONTEXT, task]) for _ in range(runs))
    print(f"| `context`, warm | {median(warm)} |", flush=True)
    print(f"| `pack`, up to its limit | {measure(tree, [CAIRN, 'pack'])} |")


def install() -> None:
    subprocess.run(["cargo", "build", "--locked", "--release"], cwd=TARGET.parent, check=True)
    subprocess.run(["cargo", "install", "--locked", "--root", PEERS, *CRATES], check=True)
    if not Path(REPOMIX[0]).exists():
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(PEERS)]
        subprocess.run(["npm", "install", *options, REPOMIX_PACKAGE], stdout=sys.stderr, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="take the median of this many")
    parser.add_argument("--large", type=Path, help="a large tree, such as Linux's source")
    parser.add_argument(
        "--large-task", default="ext4 fast commit replay corrupts directory entries"
    )
    arguments = parser.parse_args()
    if missing := [name for name in ("cargo", "npm", "rg") if not shutil.which(name)]:
        parser.error(f"cannot find {', '.join(missing)}")
    install()
    with in_django() as django:
        bench_django(django, arguments.runs)
    if arguments.large:
        with in_folder(arguments.large.resolve()) as tree:
            bench_large(tree, arguments.runs, arguments.large_task)


if __name__ == "__main__":
    main()
