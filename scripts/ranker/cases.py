"""Tasks whose fixes are known, and the checkouts that they are asked in."""

import json
import os
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

DEFINITION = re.compile(
    r"\b(?:def|fn|function|func(?: \(.*?\))?) +(\w+)|^\s*(?:\w[\w<>:*& ]* )?\*?(\w+)\(.*\{$"
)
NOT_NAMES = {"if", "for", "while", "switch", "catch", "function", "return"}


@dataclass
class Case:
    id: str
    # The clone is at SNAPSHOTS/OWNER+NAME/repo.
    stored_as: str
    base_commit: str
    lang: str
    origin: str
    task: str
    gold_files: list[str]
    gold_lines: dict[str, list[int]]

    @property
    def is_mined(self) -> bool:
        return self.origin == "mined"

    @property
    def title(self) -> str:
        return self.task.strip().partition("\n")[0]

    def named_task(self, root: Path, files: list[str]) -> str:
        """Words the task as someone would who knows where to look."""
        function = enclosing_function(root / files[0], self.gold_lines.get(files[0], [1])[-1])
        places = " and ".join(files)
        wordings = [
            f"{self.title} (see {function} in {places})",
            f"In {places}, {function}: {self.title}",
        ]
        return random.Random(self.id).choice(wordings)


def read_cases(paths: list[Path]) -> list[Case]:
    cases = []
    for path in paths:
        for line in filter(str.strip, path.read_text(encoding="utf-8-sig").split("\n")):
            entry = {"origin": "", **json.loads(line)}
            entry["gold_lines"] = entry.get("gold_lines") or {}
            cases.append(Case(**{field: entry[field] for field in Case.__annotations__}))
    return cases


def foreign_task(case: Case, cases: list[Case]) -> Case:
    """Picks a case of the same kind from another repository."""
    others = [
        other
        for other in cases
        if other.stored_as != case.stored_as and other.is_mined == case.is_mined
    ]
    return random.Random(case.id).choice(others)


def enclosing_function(path: Path, line: int) -> str:
    lines = path.read_text(encoding="utf-8", errors="replace").split("\n") if path.is_file() else []
    for text in reversed(lines[:line]):
        found = DEFINITION.search(text)
        if found and (name := found[1] or found[2]) not in NOT_NAMES:
            return name
    return "the code"


def git(folder: Path, *arguments: str, stdin: bytes = b"", index: str = "") -> bytes:
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    if index:
        environment["GIT_INDEX_FILE"] = str(folder / ".git" / index)
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(
        command, input=stdin, env=environment, check=True, capture_output=True
    ).stdout


def clone_of(stored_as: str, snapshots: Path) -> Path:
    return snapshots / stored_as.replace("/", "+") / "repo"


def in_commit_order(cases: list[Case], snapshots: Path) -> list[Case]:
    """Sorts one repository's cases by age, so that each checkout changes few files."""
    commits = "\n".join({case.base_commit for case in cases}).encode()
    log = git(
        clone_of(cases[0].stored_as, snapshots),
        "log",
        "--no-walk",
        "--stdin",
        "--format=%H",
        stdin=commits,
    )
    newest_first = log.decode().split()
    return sorted(cases, key=lambda case: -newest_first.index(case.base_commit))


def check_out(case: Case, snapshots: Path, checkouts: Path) -> Path:
    """Checks out the case's base commit, so that only its ancestors are history."""
    root = checkouts / case.stored_as.replace("/", "+")
    if not root.exists():
        git(
            checkouts,
            "clone",
            "-q",
            "--shared",
            "--no-checkout",
            str(clone_of(case.stored_as, snapshots)),
            root.name,
        )
    elif (
        git(root, "rev-parse", "HEAD").decode().strip() == case.base_commit
        and (root / ".git/index").exists()
    ):
        return root
    git(root, "read-tree", "--reset", "-u", tree_on_hand(root, case.base_commit))
    git(root, "update-ref", "--no-deref", "HEAD", case.base_commit)
    return root


def tree_on_hand(root: Path, commit: str) -> str:
    """A snapshot may lack its largest files, and git checks out no tree that has one of those."""
    known = root / ".git" / f"tree-{commit}"
    if not known.exists():
        listed = [it.partition(b"\t") for it in git(root, "ls-tree", "-rlz", commit).split(b"\0")]
        missing = b"".join(path + b"\0" for about, _, path in listed if about.endswith(b"BAD"))
        git(root, "read-tree", commit, index="wanted")
        git(root, "update-index", "-z", "--force-remove", "--stdin", stdin=missing, index="wanted")
        known.write_bytes(git(root, "write-tree", index="wanted"))
    return known.read_text(encoding="ascii").strip()
