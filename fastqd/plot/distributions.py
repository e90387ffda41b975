"""Metrics across conditions: box plots, curves with bands, and Equation 1."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import EngFormatter, MaxNLocator

from fastqd.analysis import metrics as known
from fastqd.analysis.metrics import Data, label_of
from fastqd.analysis.statistics import t_margin
from fastqd.analysis.summaries import summary
from fastqd.core.errors import InputError, unknown
from fastqd.core.parsing import choose
from fastqd.core.records import Array
from fastqd.plot.style import INK, axes, check_count, legend, literal, looks, size_with_legend, tidy
from fastqd.results.results import Results


def _conditions_down(ax: Axes, labels: list[str], metric: str) -> Axes:
    """Conditions run down the side, where labels of any length fit."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return tidy(ax, literal(metric, 60), "", "x")


def box(
    data: Data,
    metric: str | None = None,
    *,
    ax: Axes | None = None,
    reference: str | None = None,
    target: str | None = None,
) -> Axes:
    """Quartiles, whiskers to 1.5 times their range, crosses for the runs beyond, and a diamond at the mean."""
    table = known.runs_table(data, reference, target)
    metric, failed, style = known.resolve(table, metric), known.failures(table), looks(data)
    check_count(len(failed))
    ax, labels = axes(ax, (6.4, 1.2 + 0.45 * len(failed))), []
    for row, (label, own) in enumerate(known.values_of(table, metric).groupby(table["condition"], sort=False)):
        values, colour, endless = own[np.isfinite(own)], style[str(label)]["color"], int(np.isinf(own).sum())
        left_out = [
            f"{count} {words}" for count, words in ((failed[str(label)], "failed"), (endless, "never")) if count
        ]
        labels.append(literal(str(label)) + f"\n({', '.join(left_out)})" * bool(left_out))
        ax.boxplot(
            values,
            positions=[row],
            orientation="horizontal",
            widths=0.6,
            patch_artist=True,
            showmeans=True,
            boxprops={"facecolor": to_rgba(colour, 0.45), "edgecolor": colour},
            medianprops={"color": INK},
            whiskerprops={"color": colour},
            capprops={"color": colour},
            flierprops={"marker": "+", "markeredgecolor": colour, "markersize": 5},
            meanprops={"marker": "D", "markerfacecolor": "white", "markeredgecolor": INK, "markersize": 4},
        )
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=6)
    return _conditions_down(ax, labels, label_of(metric))


def equation_1(data: Data, *, ax: Axes | None = None) -> Axes:
    """The ant paper's distance between the training and the test results of each condition."""
    rows, style = summary(data, "equation_1"), looks(data)
    check_count(len(rows))
    ax = axes(ax, (6.4, 1.2 + 0.45 * len(rows)))
    bars = ax.barh(
        range(len(rows)), rows["mean"].fillna(0), 0.6, color=[style[label]["color"] for label in rows["condition"]]
    )
    ax.bar_label(bars, ["undefined" if np.isnan(value) else f"{value:.2f}" for value in rows["mean"]], padding=3)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.margins(x=0.15)
    return _conditions_down(
        ax, [literal(label) for label in rows["condition"]], "Distance from training to test (Equation 1)"
    )


def draw_band(ax: Axes, x: Array, runs: Array, band: str, look: dict[str, object]) -> object:
    """One line through the runs, with its band. Return the line."""
    if choose("band", band, ("interval", "quartiles")) == "quartiles":
        low, middle, high = np.quantile(runs, (0.25, 0.5, 0.75), axis=0)
    else:
        middle = runs.mean(axis=0)
        margin = t_margin(runs.std(axis=0, ddof=1), len(runs)) if len(runs) > 1 else 0
        low, high = middle - margin, middle + margin
    ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    return ax.plot(x, middle, linewidth=1.6, marker="o" if len(x) == 1 else "", **look)[0]  # type: ignore[arg-type]


def curves(results: Results, metric: str | None = None, *, ax: Axes | None = None, band: str = "interval") -> Axes:
    """A metric during the search: the mean with its 95% interval, or with `band="quartiles"` the median."""
    if not isinstance(results, Results):
        raise InputError("Curves need the results themselves, not their table of runs.")
    conditions, style, ant = list(results.by_condition()), looks(results), results.engine == "ant"
    check_count(len(conditions))
    (first,) = conditions[0][1].blocks("curves", rows=conditions[0][1].rows[:1])
    assert first is not None
    names = [name for name in first.arrays if name != "evaluations"]
    defined = [name for name in names if not np.isnan(first[name][-1])]
    if metric is None:
        metric = next(name for name in defined if name != "coverage")
    if (metric := metric.lower().replace("-", "_")) not in names:
        raise unknown("curve", metric, defined)
    ax, lines, labels = axes(ax, size_with_legend([results.labels[index] for index, _ in conditions])), [], []
    for index, runs in conditions:
        values = np.array(list(runs.arrays("curves", metric)), float)
        if not np.isnan(values).all():
            x = np.arange(values.shape[1]) if ant else next(runs.arrays("curves", "evaluations"))
            labels.append(results.labels[index])
            lines.append(draw_band(ax, x, values, band, style[labels[-1]]))
    if not lines:
        raise known.absent(metric)
    if metric == "reliability" and ax.dataLim.ymax > 0.3:  # lower curves would be squashed under it
        lines.append(ax.axhline(1, color=INK, linewidth=0.8, linestyle=(0, (1, 2))))
        labels.append("reference")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.margins(x=0.01)
    legend(ax, lines, labels)
    return tidy(ax, "Generation" if ant else "Evaluations", label_of(metric))
