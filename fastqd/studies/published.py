"""Each study's published figures, in a table beside ours."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastqd.analysis.metrics import available
from fastqd.analysis.summaries import summary
from fastqd.results.results import Results
from fastqd.studies import STUDIES, study_file
from fastqd.sweeps.experiment import read_experiment


class Published(NamedTuple):
    title: str
    source: str  # the heading of the column of figures
    caption: str
    keys: tuple[str, ...]  # the settings that pick a figure
    scales: dict[str, float]  # from each metric to the figures' unit
    figures: dict[tuple[Any, ...], tuple[float, ...]]  # in the order of `scales`


def _rastrigin(title: str, me1: tuple[float, ...], me2: tuple[float, ...]) -> Published:
    rows = {"polynomial": me1, "gaussian": me2}
    return Published(
        title,
        "independent",
        "Global reliability, with 95% intervals. The paper prints no numbers and ran one seed, "
        "so ours stand beside an independent implementation's means over 8 seeds.",
        ("variation", "dimension"),
        {"reliability": 1},
        {(name, size): (value,) for name, row in rows.items() for size, value in zip((3, 6, 10, 14), row, strict=True)},
    )


_CMA_MAE = {
    "gaussian": ((41.64, 50.80), (31.43, 47.88), (47.07, 47.07), (71.40, 74.09)),
    "iso-line": ((49.07, 60.42), (38.29, 56.51), (52.20, 52.20), (74.55, 75.61)),
    "cma-me": ((36.50, 42.82), (38.02, 53.09), (34.54, 34.54), (75.82, 75.89)),
    "cma-mae": ((64.86, 83.31), (52.65, 80.46), (79.27, 79.29), (79.03, 79.24)),
}

PUBLISHED = {
    "santa-fe": Published(
        "Novelty-based fitness on the Santa Fe trail (Doucette and Heywood, 2010)",
        "paper",
        "Mean percentage of the food, with 95% intervals.",
        ("method",),
        dict.fromkeys(("train", "test_median", "test_max", "test_min", "generalization_error"), 100),
        {
            ("quality",): (66, 35, 78, 8, 31),
            ("combined",): (59, 35, 77, 7, 24),
            ("infinite-archive",): (56, 29, 71, 6, 27),
            ("fixed-archive",): (53, 32, 73, 6, 21),
        },
    ),
    "rastrigin": _rastrigin(
        "The reliability of MAP-Elites on Rastrigin (Cazenille, 2019)",
        (0.993, 0.918, 0.515, 0.077),
        (0.992, 0.911, 0.500, 0.080),
    ),
    "rastrigin-qdpy": _rastrigin(
        "The reliability of MAP-Elites on Rastrigin, at the settings of QDpy's script (Cazenille, 2019)",
        (0.993, 0.929, 0.594, 0.147),
        (0.992, 0.914, 0.519, 0.102),
    ),
    "cma-mae": Published(
        "Covariance Matrix Adaptation MAP-Annealing (Fontaine and Nikolaidis)",
        "paper",
        "QD-score in ten thousands and coverage in percent, with 95% intervals.",
        ("variation", "problem"),
        {"qd_score": 1e-4, "coverage": 100},
        {
            (variation, problem): figures
            for variation, row in _CMA_MAE.items()
            for problem, figures in zip(("lp-sphere", "lp-rastrigin", "lp-plateau", "arm"), row, strict=True)
        },
    ),
}


def beside(results: Results, study: str) -> pd.DataFrame:
    """Our means and their intervals, and the published figure for each."""
    published, runs = PUBLISHED[study], results.table(programs=False)
    metrics = [metric for metric in published.scales if metric in available(runs)]
    table = summary(runs, metrics).rename(columns={"mean": "ours"})
    figures = {}
    for index in results.present:
        key = tuple(results.descriptions[index].settings.get(name) for name in published.keys)
        figures[results.labels[index]] = dict(zip(published.scales, published.figures.get(key, ()), strict=False))
    scale = table["metric"].map(published.scales).fillna(1)
    table = table[["metric", "condition", "runs", "failed"]].assign(
        **{name: table[name] * scale for name in ("ours", "ci_low", "ci_high")}
    )
    theirs = [
        figures[label].get(metric, np.nan) for metric, label in zip(table["metric"], table["condition"], strict=True)
    ]
    return table.assign(**{published.source: np.array(theirs, float)})


def studies_in(results: Results) -> dict[str, Results]:
    """The runs of each study whose conditions are all here, at the study's own settings."""
    found = {}
    for study in STUDIES:
        wanted = [condition.describe() for condition in read_experiment(study_file(study)).conditions]
        matches = [
            [
                index
                for index, _ in results.by_condition()
                if (results.descriptions[index].settings, results.descriptions[index].contents)
                == (each.settings, each.contents)
            ]
            for each in wanted
            if each.engine == results.engine
        ]
        if matches and all(matches):
            found[study] = results.having(np.isin(results.column("condition"), [indices[-1] for indices in matches]))
    return found
