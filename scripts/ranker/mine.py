"""Makes cases from commits: the message is the task, and the change is the fix.

Several commits in a row share the base commit before them. That saves checkouts, and keeps the
model from learning that the next commit goes on where the last one stopped.
"""

import argparse
import json
import random
import re
from dataclasses import asdict
from pathlib import Path

from scripts.ranker.cases import Case, clone_of, git

BASES = 5
CASES_PER_BASE = 14
COMMITS_PER_BASE = 60
# Projects commit more docs and chores than users ask about, so only this share of those is kept,
# other than those whose titles say what they are about.
OTHER_SHARE = 0.25
ABOUT_OTHERS = re.compile(r"(?i)\b(docs?|documentation|readme|guide|tests?|specs?|flaky)\b")
MAX_FILES = 5

CODE = re.compile(r"\.(py|rs|go|java|kt|[jt]sx?|vue|rb|cs|php|[ch](pp)?|cc)$")
TEST = re.compile(
    r"(^|/)(tests?|__tests__|spec|testdata)/|(^|/)test[_-]|[._-](test|spec)\.|Tests?\."
)
RECORD = re.compile(r"(?i)change|history|news|authors|\.lock$|lock\.|\.sum$|\.snap$")
CHORE = re.compile(r"(?i)^(merge|revert|bump|release|prepare|translated)|deps|dependabot|typo")
TRAILER = re.compile(r"(?im)^[\w-]+(-by|-url|-id):.*$")
HUNK = re.compile(r"(?m)^@@ -(\d+)(?:,(\d+))?")


def mine(stored_as: str, language: str, clone: Path) -> list[Case]:
    line = git(clone, "rev-list", "--first-parent", "-n", "3000", "HEAD").decode().split()
    step = max(len(line) // (BASES + 1), 1)
    cases = []
    for at in range(step, len(line), step)[:BASES]:
        base, tip = line[at], line[max(at - min(step, COMMITS_PER_BASE), 0)]
        commits = git(clone, "rev-list", "--no-merges", "--reverse", f"{base}..{tip}")
        found: list[Case] = []
        for commit in commits.decode().split()[: 2 * COMMITS_PER_BASE]:
            if len(found) < CASES_PER_BASE and (fix := read_fix(clone, base, commit)):
                found.append(Case(commit, stored_as, base, language, "mined", *fix))
        cases += found
    return cases


def read_fix(
    clone: Path, base: str, commit: str
) -> tuple[str, list[str], dict[str, list[int]]] | None:
    message = git(clone, "log", "-1", "--format=%B", commit).decode(errors="replace")
    message = TRAILER.sub("", message).strip()
    title = message.partition("\n")[0]
    if len(title.split()) < 4 or CHORE.search(title):
        return None
    listed = git(clone, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=M", commit)
    files = [
        it for it in listed.decode(errors="replace").split("\0")[1:] if it and not RECORD.search(it)
    ]
    # As in the reports' cases, the tests and docs that come with a fix are not part of it.
    code = [it for it in files if CODE.search(it) and not TEST.search(it)]
    if not code and not ABOUT_OTHERS.search(title) and random.Random(commit).random() > OTHER_SHARE:
        return None
    files = code or files
    if not 0 < len(files) <= MAX_FILES or len(blobs(clone, base, files)) < len(files):
        return None
    lines = {}
    for path in files:
        if blobs(clone, base, [path]) == blobs(clone, commit + "^", [path]):
            patch = git(clone, "diff-tree", "-p", "-U0", commit, "--", path).decode(
                errors="replace"
            )
            hunks = [(int(first), int(count or 1)) for first, count in HUNK.findall(patch)]
            lines[path] = [max(first, 1) + at for first, count in hunks for at in range(count or 1)]
    return message, files, {path: numbers for path, numbers in lines.items() if numbers}


def blobs(clone: Path, commit: str, paths: list[str]) -> list[bytes]:
    listed = git(clone, "ls-tree", "-l", commit, "--", *paths).splitlines()
    return [entry for entry in listed if b" BAD\t" not in entry]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshots", type=Path, help="holds each clone as OWNER+NAME/repo")
    snapshots = parser.parse_args().snapshots
    listed = Path(__file__).with_name("repositories.txt").read_text(encoding="utf-8")
    for language, stored_as in (line.split() for line in listed.splitlines()):
        for case in mine(stored_as, language, clone_of(stored_as, snapshots)):
            print(json.dumps(asdict(case)))


if __name__ == "__main__":
    main()
