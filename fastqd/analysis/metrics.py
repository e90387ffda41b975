"""What can be measured of a run, and which way is better."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastqd.analysis.grids import reliability_against_best
from fastqd.core.errors import InputError, unknown
from fastqd.core.parsing import choose, real_number
from fastqd.core.records import Array
from fastqd.results.results import Results
from fastqd.store.labels import phrase

Data = Results | pd.DataFrame

HIGHER, NEITHER, LOWER = 1, 0, -1
TO_TARGET = "evaluations_to_target"


class Metric(NamedTuple):
    label: str
    better: int | None  # None: as the problem's objective


METRICS = {
    "train": Metric("Share of food eaten in training", HIGHER),
    "test_median": Metric("Median share of food on the test trails", HIGHER),
    "test_max": Metric("Greatest share of food on a test trail", HIGHER),
    "test_min": Metric("Least share of food on a test trail", HIGHER),
    "generalization_error": Metric("Generalization error (training minus median test)", LOWER),
    "solved": Metric("Cleared the training trail", HIGHER),
    "champion_generation": Metric("Generation of the champion", NEITHER),
    "champion_size": Metric("Nodes in the champion", NEITHER),
    "reliability": Metric("Global reliability", HIGHER),
    "coverage": Metric("Share of bins filled", HIGHER),
    "qd_score": Metric("QD-score", HIGHER),
    "best": Metric("Best objective", None),
    "mean": Metric("Mean objective of the elites", None),
    "discards": Metric("Children discarded", NEITHER),
    TO_TARGET: Metric("Evaluations to reach the target", LOWER),
}
CURVE_LABELS = {
    "best_food": "Most food eaten",
    "mean_food": "Mean food eaten",
    "mean_size": "Mean nodes in a program",
    "behaviors": "Distinct behaviors",
    "archive_size": "Members of the archive",
}
_TARGETS = ("reliability", "coverage", "qd_score", "best")
_HOW_TO_GET = {
    "qd_score": "These runs have no QD-score; state the worst objective with @fastqd.problem(worst=...) and run again.",
    "reliability": "These runs have no reference, and so no reliability; use --reference best for a final one.",
    TO_TARGET: f"{TO_TARGET} needs a target, such as --target reliability=0.9.",
}


def label_of(metric: str) -> str:
    return METRICS[metric].label if metric in METRICS else CURVE_LABELS.get(metric, metric)


def absent(metric: str) -> InputError:
    return InputError(_HOW_TO_GET.get(metric, f"No finished run has a value of {metric}."))


def _evaluations_to(results: Results, target: str) -> Any:
    """For each run, the first checkpoint at which it has reached the target; inf if it never does."""
    name, _, text = str(target).rpartition("=")
    name = choose("target metric", name.rstrip("<>") or "reliability", tuple(n.replace("_", "-") for n in _TARGETS))
    name = name.replace("-", "_")
    try:
        level = real_number(text)
    except ValueError:
        raise InputError(f"The target {target!r} must be a metric and a number, such as reliability=0.9.") from None
    needed = np.full(len(results), np.nan)
    conditions = results.column("condition")
    for row, block in enumerate(results.blocks("curves", ["evaluations", name])):
        if block and not np.isnan(block[name][-1]):
            sign = -1 if name == "best" and results.descriptions[conditions[row]].facts["minimize"] else 1
            reached = sign * block[name] >= sign * level
            needed[row] = block["evaluations"][reached.argmax()] if reached.any() else np.inf
    if np.isnan(needed).all():
        raise InputError(f"These runs have no curve of {name}; set the target on coverage or best.")
    return needed


def runs_table(data: Data, reference: str | None = None, target: str | None = None) -> pd.DataFrame:
    """A row for each run, with the metrics that `reference` and `target` ask for."""
    if isinstance(data, pd.DataFrame):
        if reference or target or "condition" not in data:
            raise InputError("A table of runs needs its column condition; a reference or a target needs the results.")
        if "condition_id" in data and (data.groupby("condition")["condition_id"].nunique() > 1).any():
            raise InputError(
                "Different conditions share a label in this table; sweep them together or give each a name. "
                "To pool them on purpose, drop the columns condition_id and seed."
            )
        if "seed" in data and data.duplicated(["condition", "seed"]).any():
            raise InputError("This table has a seed twice for one condition; drop the repeated runs.")
        return data
    if not len(data):
        raise InputError("There are no finished runs yet.")
    table = data.table(programs=False)
    if (reference or target) and data.engine == "ant":
        raise InputError("A reference and a target are for MAP-Elites results; leave them out.")
    if reference and choose("reference", reference, ("best", "stored")) == "best":
        table = table.assign(reliability=reliability_against_best(data), reference="best")
    return table.assign(**{TO_TARGET: _evaluations_to(data, target)}) if target else table


def members(table: pd.DataFrame) -> dict[str, Array]:
    """The positions of each condition's runs."""
    return {str(label): np.asarray(own) for label, own in table.groupby("condition", sort=False).indices.items()}


