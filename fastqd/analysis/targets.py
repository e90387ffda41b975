"""The evaluations that each run needed to reach a target, such as reliability=0.9."""

import operator
import re
from dataclasses import dataclass

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.metrics import APPARENT, LOWER, NEITHER
from fastqd.core.parsing import choose, keyword, real_number
from fastqd.core.records import Array
from fastqd.results.results import Results

_TARGET = re.compile(r"(?:([^<>=]*)(<=|>=|==?|<|>))?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Arrivals:
    metric: str
    evaluations: Array  # for each run, its first checkpoint at the target; inf if there is none, NaN without a curve
    checkpoints: dict[str, Array]  # by condition
    apparent: set[str]  # the conditions whose curves hold a noisy search's own values


def _parsed(target: str, metrics: list[str]) -> tuple[str, str, float]:
    """The metric, the relation as it was written, and the level."""
    parts = _TARGET.fullmatch(str(target))
    assert parts is not None
    spellings = {keyword(name): name for name in metrics}
    metric = spellings[choose("target metric", parts[1] or metrics[0], tuple(spellings))]
    try:
        return metric, parts[2] or "=", real_number(parts[3])
    except ValueError:
        raise InputError(f"The target {target!r} must be a metric and a number, such as reliability=0.9.") from None


def arrivals(results: Results, target: str) -> Arrivals:
    curves = results.array_names("curves")
    metrics = [name for name in curves if results.metrics[name].direction != NEITHER]
    if "evaluations" not in curves or not metrics:
        raise InputError(
            "A target needs finished runs whose curves count evaluations, as MAP-Elites' do; leave it out."
        )
    metric, relation, level = _parsed(target, metrics)
    reaches = operator.gt if relation in ("<", ">") else operator.ge
    found, conditions = Arrivals(metric, np.full(len(results), np.nan), {}, set()), results.column("condition")
    for row, block in enumerate(results.blocks("curves", ["evaluations", metric, APPARENT])):
        if not block or metric not in block.arrays or np.isnan(block[metric]).all():
            continue
        label = results.labels[conditions[row]]
        falls = results.metrics[metric].better(results.descriptions[conditions[row]].facts.get("minimize")) == LOWER
        if relation.startswith(">" if falls else "<"):
            raise InputError(
                f"{metric} {'falls' if falls else 'rises'} as {label} improves, so {target} is no goal to reach; "
                f"write {metric}={level:g} for a value at least that good."
            )
        reached = reaches(level, block[metric]) if falls else reaches(block[metric], level)
        found.evaluations[row] = block["evaluations"][reached.argmax()] if reached.any() else np.inf
        found.checkpoints[label] = block["evaluations"]
        if APPARENT in block.arrays and block[APPARENT].any():
            found.apparent.add(label)
    if not found.checkpoints:
        raise InputError(f"These runs have no curve of {metric}; set the target on coverage or best.")
    return found


def earliest(evaluations: Array, checkpoints: Array) -> Array:
    """The soonest that runs which were first seen at the target at these checkpoints may have reached it."""
    before = np.concatenate([[0], checkpoints])[np.searchsorted(checkpoints, evaluations)]
    return np.where(np.isnan(evaluations), np.nan, before + 1)
