"""A page's comparisons, in sentences."""

import numpy as np
from scipy import stats

from fastqd.analysis.comparison import Tests, table_of, with_failures_last
from fastqd.analysis.readable import by_task, rounded
from fastqd.analysis.summaries import summary_of
from fastqd.analysis.verdicts import Comparison
from fastqd.core.metrics import HIGHER

_SHOWN = 8


def _leading_pairs(tests: Tests, metric: str) -> list[Comparison]:
    """From each task, the comparison of the two conditions whose runs rank best."""
    samples, found = tests.runs.samples(metric), []
    for labels in (labels for labels in tests.pairs.groups if len(labels) > 1):
        way = tests.runs.direction(labels, metric, tests.better) or HIGHER
        own = [way * with_failures_last(samples[label], way) for label in labels]
        ranks = np.split(stats.rankdata(np.concatenate(own)), np.cumsum([len(each) for each in own])[:-1])
        first, second = np.argsort([-each.mean() for each in ranks], kind="stable")[:2]
        found.append(tests.between(metric, labels[first], labels[second]))
    return found


def _interval(row: dict[str, str]) -> str:
    return "" if row["ci_low"] == "-" else f" (95% interval {row['ci_low']} to {row['ci_high']})"


def _of_condition(row: dict[str, str]) -> str:
    mean = "there is no mean" if row["mean"] == "-" else f"the mean is {row['mean']}{_interval(row)}"
    return f"{row['condition']}: {'; '.join(filter(None, [mean, row.get('note')]))}."


def _of_pair(row: dict[str, str], leading: bool) -> str:
    task = f" on {row['task']}" if "task" in row else ""
    opening = f"{row['a']} against {row['b']}{task}"
    if leading:
        opening = f"The two leading methods{task} are {row['a']} and {row['b']}"
    size = f" The first's mean minus the second's is {row['difference']}{_interval(row)}."
    return f"{opening}: {row['verdict']}.{'' if row['difference'] == '-' else size}"


def findings(tests: Tests, metric: str) -> list[str]:
    """A sentence for each pair, or for each task's leading pair if there are many; without any, the means."""
    if not tests.pairs:
        return list(map(_of_condition, rounded(summary_of(tests.runs, [metric]))))
    leading = len(tests.pairs) > _SHOWN
    table = table_of(_leading_pairs(tests, metric) if leading else tests.of(metric))
    return [_of_pair(row, leading) for row in rounded(by_task(tests.runs.titled(table)))]
