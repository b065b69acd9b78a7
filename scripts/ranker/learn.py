"""Fits the model's four small neural networks, and writes them as `rank/model.rs` reads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from scripts.ranker.trials import Group, Trial

# Reports are what the ranker is measured on. The other kinds keep it sound for other requests.
KIND_WEIGHTS = {
    "title": 0.5,
    "short history": 0.5,
    "no history": 0.3,
    "partly named": 0.3,
    "named": 0.2,
}
MINED_WEIGHT = 0.3
# The share of reports that may be called weak in their own repository.
WEAK_SHARE = 0.045
# An input is cut off this many deviations from its mean. `rank/model.rs` has the same limit.
MAX_DEVIATIONS = 4
BATCH_GROUPS = 48


@dataclass
class Part:
    # Several small networks are trained apart and averaged, which is steadier than one large one.
    networks: int
    units: int
    epochs: int
    # Noise on the inputs keeps a network from learning the quirks of a few repositories.
    noise: float = 0.15
    decay: float = 1.0


PARTS = {
    "shortlist": Part(1, 32, 6),
    "files": Part(3, 48, 8, noise=0.1, decay=1.5),
    "passages": Part(1, 32, 10),
    "strength": Part(3, 24, 25, noise=0.05, decay=0.5),
}
# The features by which an untrained model ranks, well enough to gather the first samples.
FIRST_GUESS = {"shortlist": "words", "files": "words", "passages": "relevance", "strength": "known"}


def untrained(names: dict[str, list[str]]) -> dict[str, Any]:
    model = {}
    for part, own in names.items():
        direct = [3.0 * (name == FIRST_GUESS[part]) for name in own]
        scales = [(0.0, 1.0)] * len(own)
        model[part] = {
            "features": own,
            "scales": scales,
            "direct": [*direct, 0.0],
            "bias": 0.0,
            "units": [],
        }
    return model


def train(trials: list[Trial], names: dict[str, list[str]]) -> dict[str, Any]:
    model = {part: fit(trials, part, own) for part, own in names.items()}
    # The line between weak and strong is drawn on repositories that the network has not seen.
    repositories = sorted({trial.case.stored_as for trial in trials})
    scores = []
    for fold in range(4):
        unseen = set(repositories[fold::4])
        seen = [trial for trial in trials if trial.case.stored_as not in unseen]
        network = fit(seen, "strength", names["strength"])
        for trial in trials:
            if (
                trial.case.stored_as in unseen
                and trial.kind == "report"
                and not trial.case.is_mined
            ):
                scores += [
                    score(network, group.rows)[0] for group in trial.groups.get("strength", [])
                ]
    model["strength"]["bias"] -= round(float(np.quantile(scores, WEAK_SHARE)), 4)
    return model


def squashed(rows: Any) -> Any:
    """Counts and days have long tails, which a logarithm shortens."""
    return np.sign(rows) * np.log1p(np.minimum(np.abs(rows), 1e6))


def inputs(rows: Any, scales: Any) -> Any:
    """An unknown feature is taken as average, and one more input says whether there is any."""
    means, deviations = np.array(scales, dtype=np.float32).T
    scaled = np.clip((squashed(rows) - means) / deviations, -MAX_DEVIATIONS, MAX_DEVIATIONS)
    return np.column_stack([np.nan_to_num(scaled), np.isnan(rows).any(axis=1)])


def score(network: dict[str, Any], rows: Any) -> Any:
    values = inputs(rows, network["scales"])
    weights, biases, outputs = (np.array(it) for it in zip(*network["units"], strict=True))
    hidden = np.maximum(values @ weights.T + biases, 0)
    return hidden @ outputs + values @ np.array(network["direct"]) + network["bias"]


def rivals(trials: list[Trial], part: str) -> Iterator[tuple[Group, float]]:
    for trial in trials:
        weight = KIND_WEIGHTS.get(trial.kind, 1.0) * (MINED_WEIGHT if trial.case.is_mined else 1.0)
        for group in trial.groups.get(part, []):
            count = float(group.labels.sum())
            if 0 < count < len(group.labels):
                # A fix of several files has more to teach than a fix of one.
                yield group, weight * (1.0 if part == "passages" else count**0.5)


def own_and_foreign(trials: list[Trial], names: list[str]) -> Iterator[tuple[Group, float]]:
    """Yields each task with its history and without, so that a lack of history says nothing."""
    is_of_history = np.array(["commit" in name for name in names])
    for trial in trials:
        weight = MINED_WEIGHT if trial.case.is_mined else 1.0
        for group in trial.groups.get("strength", []):
            is_whole = not np.isnan(group.rows[:, is_of_history]).any()
            if is_whole and trial.kind in ("report", "title", "foreign", "foreign title"):
                yield group, weight
                yield Group(np.where(is_of_history, np.nan, group.rows), group.labels), weight / 2


def fit(trials: list[Trial], part: str, names: list[str]) -> dict[str, Any]:
    """Rivals are fitted by a softmax over each group, so that their scores give probabilities."""
    has_rivals = part != "strength"
    weighed = rivals(trials, part) if has_rivals else own_and_foreign(trials, names)
    groups, weights = zip(*weighed, strict=True)
    rows = np.concatenate([group.rows for group in groups])
    random = np.random.default_rng(0)
    if "votes" in names:
        # A new file has no history, while its rivals have.
        is_of_history = np.isnan(rows).any(axis=0)
        rows[np.ix_(random.random(len(rows)) < 0.02, is_of_history)] = np.nan
    means, deviations = np.nanmean(squashed(rows), axis=0), np.nanstd(squashed(rows), axis=0)
    scales = rounded(np.column_stack([means, deviations + 0.01]))
    ends = np.cumsum([len(group.labels) for group in groups])
    wanted = [group.labels / max(group.labels.sum(), 1) for group in groups]
    examples = list(zip(np.split(inputs(rows, scales), ends[:-1]), wanted, weights, strict=True))

    count = PARTS[part].networks
    networks = [descend(examples, PARTS[part], has_rivals, random) for _ in range(count)]
    units = [
        (rounded(weights), rounded(bias), rounded(output / count))
        for hidden, biases, outputs, _, _ in networks
        for weights, bias, output in zip(hidden.T, biases, outputs, strict=True)
    ]
    direct, bias = (rounded(np.mean([it[at] for it in networks], axis=0)) for at in (3, 4))
    return {"features": names, "scales": scales, "direct": direct, "bias": bias[0], "units": units}


def descend(examples: list[Any], part: Part, has_rivals: bool, random: Any) -> list[Any]:
    """Trains one network with AdamW. Returns the hidden weights, their biases, the output weights,
    the weights straight from the inputs, and the bias."""
    width = examples[0][0].shape[1]
    start = [
        random.normal(0, 0.06, (width, part.units)),
        np.zeros(part.units),
        random.normal(0, 0.05, part.units),
        np.zeros(width),
        np.zeros(1),
    ]
    parameters = [it.astype(np.float32) for it in start]
    means, squares = [0 * it for it in parameters], [0 * it for it in parameters]
    step = 0
    for epoch in range(part.epochs):
        rate = 0.004 * (1 - epoch / part.epochs)
        order = random.permutation(len(examples))
        for chosen in np.array_split(order, max(len(order) // BATCH_GROUPS, 1)):
            rows, wanted, weights = zip(*(examples[at] for at in chosen), strict=True)
            sizes = np.array([len(it) for it in wanted])
            values = np.concatenate(rows)
            values += part.noise * random.standard_normal(values.shape, dtype=np.float32)
            hidden_weights, biases, outputs, direct, bias = parameters
            hidden = np.maximum(values @ hidden_weights + biases, 0)
            odds = np.exp(np.clip(hidden @ outputs + values @ direct + bias, -40, 40))
            totals = np.repeat(np.add.reduceat(odds, np.cumsum(sizes) - sizes), sizes)
            chances = odds / (totals if has_rivals else 1 + odds)
            errors = np.repeat(np.float32(weights), sizes) * (chances - np.concatenate(wanted))
            inner = np.outer(errors, outputs) * (hidden > 0)
            slopes = [
                values.T @ inner,
                inner.sum(axis=0),
                errors @ hidden,
                errors @ values,
                errors.sum(),
            ]
            step += 1
            for at, slope in enumerate(slopes):
                means[at] = 0.9 * means[at] + 0.1 * slope
                squares[at] = 0.99 * squares[at] + 0.01 * slope**2
                move = means[at] / (np.sqrt(squares[at] / (1 - 0.99**step)) + 1e-3)
                parameters[at] -= rate * (move + part.decay * parameters[at])
    return parameters


def rounded(numbers: Any) -> Any:
    return np.round(np.asarray(numbers, dtype=np.float64), 4).tolist()
