"""The order of methods on each task, and over all tasks."""

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fastqd.analysis import tables
from fastqd.analysis.columns import budget_of
from fastqd.analysis.comparison import Tests, seeds_advice, with_failures_last
from fastqd.analysis.dataset import Data, only_finished
from fastqd.analysis.pairs import listed
from fastqd.analysis.ranks import friedman_p, least_p, signed_rank
from fastqd.analysis.readable import NONE, Readable, decimals_for, number_text, p_text, readable
from fastqd.analysis.run_table import RunTable
from fastqd.analysis.statistics import ALPHA, CONFIDENCE, chance_interval, holm, scale_of
from fastqd.analysis.summaries import summary_of
from fastqd.analysis.verdicts import Comparison
from fastqd.core.errors import InputError
from fastqd.core.metrics import HIGHER, TO_TARGET
from fastqd.core.notes import counted
from fastqd.core.parsing import choose
from fastqd.core.records import Array

PARTS = ("tasks", "methods", "pairs")
_RESAMPLES = 2000
_MOST_RESAMPLED = 200  # runs; the mean of more is as good as normal
_DIGITS = 12  # numbers that agree this far are tied, whatever order they were summed in


@dataclass(frozen=True, repr=False)
class Ranking:
    """What `fastqd.rank` found. Printing it shows all of it.

    tasks: a row for each `task` and `method`, with its `runs`, `mean`, interval, `median` and `rank`. `top` marks the
        best, and those not clearly worse.
    methods: a row for each `method`, the best first, with its `mean_rank` and that one's interval.
    pairs: a row for each two methods `a` and `b`: the `chance` that a run of `a` beats one of `b`, with its interval;
        the tasks that `a` clearly `wins` and `losses`; and the test over tasks, with `p`, `p_adjusted` and a `verdict`.
    friedman_p: of Friedman's test that the methods' ranks differ; NaN with fewer than two tasks.
    notes: sentences on what these runs can and cannot show.
    """

    metric: str
    captions: dict[str, str]
    tasks: pd.DataFrame
    methods: pd.DataFrame
    pairs: pd.DataFrame
    friedman_p: float
    notes: list[str]

    def __repr__(self) -> str:
        return self.text()

    def readable(self, part: str) -> Readable:
        if part == "pairs" and not _is_testable(self.pairs):
            return readable(self.pairs.drop(columns=["p", "p_adjusted", "verdict"]))
        return _main_table(self) if part == "tasks" else readable(getattr(self, part))

    @property
    def parts(self) -> list[str]:
        """Those that say something: on a single task, a mean rank does not."""
        return [part for part in PARTS if len(getattr(self, part)) and (part != "methods" or self.friedman_p >= 0)]

    def text(self, format: str = "table", what: str | None = None) -> str:
        """The ranking as `fastqd rank` prints it.

        format: "table", "markdown", "latex", "csv" or "json".
        what: "tasks", "methods" or "pairs", for that table alone. The default is all, and for CSV the first.

        Example:
            print(fastqd.rank("many.h5").text("latex", "tasks"))
        """
        format, what = choose("format", format, tuple(tables.FORMATS)), what and choose("table", what, PARTS)
        if format == "json" and not what:
            whole: dict[str, Any] = {part: tables.records(getattr(self, part)) for part in PARTS}
            whole |= {"friedman_p": None if math.isnan(self.friedman_p) else self.friedman_p, "notes": self.notes}
            return json.dumps({"metric": self.metric} | whole, indent=1) + "\n"
        if format not in tables.LAYOUTS:
            return tables.writer(format)(getattr(self, what or "tasks"))
        layout = tables.LAYOUTS[format]
        if what:
            return layout.table(self.readable(what))
        captions = (
            self.captions | {"tasks": self.captions["tasks"].replace("are bold", "have a star")}
            if format == "table"
            else self.captions
        )
        pieces = [f"{layout.caption(captions[part])}\n{layout.table(self.readable(part))}" for part in self.parts]
        return "\n".join([*pieces, *map(layout.paragraph, self.notes)])


def _cell(row: Any) -> str:
    if not row.runs:
        return "failed" if row.failed else "no value"
    if math.isnan(row.mean):
        text = (
            ("mostly not reached" if row.metric == TO_TARGET else "infinite")
            if math.isnan(row.median)
            else f"median {number_text(row.median, decimals_for(abs(row.median)))}"
        )
    else:
        margin = max(row.ci_high - row.mean, row.mean - row.ci_low)
        decimals = decimals_for(abs(row.mean), margin)
        text = number_text(row.mean, decimals)
        text += f" \N{PLUS-MINUS SIGN} {number_text(margin, decimals)}" if margin > abs(row.mean) * 1e-10 else ""
    return f"{text} ({row.failed} failed)" if row.failed else text


