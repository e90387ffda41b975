"""Each condition's runs in a few numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fastqd.analysis import metrics as known
from fastqd.analysis.metrics import TO_TARGET, Data
from fastqd.analysis.statistics import cluster_distance, computational_effort, t_margin, wilson

COLUMNS = ["metric", "condition", "runs", "failed", "mean", "ci_low", "ci_high", "sd", "q1", "median", "q3", "note"]
_QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}
_OF_CONDITIONS = ("effort", "equation_1")  # one number for all of a condition's runs


def _described(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    values = known.values_of(table, metric)
    groups, endless = values.groupby(table["condition"], sort=False), values.abs() == np.inf
    rows = pd.DataFrame({"runs": groups.count(), "mean": groups.mean(), "note": ""})
    if pd.api.types.is_bool_dtype(table[metric]):
        rows["ci_low"], rows["ci_high"] = wilson(rows["mean"], rows["runs"])
        return rows.assign(note=groups.sum().astype(int).astype(str) + " of " + rows["runs"].astype(str))
    rows["sd"] = groups.std()
    margin = t_margin(rows["sd"], rows["runs"])
    rows = rows.assign(ci_low=rows["mean"] - margin, ci_high=rows["mean"] + margin)
    for name, share in _QUARTILES.items():
        low, high = (groups.quantile(share, interpolation=end) for end in ("lower", "higher"))
        rows[name] = groups.quantile(share).where(low != high, low).where(np.isfinite(low) & np.isfinite(high))
    if endless.any():  # such runs count in the quartiles, as worse than all others, and leave no mean
        never = endless.groupby(table["condition"], sort=False).sum()
        rows.loc[never > 0, ["mean", "sd", "ci_low", "ci_high"]] = np.nan
        words = " never reached the target" if metric == TO_TARGET else " are infinite"
        rows["note"] = (never.astype(str) + " of " + rows["runs"].astype(str) + words).where(never > 0, "")
    return rows


def _of_conditions(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    rows = {}
    train, test, generation = (
        known.values_of(table, name).to_numpy() for name in ("train", "test_median", "champion_generation")
    )
    population = table["population"].to_numpy()
    for label, everyone in known.members(table).items():
        own = everyone[~np.isnan(train[everyone])]
        if metric == "effort":
            value = computational_effort(generation[own][train[own] == 1], len(own), population[everyone[0]])
            note = "no run solved the trail" if np.isnan(value) else "individuals, for a 99% chance"
        else:
            value = cluster_distance(train[own], test[own])
            note = "needs runs that differ" if np.isnan(value) else ""
        rows[label] = len(own), value, note
    return pd.DataFrame.from_dict(rows, orient="index", columns=["runs", "mean", "note"])


def summary(
    data: Data, metrics: str | Sequence[str] | None = None, *, reference: str | None = None, target: str | None = None
) -> pd.DataFrame:
    """A row for each metric and condition: the mean with its 95% interval, and the quartiles.

    data: results, or their `table()` with any columns of your own.
    reference: "best" measures reliability against the best that any like run found in each bin.
    target: such as "reliability=0.9"; adds the evaluations needed to reach it.
    """
    table = known.runs_table(data, reference, target)
    if TO_TARGET in table:
        table = table.assign(
            reached_target=np.isfinite(table[TO_TARGET]).astype("boolean").mask(table[TO_TARGET].isna())
        )
    extras = _OF_CONDITIONS if {"train", "test_median", "champion_generation", "population"} <= set(table) else ()
    asked = metrics.split(",") if isinstance(metrics, str) else metrics
    names = [name if name in extras else known.resolve(table, name) for name in asked or ()]
    failed = known.failures(table)
    parts = [
        (_of_conditions if name in extras else _described)(table, name).reindex(failed.index).assign(metric=name)
        for name in names or [*known.available(table), *extras]
    ] or [pd.DataFrame({"metric": "", "runs": 0, "note": "every run failed"}, failed.index)]
    joined = pd.concat([part.assign(failed=failed) for part in parts]).rename_axis("condition").reset_index()
    return joined.reindex(columns=COLUMNS)
