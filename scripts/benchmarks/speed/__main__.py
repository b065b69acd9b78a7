"""Times Cairn beside similar tools, and through each of its interfaces. Runs on Linux.

It works on clones of the given repositories, and installs the other tools into target/peers. It
needs a release build, `cargo build --workspace --examples`, and cargo, npm, rg and Universal Ctags.
"""

import argparse
import shutil
from pathlib import Path

from scripts.benchmarks.speed import hooks, interfaces, large, peers
from scripts.benchmarks.speed.subject import clone_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peers",
        type=Path,
        nargs="+",
        default=[],
        metavar="REPOSITORY",
        help="time Cairn beside the other tools on each of these",
    )
    parser.add_argument(
        "--interfaces",
        type=Path,
        nargs="+",
        default=[],
        metavar="REPOSITORY",
        help="time the commands, the MCP tools and the web pages on each of these",
    )
    parser.add_argument(
        "--hooks",
        type=Path,
        nargs="+",
        default=[],
        metavar="REPOSITORY",
        help="time the hooks on each of these",
    )
    parser.add_argument("--large", type=Path, metavar="LINUX", help="a folder with Linux's source")
    parser.add_argument("--runs", type=int, default=5, help="take the median of this many")
    parser.add_argument("--sessions", type=int, default=1000, help="how many make a project old")
    arguments = parser.parse_args()
    if not (arguments.peers or arguments.interfaces or arguments.hooks or arguments.large):
        parser.error("give --peers, --interfaces, --hooks or --large")

    if arguments.peers:
        if missing := [name for name in ("cargo", "npm", "rg", "ctags") if not shutil.which(name)]:
            parser.error(f"cannot find {', '.join(missing)}")
        peers.install()
    for repository in arguments.peers:
        with clone_of(repository) as subject:
            peers.compare(subject, arguments.runs)
    for repository in arguments.interfaces:
        with clone_of(repository) as subject:
            interfaces.time_all(subject, arguments.runs, arguments.sessions)
    if arguments.hooks:
        print(hooks.HEADER)
    for repository in arguments.hooks:
        with clone_of(repository) as subject:
            hooks.time_all(subject)
    if arguments.large:
        large.time_all(arguments.large.resolve(), arguments.runs)


if __name__ == "__main__":
    main()
