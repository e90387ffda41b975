"""Whether a difference between conditions is real."""

import itertools
import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fastqd.analysis import metrics as known
from fastqd.analysis.metrics import NEITHER, Data
from fastqd.analysis.statistics import ALPHA, CONFIDENCE, bonferroni, holm, vargha_delaney, wilson
from fastqd.core.errors import InputError, unknown
from fastqd.core.parsing import choose, keyword
from fastqd.core.records import Array
from fastqd.store.labels import phrase

MAX_PAIRS = 20_000


def _constant(*samples: Array) -> bool:
    return all((sample == samples[0][0]).all() for sample in samples)


def _difference(a: Array, b: Array, paired: bool, rates: bool) -> tuple[float, float, float]:
    """The difference of the means, and its interval. NaN where there is none."""
    if not (len(a) and len(b) and np.isfinite(a).all() and np.isfinite(b).all()):
        return math.nan, math.nan, math.nan
    difference = float(a.mean() - b.mean())
    if rates and not paired:  # Newcombe's interval
        (low_a, high_a), (low_b, high_b) = wilson(a.mean(), len(a)), wilson(b.mean(), len(b))
        below, above = math.hypot(a.mean() - low_a, high_b - b.mean()), math.hypot(high_a - a.mean(), b.mean() - low_b)
        return difference, difference - below, difference + above
    if min(len(a), len(b)) < 2:
        return difference, math.nan, math.nan
    if _constant(a - b) if paired else _constant(a) and _constant(b):
        return difference, difference, difference
    result = stats.ttest_rel(a, b) if paired else stats.ttest_ind(a, b, equal_var=False)
    low, high = result.confidence_interval(CONFIDENCE)
    return difference, float(low), float(high)


def _p_value(test: str, a: Array, b: Array) -> float:
    if not (len(a) and len(b)) or _constant(a, b) or (test == "Wilcoxon signed-rank" and (a == b).all()):
        return 1.0
    if test == "Wilcoxon signed-rank":
        return float(stats.wilcoxon(np.subtract(a, b, out=np.zeros(len(a)), where=a != b)).pvalue)
    tests: dict[str, Any] = {
        "Mann-Whitney": stats.mannwhitneyu,
        "Student t": stats.ttest_ind,
        "rank-sum": stats.ranksums,
    }
    return float(tests[test](a, b).pvalue)


def is_normal(sample: Array) -> bool:
    """Whether the Jarque-Bera test lets the sample pass as normal."""
    testable = len(sample) > 2 and np.isfinite(sample).all() and not _constant(sample)
    return bool(testable and stats.jarque_bera(sample).pvalue >= ALPHA)


def _omnibus(samples: list[Array]) -> dict[str, Any]:
    """Doucette and Heywood's first step, which also decides the pairwise test."""
    samples = [sample for sample in samples if len(sample)]
    if len(samples) > 1 and all(map(is_normal, samples)):
        return {"test": "Student t", "omnibus": "ANOVA", "omnibus_p": float(stats.f_oneway(*samples).pvalue)}
    p = 1.0 if len(samples) < 2 or _constant(*samples) else float(stats.kruskal(*samples).pvalue)
    return {"test": "rank-sum", "omnibus": "Kruskal-Wallis", "omnibus_p": p}


def _baselines(table: pd.DataFrame, baseline: str) -> set[str]:
    """The conditions with this label, or with these parts of a label or settings, such as ME1 or eta=10."""
    rows = table.drop_duplicates("condition").to_dict("records")
    if any(row["condition"] == baseline for row in rows):
        return {baseline}
    found = set()
    for row in rows:
        words = [*row["condition"].split(","), *(f"{key}={value}" for key, value in row.items())]
        words += [phrase(str(key), value) for key, value in row.items()]
        if set(map(keyword, baseline.split(","))) <= set(map(keyword, words)):
            found.add(row["condition"])
    if not found:
        raise unknown("baseline", baseline, [row["condition"] for row in rows][:24])
    return found


def _pairs(groups: dict[str, list[str]], baselines: set[str] | None) -> dict[str, list[tuple[str, str]]]:
    if baselines is None:
        count = sum(math.comb(len(labels), 2) for labels in groups.values())
    else:
        count = sum(len(baselines.intersection(labels)) * len(labels) for labels in groups.values())
    if count > MAX_PAIRS:
        raise InputError(
            f"That is {count:,} pairs and the limit is {MAX_PAIRS:,}; narrow it with --where or --baseline."
        )
    if baselines is None:
        return {heading: list(itertools.combinations(labels, 2)) for heading, labels in groups.items()}
    chosen = {heading: [label for label in labels if label in baselines] for heading, labels in groups.items()}
    return {
        heading: [(a, b) for b in chosen[heading] for a in labels if a not in baselines]
        for heading, labels in groups.items()
    }


