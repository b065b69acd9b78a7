"""Trains the ranker's model, and measures it by cross-validation with whole repositories held out.

Each round asks every case with a model that has never seen the case's repository, and trains new
models on what the ranker saw. Rounds are needed because each stage sees what the one before chose.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scripts.ranker import learn
from scripts.ranker.cases import Case, read_cases
from scripts.ranker.trials import BUDGETS, Setup, Trial, run_all, start

FOLDS = 5
MODEL = Path("crates/context/src/rank/model.json")
LANGUAGES = {"python": "Python", "js": "JS/TS", "rust": "Rust", "c": "C/C++", "cpp": "C/C++"}


def folds_of(cases: list[Case]) -> dict[str, int]:
    """Deals out the repositories, largest first, so that each fold has some of each language."""
    counts = Counter((case.is_mined, case.lang, case.stored_as) for case in cases)
    order = sorted(counts, key=lambda key: (key[:2], -counts[key], key[2]))
    return {name: place % FOLDS for place, (_, _, name) in enumerate(order)}


def write_model(path: Path, model: dict[str, Any]) -> Path:
    # One unit to a line.
    text = json.dumps(model, separators=(",", ":")).replace("],[[", "],\n[[")
    path.write_text(text + "\n", encoding="utf-8")
    return path


def report(trials: list[Trial]) -> None:
    def percent(of: list[Trial], is_so: Callable[[Trial], bool]) -> str:
        return f"{100 * sum(map(is_so, of)) / len(of):.1f}"

    sets: dict[tuple[str, str], list[Trial]] = {}
    for trial in trials:
        kind = f"mined {trial.kind}" if trial.case.is_mined else trial.kind
        language = LANGUAGES.get(trial.case.lang, trial.case.lang)
        groups = [language, *(["not Python"] if language != "Python" else [])]
        for group in ["all", *(groups if trial.kind in ("report", "title") else [])]:
            sets.setdefault((kind, group), []).append(trial)
    print("set, cases, Acc@1, Acc@5, Acc@10, weak, then Lines and mean tokens at", BUDGETS)
    for (kind, group), of in sorted(sets.items()):
        cells = [f"{kind}, {group}".ljust(28), str(len(of))]
        cells += [percent(of, lambda it, k=k: it.rank <= k) for k in (1, 5, 10)]  # type: ignore[misc]
        cells.append(percent(of, lambda it: not it.is_strong))
        for budget in BUDGETS:
            if lined := [it for it in of if it.case.gold_lines and budget in it.tokens]:
                cells.append(f"{100 * sum(it.has_lines[budget] for it in lined) / len(lined):.1f}")
                cells.append(str(sum(it.tokens[budget] for it in lined) // len(lined)))
        print(*(cell.rjust(6) for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="files of cases, one JSON line each")
    parser.add_argument("--snapshots", type=Path, required=True, help="has OWNER+NAME/repo")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the checkouts")
    parser.add_argument("--ranker", type=Path, default=Path("target/release/examples/ranker"))
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    cases, work = read_cases(arguments.cases), arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    process, names = start(arguments.ranker)
    process.communicate()
    folds = folds_of(cases)

    def ask(models: list[Path]) -> list[Trial]:
        by_name = {name: models[fold] for name, fold in folds.items()}
        return run_all(Setup(arguments.ranker, arguments.snapshots.resolve(), work, cases, by_name))

    trials = ask([write_model(work / "untrained.json", learn.untrained(names))] * FOLDS)
    for number in range(1, arguments.rounds + 1):
        models = []
        for fold in range(FOLDS):
            print(f"round {number}: training fold {fold + 1} of {FOLDS}", file=sys.stderr)
            seen = [trial for trial in trials if folds[trial.case.stored_as] != fold]
            models.append(write_model(work / f"fold-{fold}.json", learn.train(seen, names)))
        trials = ask(models)
    report(trials)
    write_model(MODEL, learn.train(trials, names))


if __name__ == "__main__":
    main()