def failures(table: pd.DataFrame) -> "pd.Series[int]":
    """The failed runs of each condition, in the conditions' order."""
    failed = table["error"].notna() if "error" in table else pd.Series(False, table.index)
    return failed.astype(int).groupby(table["condition"], sort=False).sum()


def available(table: pd.DataFrame) -> list[str]:
    """The standard metrics that have values, and any columns that the user added after them."""
    columns = list(table.columns)
    first = min((columns.index(name) for name in METRICS if name in columns), default=len(columns))
    numeric = [
        name for name in columns[first:] if pd.api.types.is_numeric_dtype(table[name]) and name != "last_generation"
    ]
    return [name for name in numeric if table[name].notna().any() and (name != "discards" or table[name].any())]


def resolve(table: pd.DataFrame, metric: str | None) -> str:
    """The column meant by a metric's name. Without one: the main metric of these runs."""
    if metric is None:
        return next(
            (m for m in (TO_TARGET, "train", "reliability", "qd_score") if m in available(table)), None
        ) or resolve(table, "mean")
    name = metric if metric in table else metric.strip().lower().replace("-", "_")
    if name in table and pd.api.types.is_numeric_dtype(table[name]) and table[name].notna().any():
        return name
    if name == TO_TARGET or not available(table) or (name in table and name in METRICS):
        raise absent(name)
    raise unknown("metric", metric, available(table))


def values_of(table: pd.DataFrame, metric: str) -> "pd.Series[float]":
    return pd.Series(table[metric].to_numpy(float, na_value=np.nan), table.index)


def direction(table: pd.DataFrame, metric: str, better: str | None = None) -> int:
    if better is not None:
        return HIGHER if choose("direction", better, ("higher", "lower")) == "higher" else LOWER
    known = METRICS[metric].better if metric in METRICS else NEITHER
    if known is None:
        minimize = set(table["minimize"]) if "minimize" in table else set()
        return NEITHER if len(minimize) != 1 else LOWER if minimize.pop() else HIGHER
    return known


def comparable(conditions: pd.DataFrame) -> dict[str, list[str]]:
    """Labels in groups that share a trail, or a problem, dimension, archive and reference, under a heading each."""
    rows = conditions.drop_duplicates("condition")
    keys = ["trail"] if "trail" in rows else ["problem", "dimension", "bins", "cells", "measures", "reference"]
    keys = [key for key in keys if key in rows and rows[key].nunique(dropna=False) > 1]
    groups: dict[str, list[str]] = {}
    for label, *values in rows[["condition", *keys]].itertuples(index=False):
        heading = ", ".join(phrase(key, value) for key, value in zip(keys, values, strict=True) if not pd.isna(value))
        groups.setdefault(heading, []).append(label)
    return groups
