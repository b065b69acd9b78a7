"""Asks Cairn's ranker each case in several ways, and keeps what it saw and what it chose."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from scripts.ranker.cases import Case, check_out, foreign_task, in_commit_order

ALL_COMMITS = 10**9
DEFAULT_BUDGET = 60_000
BUDGETS = (32_000, 8_000, DEFAULT_BUDGET)
NOT_RANKED = 10**6


@dataclass
class Setup:
    ranker: Path
    snapshots: Path
    work: Path
    cases: list[Case]
    # The model for each repository's cases.
    models: dict[str, Path]


@dataclass
class Group:
    """Rivals, such as the candidate files of one task: a row of features and a label for each."""

    rows: Any
    labels: Any


@dataclass
class Trial:
    case: Case
    # How the case was asked: one of the kinds that `questions` yields.
    kind: str
    # The worst rank among the files that the fix changed.
    rank: int = NOT_RANKED
    is_strong: bool = False
    # By budget: the package's size, and whether it has every changed line.
    tokens: dict[int, int] = field(default_factory=dict)
    has_lines: dict[int, bool] = field(default_factory=dict)
    # By the part of the model that learns from them.
    groups: dict[str, list[Group]] = field(default_factory=dict)


def questions(case: Case, root: Path, cases: list[Case]) -> Iterator[tuple[str, str, int]]:
    """Yields the kind, the task and how many commits the ranker may see."""
    chance = random.Random(case.id)
    other = foreign_task(case, cases)
    yield "report", case.task, ALL_COMMITS
    yield "foreign", other.task, ALL_COMMITS
    if not case.is_mined:
        yield "title", case.title, ALL_COMMITS
        yield "foreign title", other.title, ALL_COMMITS
        yield "no history", case.task, 0
        yield "foreign, no history", other.task, 0
    elif chance.random() < 0.5:
        yield "short history", case.title, chance.choice([0, 0, 5, 40])
    if len(case.gold_files) <= 3 and (not case.is_mined or chance.random() < 0.3):
        yield "named", case.named_task(root, case.gold_files), ALL_COMMITS
    if len(case.gold_files) > 1 and chance.random() < 0.5:
        yield "partly named", case.named_task(root, case.gold_files[:1]), ALL_COMMITS


def start(ranker: Path) -> tuple[subprocess.Popen[str], dict[str, list[str]]]:
    """Starts the ranker. Also returns the names of the features of each part of the model."""
    environment = {"PATH": os.environ["PATH"]}
    pipe = subprocess.PIPE
    process = subprocess.Popen([ranker], stdin=pipe, stdout=pipe, env=environment, encoding="utf-8")
    assert process.stdout
    return process, json.loads(process.stdout.readline())


def run_all(setup: Setup) -> list[Trial]:
    counts = {name: sum(case.stored_as == name for case in setup.cases) for name in setup.models}
    names = sorted(counts, key=lambda name: -counts[name])
    trials = []
    with ProcessPoolExecutor() as pool:
        for done, found in enumerate(pool.map(run_repository, [setup] * len(names), names), 1):
            print(f"{done} of {len(names)} repositories", end="\r", file=sys.stderr)
            trials += found
    return trials


def run_repository(setup: Setup, name: str) -> list[Trial]:
    process, _ = start(setup.ranker)
    assert process.stdin and process.stdout
    trials = []
    with process:
        own = [case for case in setup.cases if case.stored_as == name]
        for case in in_commit_order(own, setup.snapshots):
            root = check_out(case, setup.snapshots, setup.work)
            for kind, task, commits in questions(case, root, setup.cases):
                # Only reports are measured at every budget.
                budgets = BUDGETS[: 1 if case.is_mined or "foreign" in kind else None]
                question = {
                    "root": str(root),
                    "cache": str(setup.work / "cache"),
                    "model": str(setup.models[name]),
                    "task": task,
                    "commits": commits,
                    "paths": list(case.gold_lines),
                    "budgets": budgets,
                }
                print(json.dumps(question), file=process.stdin, flush=True)
                answer = json.loads(process.stdout.readline())
                trial = Trial(case, kind)
                if "Ok" in answer:
                    sample, contexts = answer["Ok"]
                    trial.groups = groups_of(sample, case, is_foreign="foreign" in kind)
                    score(trial, dict(zip(budgets, contexts, strict=True)))
                else:
                    print(f"{case.id}, {kind}: {answer['Err']}", file=sys.stderr)
                trials.append(trial)
    return trials


def score(trial: Trial, contexts: dict[int, Any]) -> None:
    for budget, context in contexts.items():
        places = {entry["path"]: place for place, entry in enumerate(context["ranking"], 1)}
        trial.rank = max(places.get(path, NOT_RANKED) for path in trial.case.gold_files)
        trial.is_strong = context["match"] == "strong"
        trial.tokens[budget] = context["tokens"]
        shown = {file["path"]: file for file in context["files"]}
        trial.has_lines[budget] = all(
            path in shown and is_shown(line, shown[path])
            for path, lines in trial.case.gold_lines.items()
            for line in lines
        )


def is_shown(line: int, file: dict[str, Any]) -> bool:
    return file["mode"] == "full" or any(first <= line <= last for first, last in file["ranges"])


def groups_of(sample: dict[str, Any], case: Case, is_foreign: bool) -> dict[str, list[Group]]:
    def group(rows: list[Any], labels: list[bool]) -> Group:
        return Group(np.array(rows, dtype=np.float32), np.array(labels, dtype=np.float32))

    groups = {"strength": [group([sample["strength"]], [not is_foreign])]}
    if is_foreign:
        return groups
    for part in ("shortlist", "files"):
        labels = [path in case.gold_files for path, _ in sample[part]]
        groups[part] = [group([row for _, row in sample[part]], labels)]
    groups["passages"] = []
    for path, passages in sample["passages"]:
        changed = case.gold_lines[path]
        labels = [any(first <= line <= last for line in changed) for (first, last), _ in passages]
        groups["passages"].append(group([row for _, row in passages], labels))
    return groups
