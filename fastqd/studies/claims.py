"""What each paper claims, tested on our runs."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from fastqd.analysis.comparison import compare, is_normal
from fastqd.analysis.statistics import ALPHA
from fastqd.analysis.summaries import summary
from fastqd.core.notes import counted
from fastqd.results.results import Results
from fastqd.studies.published import beside

ABOVE, LEVEL, APART = "above", "level with", "apart from"
QUALITY, COMBINED, INFINITE, FIXED = "quality", "combined", "infinite-archive", "fixed-archive"


class Claim(NamedTuple):
    text: str
    verdict: str
    evidence: str


def _claim(text: str, outcomes: list[bool], evidence: str) -> Claim:
    return Claim(text, "holds" if all(outcomes) else "holds in part" if any(outcomes) else "does not hold", evidence)


def _ranked(*labels: str) -> list[tuple[str, str, str]]:
    return [(high, ABOVE, low) for high, low in itertools.combinations(labels, 2)]


def _tested(text: str, table: pd.DataFrame, metric: str, expected: list[tuple[str, str, str]], **options: Any) -> Claim:
    """A claim that certain pairs of conditions differ significantly in a certain direction, or do not."""
    found = {}
    for row in compare(table, metric, **options).to_dict("records"):
        sign = (max(row["p_adjusted"], row.get("omnibus_p", 0)) < ALPHA) * (1 if row["effect"] > 0.5 else -1)
        found[row["a"], row["b"]], found[row["b"], row["a"]] = sign, -sign
    outcomes = [found[a, b] in {ABOVE: (1,), LEVEL: (0,), APART: (1, -1)}[relation] for a, relation, b in expected]
    words = {1: "is above", 0: "does not differ significantly from", -1: "is below"}
    exceptions = [
        f"{a} {words[found[a, b]]} {b}" for (a, _, b), held in zip(expected, outcomes, strict=True) if not held
    ]
    evidence = f"{sum(outcomes)} of {counted(len(outcomes), 'pair')} as claimed"
    return _claim(text, outcomes, evidence + (f". Here {'; '.join(exceptions)}." if exceptions else "."))


def _santa_fe(table: pd.DataFrame) -> Iterator[Claim]:
    table = table.assign(condition=table["method"])
    others = [(high, ABOVE, low) for high in (QUALITY, COMBINED) for low in (FIXED, INFINITE)]
    for text, metric, expected in (
        (
            "In training the order is quality, combined, infinite archive, fixed archive; every pair differs.",
            "train",
            _ranked(QUALITY, COMBINED, INFINITE, FIXED),
        ),
        (
            "On the median test trail quality and combined tie, ahead of the fixed and then the infinite archive.",
            "test_median",
            [(QUALITY, LEVEL, COMBINED), *others, (FIXED, ABOVE, INFINITE)],
        ),
        (
            "On the best test trail the order is quality, combined, fixed and infinite archive; every pair differs.",
            "test_max",
            _ranked(QUALITY, COMBINED, FIXED, INFINITE),
        ),
        (
            "On the worst test trail quality beats both archives, and combined beats the infinite one.",
            "test_min",
            [(QUALITY, ABOVE, FIXED), (QUALITY, ABOVE, INFINITE), (COMBINED, ABOVE, INFINITE)],
        ),
        (
            "Generalization error falls from quality to infinite archive, combined and fixed; every pair differs.",
            "generalization_error",
            _ranked(QUALITY, INFINITE, COMBINED, FIXED),
        ),
    ):
        yield _tested(text, table, metric, expected, procedure="paper")
    samples = [
        (own, name)
        for _, own in table.groupby("condition")
        for name in ("train", "test_median", "generalization_error")
    ]
    normal = [is_normal(own[name].to_numpy(float)) for own, name in samples]
    text = "Training food, median test food and generalization error are normally distributed for every method."
    yield _claim(text, normal, f"{sum(normal)} of {len(normal)} samples pass the Jarque-Bera test.")
    solved = int(table["solved"].sum())
    yield _claim("No run clears the trail.", [not solved], f"{solved:,} of {len(table):,} runs clear it.")
    distance = summary(table, "equation_1").set_index("condition")["mean"].dropna()
    values = ", ".join(f"{label} {value:.2f}" for label, value in distance.items()) or "Too few runs"
    nearest = len(distance) > 0 and distance.abs().idxmin() == FIXED
    yield _claim("By Equation 1, training and test lie closest under the fixed archive.", [nearest], f"{values}.")
    sizes = {QUALITY: -0.4, INFINITE: -0.4, COMBINED: -0.2}
    yield _claim(
        "Equation 1 is about -0.4 for quality and the infinite archive, and about -0.2 for combined.",
        [abs(distance.get(label, 1) - size) < 0.15 for label, size in sizes.items()],
        f"{values}.",
    )


def _rastrigin(table: pd.DataFrame) -> Iterator[Claim]:
    names = table["variation"].map({"polynomial": "ME1", "gaussian": "ME2"})
    table, sizes = (
        table.assign(condition=names + " at " + table["dimension"].astype(str)),
        sorted(set(table["dimension"])),
    )
    harder = [
        (f"{name} at {a}", ABOVE, f"{name} at {b}") for name in ("ME1", "ME2") for a, b in itertools.pairwise(sizes)
    ]
    yield _tested("More dimensions make the benchmark harder.", table, "reliability", harder, across=True)
    apart = [(f"ME1 at {size}", APART, f"ME2 at {size}") for size in sizes]
    yield _tested("Reliability can tell the two versions of MAP-Elites apart.", table, "reliability", apart)


def _cma_mae(table: pd.DataFrame, figures: pd.DataFrame) -> Iterator[Claim]:
    table = table.assign(condition=table["variation"] + " on " + table["problem"])
    problems, rivals = table["problem"].unique(), ("gaussian", "iso-line", "cma-me")
    leads = [(f"cma-mae on {problem}", ABOVE, f"{rival} on {problem}") for problem in problems for rival in rivals]
    yield _tested("CMA-MAE has the highest QD-score on every problem.", table, "qd_score", leads)
    yield _tested("CMA-MAE has the highest coverage on every problem.", table, "coverage", leads)
    close = (figures["ours"] - figures["paper"]).abs() <= 1
    far = "; ".join(f"{row.metric} of {row.condition}" for row in figures[~close].itertuples())
    evidence = f"{close.sum()} of {len(close)} are within 1 point" + (f". Not so: {far}." if far else ".")
    yield _claim("The QD-scores and coverages are as published.", close.tolist(), evidence)


def claims(results: Results, study: str) -> list[Claim]:
    table = results.table(programs=False)
    if study == "cma-mae":
        return list(_cma_mae(table, beside(results, study)))
    return list((_santa_fe if study == "santa-fe" else _rastrigin)(table))
