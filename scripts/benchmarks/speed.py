"""Times Cairn against similar tools on Django, and alone on a large tree. Runs on Linux.

The script builds Cairn and installs the other tools (its peers) into target/peers. It needs cargo,
npm and rg on PATH.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from scripts.support.measurement import measure, summarise
from scripts.support.project import (
    CAIRN,
    DJANGO,
    DJANGO_TASK,
    TARGET,
    Project,
    django_project,
    project_at,
)

CONTEXT = [CAIRN, "context", "--budget", "32000"]
PEERS = TARGET / "peers"
CRATES = ("roust@0.4.0", "yek@0.25.5", "code2prompt@4.3.0")
REPOMIX_PACKAGE = "repomix@1.19"
ROUST = [str(PEERS / "bin/roust"), "--budget", "32000", DJANGO_TASK, "."]
CODE2PROMPT = [str(PEERS / "bin/code2prompt"), ".", "--token-format", "raw", "-O", "-"]
YEK = [str(PEERS / "bin/yek"), ".", "--tokens", "100000000"]
REPOMIX = [str(PEERS / "node_modules/.bin/repomix"), "--compress", "--stdout"]
RIPGREP = ["rg", "-n", "union", "."]
# A search is so short that it takes more runs to get a stable median.
SEARCH_RUNS = 51


def compare(
    project: Project,
    runs: int,
    job: str,
    ours: list[str],
    theirs: list[str],
    target: float,
    prepare: Callable[[], object] = lambda: None,
) -> None:
    """Prints one row that compares Cairn with a peer. `target` is the ratio of times to stay under.

    The two commands alternate, so that other load on the machine slows both alike. The first round
    is a warm-up and is not counted.
    """
    rounds = []
    for _ in range(runs + 1):
        prepare()
        rounds.append((measure(project, ours), measure(project, theirs)))
    cairn, peer = (summarise(costs) for costs in zip(*rounds[1:], strict=True))
    ratio = cairn.seconds / peer.seconds
    verdict = f"{target:.2f}" + ("" if ratio <= target else ", missed")
    print(
        f"| {job} | {cairn} | {Path(theirs[0]).name}: {peer} | {ratio:.2f} | {verdict} |",
        flush=True,
    )


def bench_django(django: Project, runs: int) -> None:
    def clear_caches() -> None:
        for cache in (django.home / ".cache", django.root / ".roust"):
            shutil.rmtree(cache, ignore_errors=True)

    def edit() -> None:
        with (django.root / "django/db/models/query.py").open("a") as file:
            file.write("# edited\n")

    # roust writes its index into the tree. Ignore it, so that no tool processes it as source.
    (django.root / ".gitignore").write_text(".roust/\n")
    print(f"| Django {DJANGO} | Cairn | Peer | Ratio | Target |\n|---|---|---|---|---|")
    compare(django, runs, "`context`, cold", [*CONTEXT, DJANGO_TASK], ROUST, 1 / 3, clear_caches)
    compare(django, runs, "`context`, warm", [*CONTEXT, DJANGO_TASK], ROUST, 1 / 5)
    compare(django, runs, "`context`, after an edit", [*CONTEXT, DJANGO_TASK], ROUST, 1 / 5, edit)
    clear_caches()
    for peer in (CODE2PROMPT, YEK):
        compare(django, runs, "`pack`, with token counts", [CAIRN, "pack"], peer, 1 / 4)
    compare(django, SEARCH_RUNS, "`search`", [CAIRN, "search", "union"], RIPGREP, 1.2)
    compare(django, runs, "`map`, cold", [CAIRN, "map"], REPOMIX, 1 / 10, clear_caches)
    print(f"| `map`, warm | {measure(django, [CAIRN, 'map'])} | | | |")


def bench_large(tree: Project, runs: int, task: str) -> None:
    print(f"\n| {tree.root.name} | Cairn |\n|---|---|")
    print(f"| `context`, cold | {measure(tree, [*CONTEXT, task])} |", flush=True)
    warm = tuple(measure(tree, [*CONTEXT, task]) for _ in range(runs))
    print(f"| `context`, warm | {summarise(warm)} |", flush=True)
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
    with django_project() as django:
        bench_django(django, arguments.runs)
    if arguments.large:
        with project_at(arguments.large.resolve()) as tree:
            bench_large(tree, arguments.runs, arguments.large_task)


if __name__ == "__main__":
    main()