def _main_table(ranking: Ranking) -> Readable:
    """Whichever are more, tasks or methods, run down the page."""
    found = {(row.method, row.task): row for row in ranking.tasks.itertuples()}
    methods = list(dict.fromkeys([*ranking.methods["method"], *ranking.tasks["method"]]))
    tasks = list(ranking.tasks["task"].unique())
    cells = [[_cell(found[method, task]) if (method, task) in found else NONE for task in tasks] for method in methods]
    bold = {(methods.index(method), tasks.index(task)) for (method, task), row in found.items() if row.top}
    if "methods" in ranking.parts:
        tasks.append("Mean rank")
        for row, mean_rank in itertools.zip_longest(cells, ranking.methods["mean_rank"]):
            row.append(NONE if mean_rank is None else f"{mean_rank:.2f}")
    corner, down, across = "Method", methods, tasks
    if len(tasks) > len(methods):
        corner, down, across = "Task", tasks, methods
        cells, bold = list(map(list, zip(*cells, strict=True))), {(task, method) for method, task in bold}
    return Readable(
        [corner, *(" ".join(name.split()) for name in across)],
        [[" ".join(name.split()), *row] for name, row in zip(down, cells, strict=True)],
        [False] + [True] * len(across),
        bold={(row, column + 1) for row, column in bold},
        totals=corner == "Task" and "methods" in ranking.parts,
    )


def _scores(samples: list[Array], better: int) -> tuple[list[Array], bool]:
    """Each condition's runs as sorted scores, of which a higher mean is better, and whether these are ranks.

    They are if any run failed or is infinite, since a mean would flatter its condition or not exist.
    """
    values = np.concatenate(samples)
    by_rank = not np.isfinite(values).all()
    values = stats.rankdata(better * with_failures_last(values, better)) if by_rank else better * values
    own = np.split(values / scale_of(values), np.cumsum([len(sample) for sample in samples])[:-1])
    return list(map(np.sort, own)), by_rank


def _ranks(means: Array) -> Array:
    """1 for the highest along the last axis."""
    sizes = np.abs(means).min(axis=-1, keepdims=True, where=means != 0, initial=1.0)
    return np.asarray(stats.rankdata(-np.round(means / np.maximum(sizes, 1e-290), _DIGITS), axis=-1))


def _resampled_means(scores: Array, rng: np.random.Generator) -> Array:
    if len(scores) > _MOST_RESAMPLED:
        return rng.normal(scores.mean(), scores.std() / math.sqrt(len(scores)), _RESAMPLES)
    return np.asarray(rng.choice(scores, (_RESAMPLES, len(scores))).mean(axis=1))


def _rank_variances(scores: list[Array], ranks: Array, rng: np.random.Generator) -> Array:
    """How far each method's rank on a task strays from the observed one, squared, when its seeds are resampled.

    Resampling drags a rank toward the middle, so the resampled ranks' own quantiles would be off centre.
    """
    again = _ranks(np.column_stack([_resampled_means(own, rng) for own in scores]))
    return np.asarray(((again - ranks) ** 2).mean(axis=0))


def _overall(methods: list[str], by_task: list[list[Array]]) -> tuple[pd.DataFrame, float]:
    """Mean ranks and Friedman's p, from each task's scores of every method."""
    table = pd.DataFrame({"method": methods, "mean_rank": math.nan, "ci_low": math.nan, "ci_high": math.nan})
    if not by_task:
        return table.assign(tasks=0), math.nan
    ranks = _ranks(np.array([[own.mean() for own in scores] for scores in by_task]))
    table["mean_rank"] = ranks.mean(axis=0)
    if all(len(own) > 1 for scores in by_task for own in scores):
        rng = np.random.default_rng(0)
        variances = sum(_rank_variances(scores, own, rng) for scores, own in zip(by_task, ranks, strict=True))
        margin = stats.norm.ppf((1 + CONFIDENCE) / 2) * np.sqrt(variances) / len(by_task)
        table["ci_low"], table["ci_high"] = (
            (table["mean_rank"] + way * margin).clip(1, len(methods)) for way in (-1, 1)
        )
    table = table.assign(tasks=len(by_task)).sort_values("mean_rank", kind="stable", ignore_index=True)
    return table, friedman_p(ranks) if len(by_task) > 1 else math.nan