def _verdict(row: dict[str, Any], better: int, tied: bool, lean: float) -> str:
    """`lean` is positive if the test finds the values of `a` higher."""
    if not (row["runs_a"] and row["runs_b"]):
        return "no runs to compare"
    if tied:
        return "no difference: every value is the same"
    if max(row["p_adjusted"], row.get("omnibus_p", 0)) >= ALPHA or not lean:
        fewest = 6 if row["test"] == "Wilcoxon signed-rank" else 4  # with which p can fall below ALPHA
        return "too few runs to tell" if min(row["runs_a"], row["runs_b"]) < fewest else "no clear difference"
    winner = row["a"] if (lean > 0) == (better >= NEITHER) else row["b"]
    caveat = " in most runs, though not on average" if lean * row["difference"] < 0 else ""
    return f"{winner} is {'better' if better else 'higher'}{caveat}"


def _lean(test: str, a: Array, b: Array, row: dict[str, Any]) -> float:
    if test == "Wilcoxon signed-rank":
        gaps = a[a != b] - b[a != b]
        return float(np.sign(gaps) @ stats.rankdata(np.abs(gaps))) if len(gaps) else 0.0
    return float(row["difference"] if test == "Student t" else row["effect"] - 0.5)


def compare(
    data: Data,
    metric: str | None = None,
    *,
    baseline: str | None = None,
    paired: bool = False,
    procedure: str = "standard",
    across: bool = False,
    better: str | None = None,
    reference: str | None = None,
    target: str | None = None,
) -> pd.DataFrame:
    """A row for each pair of conditions: a minus b with its 95% interval, the effect size, p and a verdict.

    data: results, or their `table()` with any columns of your own.
    baseline: compare the others with this condition only.
    paired: test seed against seed, over the seeds that both have.
    procedure: "paper" for Doucette and Heywood's tests in place of Mann-Whitney and Holm.
    across: also compare conditions whose problem, dimension, grid, reference or trail differ.
    better: "higher" or "lower", for a column of your own.
    """
    table = known.runs_table(data, reference, target)
    metric, papers = known.resolve(table, metric), choose("procedure", procedure, ("standard", "paper")) == "paper"
    if papers and paired:
        raise InputError("The paper's procedure has no paired form; choose one of the two.")
    if paired and "seed" not in table:
        raise InputError("A paired comparison needs the column seed.")
    failed, values = known.failures(table), known.values_of(table, metric).to_numpy()
    members = {label: own[~np.isnan(values[own])] for label, own in known.members(table).items()}
    groups = {"": list(failed.index)} if across else known.comparable(table)
    pairs = _pairs(groups, None if baseline is None else _baselines(table, baseline))
    if not any(pairs.values()):
        advice = "they differ in problem, dimension, grid, reference or trail; add --across to compare them anyway"
        raise InputError(f"There is no pair of conditions to compare: {advice if len(groups) > 1 else 'it takes two'}.")
    rows, outcomes, rates = [], [], pd.api.types.is_bool_dtype(table[metric])
    conditions = table.drop_duplicates("condition").set_index("condition")
    seeds = table["seed"].to_numpy() if paired else values
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # SciPy's, about samples that barely vary
        for heading, labels in groups.items():
            tests = {"test": "Wilcoxon signed-rank" if paired else "Mann-Whitney"}
            tests = _omnibus([values[members[label]] for label in labels]) if papers else tests
            way = known.direction(conditions.loc[labels], metric, better)
            for first, second in pairs[heading]:
                one, other = members[first], members[second]
                if paired:
                    _, left, right = np.intersect1d(seeds[one], seeds[other], return_indices=True)
                    one, other = one[left], other[right]
                a, b = values[one], values[other]
                row: dict[str, Any] = {"metric": metric, "a": first, "b": second}
                row |= dict(zip(("difference", "ci_low", "ci_high"), _difference(a, b, paired, rates), strict=True))
                row |= {"effect": vargha_delaney(a, b) if len(a) and len(b) else math.nan}
                row |= {"p": _p_value(tests["test"], a, b), "p_adjusted": 1.0, "verdict": ""}
                rows.append(
                    row | {"runs_a": len(a), "runs_b": len(b), "failed": failed[first] + failed[second]} | tests
                )
                outcomes.append((way, len(a) > 0 and _constant(a, b), _lean(tests["test"], a, b, row)))
    adjusted = (bonferroni if papers else holm)(np.array([row["p"] for row in rows]))
    for row, p, outcome in zip(rows, adjusted, outcomes, strict=True):
        row["p_adjusted"] = p
        row["verdict"] = _verdict(row, *outcome)
    return pd.DataFrame(rows)
