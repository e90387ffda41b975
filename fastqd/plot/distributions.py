"""Metrics across conditions: box plots, curves with bands, and Equation 1."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from fastqd.analysis.run_table import Data, RunTable, absent
from fastqd.analysis.statistics import t_margin
from fastqd.analysis.summaries import summary_of
from fastqd.core.errors import unknown
from fastqd.core.metrics import APPARENT, TO_TARGET
from fastqd.core.parsing import choose
from fastqd.core.records import Array
from fastqd.plot.style import (
    INK,
    axes,
    check_count,
    drawable,
    in_unit,
    legend,
    literal,
    looks,
    remarked,
    size_with_legend,
    tidy,
)
from fastqd.results.results import Results, ResultsOrFile, as_results
from fastqd.results.runs import dimension_of


def _conditions_down(ax: Axes, labels: list[str], metric: str) -> Axes:
    """Conditions run down the side, where labels of any length fit."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return tidy(ax, literal(metric, 60), "", "x")


def row_height(labels: Iterable[str], least: float = 0.45) -> float:
    """The inches that each of these conditions needs down the side, with a line to spare for a remark."""
    return max(least, 0.17 * max((literal(label).count("\n") + 2 for label in labels), default=0))


def _looks(runs: RunTable) -> dict[str, dict[str, object]]:
    return looks(runs.results.labels if runs.results else runs.members)


def _box_label(runs: RunTable, label: str, metric: str, sample: Array) -> str:
    """A condition's label, over the counts of the runs that its box leaves out."""
    failed = runs.failures(label)
    counts = {
        "failed": failed,
        "without a value": np.isnan(sample).sum() - failed,
        "never reached it" if metric == TO_TARGET else "infinite": np.isinf(sample).sum(),
    }
    remarks = [f"{count} {words}" for words, count in counts.items() if count]
    return remarked(literal(label), remarks + [APPARENT] * runs.is_apparent(label, metric), "\n")


def draw_boxes(ax: Axes, runs: RunTable, metric: str, labels: list[str]) -> Axes:
    samples, style = runs.samples(metric), _looks(runs)
    scale, title = drawable([samples[label] for label in labels], runs.declared[metric].title)
    for row, label in enumerate(labels):
        sample, colour = samples[label], str(style[label]["color"])
        ax.boxplot(
            sample[np.isfinite(sample)] / scale,
            positions=[row],
            orientation="horizontal",
            widths=0.6,
            patch_artist=True,
            showmeans=not np.isinf(sample).any(),
            boxprops={"facecolor": to_rgba(colour, 0.45), "edgecolor": colour},
            medianprops={"color": INK},
            whiskerprops={"color": colour},
            capprops={"color": colour},
            flierprops={"marker": "+", "markeredgecolor": colour, "markersize": 5},
            meanprops={"marker": "D", "markerfacecolor": "white", "markeredgecolor": INK, "markersize": 4},
        )
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=6)
    return _conditions_down(ax, [_box_label(runs, label, metric, samples[label]) for label in labels], title)


def box(
    data: Data,
    metric: str | None = None,
    *,
    ax: Axes | None = None,
    reference: str | None = None,
    target: str | None = None,
) -> Axes:
    """Quartiles, whiskers to 1.5 times their range, crosses for the runs beyond, and a diamond at the mean.

    data: results, the path of a results file, or a table of runs with any columns of your own.
    metric, reference, target: as in `fastqd.compare`.
    ax: the axes to draw on, which are returned. The default is new ones.

    A condition's label counts any runs that its box leaves out.

    Example:
        fastqd.plot.box("me.h5", "coverage").figure.savefig("coverage.pdf")
    """
    runs = RunTable(data, reference, target)
    metric, labels = runs.resolve(metric), list(runs.members)
    check_count(len(labels))
    return draw_boxes(axes(ax, (6.4, 1.2 + row_height(labels) * len(labels))), runs, metric, labels)


def equation_1(data: Data, *, ax: Axes | None = None) -> Axes:
    """The ant paper's distance between the training and the test results of each condition.

    data, ax: as in `box`.

    Example:
        fastqd.plot.equation_1("ant.h5")
    """
    runs = RunTable(data)
    rows, style = summary_of(runs, ["equation_1"]), _looks(runs)
    check_count(len(rows))
    ax = axes(ax, (6.4, 1.2 + row_height(rows["condition"]) * len(rows)))
    colours = [str(style[label]["color"]) for label in rows["condition"]]
    bars = ax.barh(range(len(rows)), rows["mean"].fillna(0), 0.6, color=colours)
    ax.bar_label(bars, ["undefined" if np.isnan(value) else f"{value:.2f}" for value in rows["mean"]], padding=3)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.margins(x=0.15)
    labels = [_box_label(runs, label, "train", sample) for label, sample in runs.samples("train").items()]
    return _conditions_down(ax, labels, "Distance from training to test (Equation 1)")