def _pair(a: str, b: str, found: list[tuple[Comparison, bool]]) -> dict[str, Any]:
    """From the comparisons of two methods on their tasks, each with whether it has them the other way round."""
    ways = np.array([each.better * (-1 if swapped else 1) for each, swapped in found])
    edges = np.round(ways * (np.array([each.sure_effect for each, _ in found]) - 0.5), _DIGITS)
    clear = ways * np.array([each.lean * each.significant for each, _ in found])
    chances = edges + 0.5
    low, high = chance_interval(chances, *np.array([(each.a.total, each.b.total) for each, _ in found], float).T)
    return {
        "a": a,
        "b": b,
        "chance": chances.mean(),
        "ci_low": chances.mean() - np.linalg.norm(chances - low) / len(found),
        "ci_high": chances.mean() + np.linalg.norm(high - chances) / len(found),
        "tasks": len(found),
        "wins": int((clear > 0).sum()),
        "losses": int((clear < 0).sum()),
    } | signed_rank(edges, np.zeros(len(found)))._asdict()


def tasks_needed(pairs: int) -> int:
    """The fewest tasks on which the test over tasks can give a verdict."""
    return next(tasks for tasks in itertools.count(1) if least_p(tasks, tasks, paired=True) * pairs < ALPHA)


def _is_testable(pairs: pd.DataFrame) -> bool:
    return bool(pairs["tasks"].max() >= tasks_needed(len(pairs)))


def _verdict(row: Any, pairs: int) -> str:
    if row.p_adjusted < ALPHA:
        return f"{row.a if row.lean > 0 else row.b} is better across tasks"
    return "too few tasks to tell" if row.tasks < tasks_needed(pairs) else "no clear difference"


def _pairs(order: list[str], methods: dict[str, str], compared: Sequence[Comparison]) -> pd.DataFrame:
    by_pair = defaultdict(list)
    for each in compared:
        first, second = order.index(methods[each.a.label]), order.index(methods[each.b.label])
        by_pair[min(first, second), max(first, second)].append((each, first > second))
    table = pd.DataFrame(
        [_pair(order[first], order[second], by_pair[first, second]) for first, second in sorted(by_pair)]
    )
    table["p_adjusted"] = holm(table["p"].to_numpy())
    table["verdict"] = [_verdict(row, len(table)) for row in table.itertuples()]
    return table.drop(columns="lean")


def _task_rows(runs: RunTable, metric: str, labels: list[str], ranks: Array, beaten: set[tuple[str, str]]) -> list[Any]:
    best = [label for label, rank in zip(labels, ranks, strict=True) if rank == ranks.min()]
    standing = [label for label in labels if label in best or not any((winner, label) in beaten for winner in best)]
    return [
        {"metric": metric, "task": runs.headings[runs.tasks[label]], "method": runs.methods[label], "condition": label}
        | {"rank": rank if len(labels) > 1 else math.nan}
        | {"top": len(labels) > 1 and label in standing and runs.failures(label) < len(runs.members[label])}
        for label, rank in zip(labels, ranks, strict=True)
    ]


def _cautions(
    runs: RunTable, groups: list[list[str]], by_rank: list[str], incomplete: list[str], compared: list[Comparison]
) -> list[str]:
    budgets = [{budget_of(runs.settings[label]) for label in labels} - {None} for labels in groups]
    ranked = {label for labels in groups for label in labels}
    methods = {runs.methods[label] for label in ranked}
    by_task = defaultdict(list)
    for each in compared:
        by_task[runs.tasks[each.a.label]].append(each)
    cases = {
        "These tasks lack some method, and so count toward no mean rank": incomplete,
        "Without a value of this metric, and so left out": [label for label in runs.members if label not in ranked],
        "Where runs failed or have no finite value, those rank last, and the order follows the runs' ranks": by_rank,
        "The methods have unequal budgets on these tasks": [
            runs.headings[runs.tasks[labels[0]]] for labels, own in zip(groups, budgets, strict=True) if len(own) > 1
        ],
        "These tasks have too few runs for any method to be clearly worse": [
            runs.headings[task] for task, own in by_task.items() if all(each.has_too_few_runs for each in own)
        ],
        "Finer checkpoints see a target sooner. The chances allow for that, but not the means and ranks, on": [
            runs.headings[task] for task, own in by_task.items() if any(each.horizon is not None for each in own)
        ],
        "These count as one method each, though a setting differs from task to task": [
            f"{method} ({', '.join(keys)})" for method, keys in runs.design.tuned.items() if method in methods
        ],
    }
    return [f"{words}: {listed(names)}." for words, names in cases.items() if names]


def _conclusion(pairs: pd.DataFrame, tasks: int, p: float) -> str:
    if not _is_testable(pairs):
        most, needed = int(pairs["tasks"].max()), tasks_needed(len(pairs))
        return (
            f"{counted(most, 'task')} {'is' if most == 1 else 'are'} too few to conclude that any method is better in "
            f"general: with {counted(len(pairs), 'pair')} of methods, that takes at least {needed}. The figures hold "
            f"for what was run, and for nothing else."
        )
    friedman = f"Friedman's test of the ranks on {counted(tasks, 'task')} gives p = {p_text(p)}. " if tasks > 1 else ""
    return friedman + "A verdict across tasks takes them for a fair sample of those that matter."


