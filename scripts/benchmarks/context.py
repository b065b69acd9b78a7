"""Scores `cairn context` on tasks whose fixes are known. docs/benchmarks.md has the case format.

Without --model, Cairn runs with an empty home folder and uses no model. With --model, Cairn runs
with your config and keys, and each case costs one discovery by that model.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from scripts.support.project import CAIRN, Project

RANKS = (1, 5, 10)
MAX_SECONDS = 1800


@dataclass
class Case:
    id: str
    language: str
    repository: str
    task: str
    root: Path
    files: list[str]
    lines: dict[str, list[int]]


@dataclass
class Score:
    id: str
    # The worst rank among the files that the fix changed, or None if one of them is not ranked.
    rank: int | None
    has_files: bool
    # Whether the package has every changed line, or None if the case lists no lines.
    has_lines: bool | None
    tokens: int
    problem: str | None


def read_cases(path: Path, sources: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        try:
            cases += [parse_case(json.loads(line), sources, number)] if line.strip() else []
        except KeyError as key:
            sys.exit(f"{path}:{number}: {key} is missing")
        except (ValueError, TypeError) as error:
            sys.exit(f"{path}:{number}: {error}")
    return cases or sys.exit(f"{path} has no cases")


def parse_case(entry: dict[str, Any], sources: Path, number: int) -> Case:
    source = entry["source"]
    folder = source.get("folder") or "{registry}-{name}-{version}".format(**source)
    root = sources / folder / source.get("subdir", "")
    if not root.is_dir():
        raise ValueError(f"there is no folder {root}")
    if not entry["gold_files"] or not isinstance(entry["gold_files"], list):
        raise ValueError("gold_files must list at least one file")
    return Case(
        id=entry.get("id", f"line {number}"),
        language=entry.get("lang", "unknown"),
        repository=entry.get("repo", folder),
        task=entry["task"],
        root=root,
        files=entry["gold_files"],
        lines=entry.get("gold_lines") or {},
    )


def score(case: Case, command: list[str], environment: dict[str, str]) -> Score:
    try:
        done = subprocess.run(
            command,
            cwd=case.root,
            env=environment,
            input=case.task.encode(),
            capture_output=True,
            timeout=MAX_SECONDS,
            check=True,
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        problem = (error.stderr or b"").decode(errors="replace").strip() or str(error)
        return Score(case.id, None, False, False if case.lines else None, 0, problem)
    reply = json.loads(done.stdout)
    shown = {file["path"]: file for file in reply["files"] if file["mode"] != "codemap"}
    ranking = [file["path"] for file in reply["ranking"]]
    discovery = reply.get("discovery")
    if discovery and not discovery.get("fell_back"):
        # A model selects files without ranking them, so put the selected files first.
        ranking = list(dict.fromkeys([it for it in ranking if it in shown] + [*shown] + ranking))

    def has_line(path: str, line: int) -> bool:
        file = shown.get(path, {"mode": "absent", "ranges": []})
        return file["mode"] == "full" or any(a <= line <= b for a, b in file["ranges"])

    is_ranked = all(path in ranking for path in case.files)
    lines = [has_line(path, line) for path, numbers in case.lines.items() for line in numbers]
    return Score(
        id=case.id,
        rank=max(ranking.index(path) + 1 for path in case.files) if is_ranked else None,
        has_files=all(path in shown for path in case.files),
        has_lines=all(lines) if lines else None,
        tokens=reply["tokens"],
        problem=discovery and discovery.get("fell_back"),
    )


def row(name: str, scores: list[Score]) -> str:
    def percent(hits: list[bool]) -> str:
        return f"{100 * sum(hits) / len(hits):.1f}" if hits else ""

    columns = [[it.rank is not None and it.rank <= k for it in scores] for k in RANKS]
    columns.append([it.has_files for it in scores])
    columns.append([it.has_lines for it in scores if it.has_lines is not None])
    return f"| {name} | {len(scores)} | {' | '.join(map(percent, columns))} |"


def report(cases: list[Case], scores: list[Score], budget: int) -> None:
    print(f"| At {budget:,} tokens | Cases | Acc@1 | Acc@5 | Acc@10 | Files | Lines |")
    print("|---" * 7 + "|", row("All", scores), sep="\n")
    for names in ([it.language for it in cases], [it.repository for it in cases]):
        groups = defaultdict(list)
        for name, one in zip(names, scores, strict=True):
            groups[name].append(one)
        for name in sorted(groups) if len(groups) > 1 else []:
            print(row(name, groups[name]))
    over, failed = sum(it.tokens > budget for it in scores), [it for it in scores if it.problem]
    print(f"\n{over} over the budget; {len(failed)} failed or fell back to the ranking")
    for one in failed:
        print(f"{one.id!r}: {one.problem!r}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="one JSON object on each line")
    parser.add_argument("sources", type=Path, help="the folder that holds each case's code")
    parser.add_argument("--budget", type=int, default=32000)
    parser.add_argument("--model", help="discover with PROVIDER/MODEL or agent:NAME")
    parser.add_argument("--first", type=int, help="score only this many cases")
    parser.add_argument("--cairn", default=CAIRN, help="the program [default: the release build]")
    parser.add_argument("--out", type=Path, help="write each case's score here, as it comes")
    arguments = parser.parse_args()
    try:
        cases = read_cases(arguments.cases, arguments.sources)[: arguments.first]
        models = ["--model", arguments.model] if arguments.model else ["--no-model"]
        program = Path(arguments.cairn).resolve() if os.sep in arguments.cairn else arguments.cairn
        command = [str(program), "context", *models, "--json", f"--budget={arguments.budget}", "-"]
        scores: list[Score] = []
        with (
            tempfile.TemporaryDirectory() as home,
            (arguments.out or Path(os.devnull)).open("w") as out,
        ):
            isolated = Project(arguments.sources, Path(home)).environment
            for case in cases:
                environment = dict(os.environ) if arguments.model else isolated
                scores.append(score(case, command, environment))
                print(json.dumps(asdict(scores[-1])), file=out, flush=True)
                if sys.stderr.isatty():
                    print(f"{len(scores)} of {len(cases)}", end="\r", file=sys.stderr)
    except (OSError, UnicodeDecodeError) as error:
        sys.exit(str(error))
    report(cases, scores, arguments.budget)
    return 1 if any(it.problem for it in scores) else 0


if __name__ == "__main__":
    sys.exit(main())