def _draw_band(ax: Axes, x: Array, runs: Array, band: str, look: dict[str, object]) -> object:
    """One line through the runs, with its band. Return the line."""
    if choose("band", band, ("interval", "quartiles")) == "quartiles":
        low, middle, high = np.quantile(runs, (0.25, 0.5, 0.75), axis=0)
    else:
        middle = runs.mean(axis=0)
        margin = t_margin(runs.std(axis=0, ddof=1), len(runs)) if len(runs) > 1 else 0
        low, high = middle - margin, middle + margin
    ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    return ax.plot(x, middle, linewidth=1.6, marker="o" if len(x) == 1 else "", **look)[0]  # type: ignore[arg-type]


def draw_bands(
    ax: Axes | None,
    results: Results,
    series: dict[int, tuple[Array, Array]],
    band: str,
    apparent: frozenset[int] = frozenset(),
) -> tuple[Axes, dict[str, object]]:
    """Draw each condition's x, shape (points,), and values, shape (runs, points). Return the axes and a legend's keys.

    Every condition of the results gets a key, which says if any of its runs are not drawn.
    """
    failures = np.bincount(results.column("condition"), results.column("failed")).astype(int)
    labels, style = {}, looks(results.labels)
    for index in results.present:
        remarks = {APPARENT: index in apparent, f"{failures[index]} failed": failures[index]}
        remarks["no values"] = index not in series
        labels[index] = remarked(results.labels[index], [words for words, applies in remarks.items() if applies])
    ax = axes(ax, size_with_legend(list(labels.values())))
    lines = {index: _draw_band(ax, *xy, band, style[results.labels[index]]) for index, xy in series.items()}
    return ax, {label: lines.get(index, Line2D([], [], linestyle="")) for index, label in labels.items()}


def curve_metric(results: Results, metric: str | None) -> str:
    """The curve meant by a name. Without one: the first that every condition has, and coverage as a last resort."""
    names = [name for name in results.array_names("curves") if name not in ("evaluations", APPARENT)]
    firsts = [
        block for _, runs in results.by_condition() for block in runs.blocks("curves", rows=runs.rows[:1]) if block
    ]
    check_count(len(firsts))
    gaps = {name: sum(name not in block.arrays or np.isnan(block[name][-1]) for block in firsts) for name in names}
    if metric is None:
        return min(names, key=lambda name: (gaps[name], name == "coverage"))
    if (name := metric if metric in names else metric.lower().replace("-", "_")) not in names:
        raise unknown("curve", metric, [name for name in names if gaps[name] < len(firsts)])
    if gaps[name] == len(firsts):
        raise absent(name)
    return name


def draw_curves(ax: Axes | None, results: Results, metric: str, band: str, shares: bool = False) -> Axes:
    series, apparent, steps, title = {}, set(), "evaluations", results.metrics[metric].title
    for index, runs in results.by_condition():
        found = runs.blocks("curves", ["evaluations", metric, APPARENT])
        blocks = [block for block in found if block and metric in block.arrays]
        whole, title = in_unit(results, index, metric, shares)
        values = np.array([block[metric] for block in blocks], float) / whole
        if np.isnan(values).all():
            continue
        steps = "evaluations" if "evaluations" in blocks[0].arrays else dimension_of(blocks[0])
        x = blocks[0][steps] if steps == "evaluations" else np.arange(values.shape[1])
        series[index] = x, np.where(np.isinf(values), np.nan, values)
        if any(APPARENT in block.arrays and block[APPARENT].any() for block in blocks):
            apparent.add(index)
    scale, title = drawable([values for _, values in series.values()], title)
    scaled = {index: (x, values / scale) for index, (x, values) in series.items()}
    ax, keys = draw_bands(ax, results, scaled, band, frozenset(apparent))
    if apparent:
        title += "\n(apparent: not corrected for noise)"
    lines, labels = list(keys.values()), list(keys)
    if metric == "reliability" and ax.dataLim.ymax > 0.3:  # lower curves would be squashed under it
        lines.append(ax.axhline(1, color=INK, linewidth=0.8, linestyle=(0, (1, 2))))
        labels.append("reference")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.margins(x=0.01)
    legend(ax, lines, labels)
    return tidy(ax, steps.capitalize(), title.replace("$", r"\$"))


def curves(
    results: ResultsOrFile, metric: str | None = None, *, ax: Axes | None = None, band: str = "interval"
) -> Axes:
    """A metric during the search, with a line for each condition.

    results: results, or the path of a results file.
    metric: a column of `Results.curves`. The default is the main one that all conditions have.
    ax: the axes to draw on, which are returned. The default is new ones.
    band: "interval" for the mean with its 95% interval, or "quartiles" for the median with those.

    The curves of a noisy problem are the search's own readings, and are labelled as apparent.

    Example:
        fastqd.plot.curves("me.h5", "coverage", band="quartiles")
    """
    results = as_results(results)
    check_count(len(results.present))
    return draw_curves(ax, results, curve_metric(results, metric), band)