def _captions(title: str, minimized: list[str], tasks: int, pairs: pd.DataFrame) -> dict[str, str]:
    test = " p is that of Wilcoxon's signed-rank test over the tasks, with Holm's correction." * _is_testable(pairs)
    way = "; lower is better" if minimized else "; higher is better"
    if 0 < len(minimized) < tasks:
        way += f" on {listed(minimized)}, and higher on the rest"
    return {
        "tasks": f"{title}{way}. Means, with the margins of their 95% intervals. On each task, the best and those not "
        "clearly worse are bold.",
        "methods": "Mean rank over the tasks; 1 is the best. The interval allows for other seeds, not for other tasks.",
        "pairs": "The chance that a run of A beats a run of B, averaged over the tasks, and the tasks that A clearly "
        f"wins and loses.{test}",
    }


def is_rankable(runs: RunTable, metric: str, better: str | None = None) -> bool:
    """Whether several tasks have methods to compare, with a direction to compare them in."""
    if not all(runs.direction(labels, metric, better) for labels in runs.by_task() if len(labels) > 1):
        return False
    having = {label for label, sample in runs.samples(metric).items() if not np.isnan(sample).all()}
    return sum(len(having.intersection(labels)) > 1 for labels in runs.by_task()) > 1


def ranking_of(tests: Tests, metric: str) -> Ranking:
    runs, samples = tests.runs, tests.runs.samples(metric)
    tests.pairs.check()
    groups = [own for labels in runs.by_task() if (own := [each for each in labels if not runs.lacks(each, metric)])]
    ways = [runs.direction(labels, metric, tests.better) for labels in groups]
    if unknown := [labels for labels, way in zip(groups, ways, strict=True) if len(labels) > 1 and not way]:
        if any(runs.is_apparent(label, metric) for label in samples):
            raise InputError("A noisy search's apparent values cannot be ranked; choose a final metric.")
        tasks = f" on {listed([runs.headings[runs.tasks[labels[0]]] for labels in unknown])}" * any(ways)
        raise InputError(
            f"It is not known which way {metric} is better{tasks}; say so with --better higher or --better lower."
        )
    if not (compared := [each for each in tests.of(metric) if each.comparable]):
        raise InputError(f"No task has two methods with values of {metric}, so there is nothing to rank.")
    beaten = {(each.leader[0].label, each.leader[1].label) for each in compared if each.significant}
    methods = list(dict.fromkeys(runs.methods[label] for labels in groups if len(labels) > 1 for label in labels))
    rows, complete, by_rank, incomplete = [], [], [], []
    for labels, way in zip(groups, ways, strict=True):
        if len(labels) > 1:
            labels = sorted(labels, key=lambda label: methods.index(runs.methods[label]))
        scores, are_ranks = _scores([samples[label] for label in labels], way or HIGHER)
        rows += _task_rows(runs, metric, labels, _ranks(np.array([own.mean() for own in scores])), beaten)
        by_rank += [rows[-1]["task"]] * are_ranks
        if len(labels) == len(methods):
            complete.append(scores)
        else:
            incomplete.append(rows[-1]["task"])
    numbers = ["runs", "failed", "mean", "ci_low", "ci_high", "median"]
    table = pd.DataFrame(rows).merge(summary_of(runs, [metric])[["condition", *numbers]], on="condition")
    overall, p = _overall(methods, complete)
    pairs = _pairs(list(overall["method"]), runs.methods, compared)
    notes = [_conclusion(pairs, len(complete), p), *_cautions(runs, groups, by_rank, incomplete, compared)]
    minimized = [runs.headings[runs.tasks[labels[0]]] for labels, way in zip(groups, ways, strict=True) if way < 0]
    return Ranking(
        metric,
        _captions(runs.declared[metric].title, minimized, sum(map(bool, ways)), pairs),
        table[["metric", "task", "method", "condition", *numbers, "rank", "top"]],
        overall,
        pairs,
        p,
        list(filter(None, [*notes, *tests.pairs.remarks(), seeds_advice(compared)])),
    )


def rank(
    data: Data,
    metric: str | None = None,
    *,
    better: str | None = None,
    reference: str | None = None,
    target: str | None = None,
) -> Ranking:
    """Rank the methods on each task and over all tasks, for a paper's main table.

    data, metric, better, reference, target: as in `compare`.

    Returns a `Ranking`, whose DataFrames are `tasks`, `methods` and `pairs`. On a task the methods are in the order of
    their means, and one is clearly worse than the best if `compare` says so.

    Example:
        ranking = fastqd.rank(["many.h5", "theirs.csv"], "qd_score")
        print(ranking.methods, ranking.text("latex"))
    """
    runs = RunTable(only_finished(data), reference, target)
    return ranking_of(Tests(runs, better=better), runs.resolve(metric))
