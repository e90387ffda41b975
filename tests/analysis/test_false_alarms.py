"""Where there is no true difference, no procedure names a better condition more often than its nominal rate."""

import numpy as np
import pytest
from scipy import stats

from fastqd.analysis.comparison import comparisons
from fastqd.analysis.pairs import Pairs
from fastqd.analysis.run_table import RunTable
from fastqd.analysis.statistics import ALPHA
from tests.analysis.support import table_of

PROCEDURES = {"standard": {}, "paired": {"paired": True}, "paper": {"papers": True}}
# Each draws values of the shape (conditions, seeds).
VALUES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "counts": lambda rng, shape: rng.poisson(1.5, shape) ** 1.5,
    "yes or no": lambda rng, shape: 1.0 * (rng.random(shape) < 0.3),
    "mostly equal": lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.2),
}


def _of_the_first(flags):
    return flags & (np.arange(len(flags)) == 0)[:, None]


# Each says, from the values, which runs fail.
FAILURES = {
    "none": lambda values: np.zeros(values.shape, bool),
    "the unlucky runs of all": lambda values: values < np.median(values),
    "the unlucky runs of one": lambda values: _of_the_first(values <= np.quantile(values, 0.6)),
    "the lucky runs of one": lambda values: _of_the_first(values > np.median(values)),
}


def false_alarms(procedure, failures, seeds, repeats):
    """For each simulated experiment, of two conditions or three, whether any verdict says "better"."""
    rng = np.random.default_rng(seeds)
    for labels in ("ab", "abc"):
        runs = RunTable(table_of(**dict.fromkeys(labels, np.zeros(seeds))))
        pairs = Pairs(runs)
        for draw in list(VALUES.values()) * repeats:
            values = draw(rng, (len(labels), seeds))
            runs.frame["train"], runs.failed = values.ravel(), FAILURES[failures](values).ravel()
            yield any("better" in each.verdict for each in comparisons(runs, "train", pairs, **PROCEDURES[procedure]))


@pytest.mark.parametrize(
    ("procedure", "failures"),
    [
        pytest.param(
            procedure, failures, marks=[] if procedure == "standard" or failures == "none" else pytest.mark.slow
        )
        for procedure in PROCEDURES
        for failures in FAILURES
    ],
)
def test_better_comes_at_no_more_than_the_nominal_rate(procedure, failures):
    repeats = 3 if failures == "none" else 1
    alarms = np.array([list(false_alarms(procedure, failures, seeds, repeats)) for seeds in range(2, 31)])
    assert not alarms[:2].any()  # no sample of 2 or 3 seeds can show a difference
    for some in (alarms, alarms[2:9], alarms[9:19], alarms[19:]):
        assert stats.binomtest(int(some.sum()), some.size, ALPHA, "greater").pvalue > 0.01
