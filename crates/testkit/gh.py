#!/usr/bin/env python3
"""A stand-in for `gh`, over a bare repository. It refuses what GitHub's documentation says that
GitHub refuses: a comment outside the diff or across hunks, a text that is too long, and a second
pull request for a branch. Its pages are short, so that a caller who reads only one goes wrong.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

Json = dict[str, Any]

HOME = Path(__file__).parent.parent
STATE = HOME / "github.json"
PROJECT = "acme/shop"
PAGE = 2
MAX_BODY = 65_536
MAX_TITLE = 256
FIELDS = {
    *("url", "state", "baseRefName", "headRefName", "headRefOid", "headRepository", "comments"),
    *("headRepositoryOwner", "statusCheckRollup", "latestReviews"),
}


def refuse(why: str) -> NoReturn:
    sys.exit(f"gh: {why} (HTTP 422)")


def git(*words: str) -> str:
    ran = subprocess.run(["git", "-C", HOME / PROJECT, *words], capture_output=True, text=True)
    return ran.stdout if ran.returncode == 0 else refuse(ran.stderr)


def checked(body: str) -> str:
    return body if 0 < len(body) <= MAX_BODY else refuse("the body is empty or too long")


def head_of(pull: Json) -> str:
    return git("rev-parse", "--verify", f"refs/heads/{pull['headRefName']}").strip()


def patches(pull: Json) -> dict[str, str]:
    span = f"{pull['baseRefName']}...{head_of(pull)}"
    diffs = {
        it: git("diff", span, "--", it) for it in git("diff", "--name-only", span).splitlines()
    }
    return {name: diff[diff.find("@@") :] for name, diff in diffs.items()}


def check_lines(comment: Json, patch: str) -> None:
    last: int = comment["line"]
    first: int = comment.get("start_line", last)
    if "start_line" in comment and (first >= last or comment["start_side"] != comment["side"]):
        refuse("start_line must precede line")
    side = r"@@ -(\d+),?(\d*) " if comment["side"] == "LEFT" else r"@@ \S+ \+(\d+),?(\d*) "
    hunks = [(int(at), int(count or 1)) for at, count in re.findall(f"(?m)^{side}", patch)]
    if not any(at <= first and last < at + count for at, count in hunks):
        refuse("the line must be part of the diff")


def pages(items: list[Json], paginates: bool) -> list[list[Json]]:
    every = [items[at : at + PAGE] for at in range(0, len(items) or 1, PAGE)]
    return every if paginates else every[:1]


def add_review(pull: Json, review: Json) -> None:
    if review["event"] != "COMMENT" or review["commit_id"] != head_of(pull):
        refuse("bad event or commit")
    checked(review["body"])
    diff = patches(pull)
    for comment in review["comments"]:
        check_lines(comment, diff.get(comment["path"], ""))
        said = {
            "url": f"{pull['url']}#discussion_r{len(pull['threads']) + 1}",
            "body": checked(comment["body"]),
            "viewerDidAuthor": True,
            "author": {"login": "me"},
        }
        place = {"path": comment["path"], "line": comment["line"]}
        thread = {"isResolved": False, "startLine": comment.get("start_line"), **place}
        pull["threads"].append({**thread, "comments": {"nodes": [said]}})


def api(state: Json, options: argparse.Namespace) -> None:
    route = options.words[1].removeprefix(f"repos/{PROJECT}/")
    if route == "graphql":
        fields = dict(it.split("=", 1) for it in options.field)
        turns_pages = all(it in fields["query"] for it in ("after: $endCursor", "hasNextPage"))
        if any(int(it) > 100 for it in re.findall(r"first: (\d+)", fields["query"])):
            refuse("a connection gives at most 100 records")
        threads = state["pulls"][fields["number"]]["threads"]
        for page in pages(threads, options.paginate and turns_pages):
            pull = {"reviewThreads": {"nodes": page}}
            print(json.dumps({"data": {"repository": {"pullRequest": pull}}}), end="")
    elif found := re.fullmatch(r"pulls/(\d+)/files(\?.*)?", route):
        files = [{"filename": a, "patch": b} for a, b in patches(state["pulls"][found[1]]).items()]
        print("".join(map(json.dumps, pages(files, options.paginate))))
    elif (found := re.fullmatch(r"pulls/(\d+)/reviews", route)) and options.method == "POST":
        add_review(state["pulls"][found[1]], json.load(sys.stdin))
    elif (found := re.fullmatch(r"issues/comments/(\d+)", route)) and options.method == "PATCH":
        comments = [it for pull in state["pulls"].values() for it in pull["comments"]]
        [own] = [it for it in comments if it["url"].endswith(f"-{found[1]}")]
        own["body"] = checked(json.load(sys.stdin)["body"] if own["viewerDidAuthor"] else "")
    else:
        sys.exit("gh: Not Found (HTTP 404)")


def create(state: Json, options: argparse.Namespace) -> None:
    if any(it["headRefName"] == options.head for it in state["pulls"].values()):
        refuse("a pull request already exists for that branch")
    if not git("rev-list", f"refs/heads/{options.base}..refs/heads/{options.head}"):
        refuse("no commits between the branches")
    if not 0 < len(options.title) <= MAX_TITLE:
        refuse("the title is empty or too long")
    number = str(len(state["pulls"]) + 1)
    state["pulls"][number] = {
        "headRefName": options.head,
        "baseRefName": options.base,
        "title": options.title,
        "body": checked(sys.stdin.read()),
        "isDraft": options.draft,
    }
    print(f"https://github.com/{PROJECT}/pull/{number}")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="+")
    parser.add_argument("-f", "-F", dest="field", action="append")
    for name in ("json", "hostname", "method", "input", "base", "head", "title", "body-file"):
        parser.add_argument(f"--{name}")
    for name in ("repo", "job", "state"):
        parser.add_argument(f"--{name}")
    for name in ("paginate", "draft", "log-failed"):
        parser.add_argument(f"--{name}", action="store_true")
    return parser.parse_intermixed_args()


def main() -> None:
    options, state = parse(), json.loads(STATE.read_text())
    for number, pull in state["pulls"].items():
        usual = {
            "url": f"https://github.com/{PROJECT}/pull/{number}",
            "state": "OPEN",
            "baseRefName": "main",
            "headRepository": {"name": "shop"},
            "headRepositoryOwner": {"login": "acme"},
            **{name: [] for name in ("comments", "threads", "statusCheckRollup", "latestReviews")},
        }
        pull.update({**usual, **pull, "headRefOid": head_of(pull)})
    if unknown := set((options.json or "url").split(",")) - FIELDS:
        sys.exit(f"Unknown JSON field: {unknown}")
    match options.words:
        case ["api", _]:
            api(state, options)
        case ["pr", "create"]:
            create(state, options)
        case ["pr", "list"]:
            pulls = [it for it in state["pulls"].values() if it["headRefName"] == options.head]
            print(json.dumps([{"url": it["url"]} for it in pulls]))
        case ["pr", "view", name]:
            pull = state["pulls"].get(name.split("/")[-1]) or sys.exit("no pull requests found")
            print(json.dumps({it: pull[it] for it in options.json.split(",")}))
        case ["pr", "comment", name]:
            pull = state["pulls"][name.split("/")[-1]]
            url = f"{pull['url']}#issuecomment-{len(pull['comments']) + 1}"
            body = checked(sys.stdin.read())
            pull["comments"].append({"url": url, "body": body, "viewerDidAuthor": True})
        case ["run", "view"]:
            print(state["logs"][options.job])
        case _:
            sys.exit(f"unknown command {options.words}")
    STATE.write_text(json.dumps(state))


if __name__ == "__main__":
    main()
