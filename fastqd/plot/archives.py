"""Pictures of archives and landscapes."""

import functools
from typing import Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.patches import Patch

from fastqd.analysis.grids import local_reliabilities, reference_grid, sign_of, with_grids
from fastqd.core.errors import InputError
from fastqd.core.metrics import grid_metric
from fastqd.core.parsing import choose
from fastqd.core.records import Array
from fastqd.plot.columns import OBJECTIVE, Colours, Column, FirstRun, Names, ends_of, one_column, pair_of, set_ticks
from fastqd.plot.distributions import draw_bands
from fastqd.plot.mazes import draw_map, stored_map
from fastqd.plot.style import FAINT, axes, check_count, colour_of, drawable, in_unit, legend, literal, tidy
from fastqd.qd.problems import LANDSCAPES
from fastqd.results.results import Results, ResultsOrFile, as_results
from fastqd.store.labels import task_labels
from fastqd.store.tasks import NAMES_OF_TASKS, task_id

_SIZE = (4.8, 4.0)
_LETTERS_ACROSS = 30  # under a small heatmap
_INFEASIBLE = "#C8C8C8"


def gridded(results: Results) -> list[tuple[int, Results]]:
    if not (found := with_grids(results)):
        raise InputError("None of these runs has a grid of elites.")
    return found


def one_condition(results: ResultsOrFile) -> tuple[int, Results]:
    found = gridded(results := as_results(results))
    if len(found) > 1:
        raise InputError(
            f"This plot shows one condition; pick it, as in results.where({results.labels[found[0][0]]!r})."
        )
    return found[0]


def _voronoi(centroids: Array, ranges: Array) -> list[Array]:
    from scipy.spatial import Voronoi

    low, span = ranges[:, 0], ranges[:, 1] - ranges[:, 0]
    corners = [(-9, -9), (-9, 10), (10, -9), (10, 10)]  # far enough to close the outer cells beyond the frame
    diagram = Voronoi(np.vstack([(centroids - low) / span, corners]))
    return [low + span * diagram.vertices[diagram.regions[region]] for region in diagram.point_region[: len(centroids)]]


def _best_of_each_pair(qualities: Array, values: Array, pair: list[int]) -> Array:
    """For each two bins along these axes, the value that goes with the highest quality along the other axes."""
    qualities, values = (np.moveaxis(grid, pair, (0, 1)) for grid in (np.nan_to_num(qualities, nan=-np.inf), values))
    best = qualities.reshape(*values.shape[:2], -1).argmax(axis=2, keepdims=True)
    return np.take_along_axis(values.reshape(*values.shape[:2], -1), best, axis=2)[:, :, 0]


def _draw(
    ax: Axes,
    results: Results,
    index: int,
    qualities: Array,
    values: Array,
    colours: Colours,
    measures: Names | None,
    colorbar: bool,
    first: FirstRun | None = None,
) -> Axes:
    """Values by bin or cell over a pair of measures. Along further measures, that of the highest quality shows.

    A cell of more than two measures is a dot: at the measures of its elite in the `first` run, or else at its centre.
    """
    description, centroids = results.descriptions[index], results.asset(index, "centroids")
    shown, values = pair_of(description, measures), values / colours.scale
    pair = [column.number for column in shown]
    ranges = np.array(description.facts["measures"], float)[pair]
    set_ticks(ax.xaxis, shown[0])
    if len(pair) == 1:
        edges = np.linspace(ranges[0, 0], ranges[0, 1], len(values) + 1)
        x = (edges[1:] + edges[:-1]) / 2 if centroids is None else centroids[:, 0]
        ax.plot(x, values, ".", color=colour_of(results, index))
        set_ticks(ax.yaxis, colours.column)
        return tidy(ax, literal(shown[0].label), literal(colours.label))
    image: Any
    if centroids is None:
        flat = _best_of_each_pair(qualities, values, pair).T
        style = {**colours.style, "interpolation": "nearest" if colours.column.is_choice else None}  # no blended hues
        image = ax.imshow(flat, origin="lower", extent=tuple(ranges.ravel()), aspect="auto", **style)
    elif centroids.shape[1] == 2:
        cells = _voronoi(centroids[:, pair], ranges)
        image = ax.add_collection(
            PolyCollection(cells, array=values, antialiased=False, rasterized=True, **colours.style)
        )
    else:
        order = np.argsort(qualities)
        dots = np.transpose([first.by_bin(column) for column in shown]) if first else centroids[:, pair]
        x, y = np.clip(dots[order], *ranges.T).T
        image = ax.scatter(x, y, 9, values[order], linewidths=0, rasterized=True, **colours.style)
    set_ticks(ax.yaxis, shown[1])
    texts = [text.get_text() for text in ax.get_xticklabels()] if shown[0].is_choice else [""]
    if len(texts) * (1 + max(map(len, texts))) > _LETTERS_ACROSS:
        set_ticks(ax.xaxis, shown[0], letters=_LETTERS_ACROSS)
        for text in ax.get_xticklabels():
            text.set(rotation=45, ha="right", rotation_mode="anchor")
    across, up = (literal(column.label, 30) for column in shown)
    ax.set(xlim=ranges[0], ylim=ranges[1], xlabel=across, ylabel=up, facecolor=FAINT, box_aspect=1)
    if pair == [0, 1] and (ground := stored_map(results, index)):
        draw_map(ax, ground)
    if colorbar:
        colours.draw_bar(image, (1.04, 0, 0.05, 1))
    return ax


def _draw_scores(
    ax: Axes,
    results: Results,
    index: int,
    values: Array,
    label: str,
    sign: float,
    measures: Names | None,
    limits: Any = None,
    colorbar: bool = True,
) -> Axes:
    colours = Colours(Column(OBJECTIVE, 0, OBJECTIVE, label), values, sign, limits)
    return _draw(ax, results, index, sign * values, values, colours, measures, colorbar)


def head(ax: Axes, index: int, runs: Results, more: str = "") -> Axes:
    ax.set_title(f"{literal(runs.labels[index], 34)}\nseed {runs.column('seed')[0]}{more}", fontsize="medium")
    return ax


def mark_empty(ax: Axes, first: FirstRun) -> None:
    if not first.filled.any():
        box = {"facecolor": "white", "edgecolor": "none"}
        ax.text(0.5, 0.5, "No feasible elite", ha="center", va="center", transform=ax.transAxes, bbox=box, zorder=9)


def grid_unit(results: Results, index: int, shares: bool = False) -> tuple[float, str]:
    return in_unit(results, index, grid_metric(results.descriptions[index]), shares)


def draw_heatmap(
    ax: Axes,
    index: int,
    runs: Results,
    limits: Any,
    colorbar: bool,
    shares: bool = False,
    measures: Names | None = None,
    color: str | None = None,
) -> Axes:
    first = FirstRun(index, runs)
    column, whole, sign = one_column(first.description, color), 1.0, 1.0
    if column.part == OBJECTIVE:
        (whole, title), sign = grid_unit(runs, index, shares), first.sign
        column = column._replace(label=title)
    values = first.by_bin(column) / whole
    colours = Colours(column, values, sign, None if limits is None else [end / whole for end in limits])
    mark_empty(ax, first)
    qualities = first.sign * first.grid
    return _draw(head(ax, index, runs), runs, index, qualities, values, colours, measures, colorbar, first)


def heatmap(
    results: ResultsOrFile,
    *,
    measures: Names | None = None,
    color: str | None = None,
    ax: Axes | None = None,
    limits: Any = None,
    colorbar: bool = True,
) -> Axes:
    """The final archive of one condition's first run, over two measures. Along any others, the best elite shows.

    results: results of one condition, or the path of a file that has only one. Pick a run with `where(seed=...)`.
    measures: the two across and up, by name or by number from 0. The default is the first two.
    color: the name of an extra, a gene or a measure that gives the colours. The default is the objective.
    ax: the axes to draw on, which are returned. The default is new ones.
    limits: the lowest and the highest value of the colour scale.
    colorbar: whether to draw that scale.

    Example:
        fastqd.plot.heatmap(results.where("gaussian", seed=3), measures=("mass", "ribs"), color="material")
    """
    index, runs = one_condition(results)
    return draw_heatmap(axes(ax, _SIZE), index, runs, limits, colorbar, measures=measures, color=color)


def reference(
    results: ResultsOrFile, *, measures: Names | None = None, ax: Axes | None = None, reference: str | None = None
) -> Axes:
    """The grid that one condition's reliability is measured against.

    results, measures, ax: as in `heatmap`.
    reference: "best" for the best that any run of the task found in each bin. The default is the stored one.

    Example:
        fastqd.plot.reference(results.where("gaussian"), reference="best")
    """
    index, runs = one_condition(results)
    grid, description, ax = reference_grid(runs, index, reference), runs.descriptions[index], axes(ax, _SIZE)
    kind = reference or description.settings["reference"]
    name = next(str(description.settings[key]) for key in NAMES_OF_TASKS if key in description.settings)
    task = task_labels(runs.descriptions)[task_id(description)] or name
    ax.set_title(f"{literal(task, 40)}\nreference: {kind}", fontsize="medium")
    return _draw_scores(ax, runs, index, grid, grid_unit(runs, index)[1], sign_of(description), measures)


def local_reliability(
    results: ResultsOrFile,
    *,
    measures: Names | None = None,
    ax: Axes | None = None,
    reference: str | None = None,
    colorbar: bool = True,
) -> Axes:
    """Each bin's reliability, averaged over one condition's finished runs.

    results, measures, ax, colorbar: as in `heatmap`.
    reference: as in `reference`.

    Example:
        fastqd.plot.local_reliability(results.where("gaussian"))
    """
    index, runs = one_condition(results)
    best, ax = reference_grid(runs, index, reference), axes(ax, _SIZE)
    local = local_reliabilities(best, sign_of(runs.descriptions[index]))
    mean = functools.reduce(np.add, map(local, runs.arrays("grids", "objective"))) / len(runs)
    ax.set_title(literal(runs.labels[index], 34), fontsize="medium")
    values = np.where(np.isnan(best), np.nan, mean)
    return _draw_scores(ax, runs, index, values, "Local reliability", 1, measures, (0, 1), colorbar)


def draw_shares(ax: Axes | None, results: Results, band: str) -> Axes:
    conditions, series = dict(with_grids(results)), {}
    found = {
        index: np.ravel([ends_of([grid]) or (np.nan, np.nan) for grid in runs.arrays("grids", "objective")])
        for index, runs in conditions.items()
    }
    everywhere = ends_of(list(found.values())) or (0.0, 1.0)  # for a condition that found nothing feasible
    ends = {index: np.array(ends_of([own]) or everywhere) for index, own in found.items()}
    signs = {index: sign_of(results.descriptions[index]) for index in conditions}
    scale, title = drawable(ends.values(), grid_unit(results, results.present[0])[1])
    for index, runs in conditions.items():
        levels, sign = np.linspace(ends[index][0] / scale, ends[index][1] / scale, 200), signs[index]
        shares = [
            np.searchsorted(np.sort(-sign * grid / scale, axis=None), -sign * levels, "right") / grid.size
            for grid in runs.arrays("grids", "objective")
        ]
        series[index] = levels, np.array(shares)
    ax, keys = draw_bands(ax, results, series, band)
    legend(ax, list(keys.values()), list(keys))
    ways = set(signs.values())
    side = "at least as good as" if len(ways) > 1 else "at or above" if ways == {1} else "at or below"
    return tidy(ax, title, f"Share of bins {side} it")


def share(results: ResultsOrFile, *, ax: Axes | None = None, band: str = "interval") -> Axes:
    """The share of bins whose elite is at least as good as each objective, with a line for each condition.

    results, ax, band: as in `curves`.

    Example:
        fastqd.plot.share("me.h5")
    """
    results = as_results(results)
    check_count(len(gridded(results)))
    return draw_shares(ax, results, band)


def surface(problem: str = "rastrigin", *, ax: Any = None) -> Any:
    """A built-in problem in two dimensions. Where it is infeasible, it is grey.

    problem: its name.
    ax: three-dimensional axes to draw on, which are returned. The default is new ones.

    Example:
        fastqd.plot.surface("ackley")
    """
    from fastqd.qd.reference import evaluate

    problem = choose("problem with a surface", problem, tuple(LANDSCAPES))
    part = LANDSCAPES[problem].with_defaults()
    domain = part.domain(2, 2)
    side = np.linspace(*(domain.bounds or [(-5.12, 5.12)])[0], 161)
    x, y = np.meshgrid(side, side)
    objectives, outputs = evaluate(part, np.column_stack([x.ravel(), y.ravel()]))
    z, is_feasible = objectives.reshape(x.shape), (outputs[:, 2:] <= 0).all(axis=1).reshape(x.shape)
    if ax is None:
        ax = cast(Any, axes(None, (5.6, 4.6), projection="3d"))
    colours = colormaps["viridis_r" if domain.minimize else "viridis"]
    faces = colours(Normalize(z[is_feasible].min(), z[is_feasible].max())(z))
    faces[~is_feasible] = colormaps["Greys"](0.15 + 0.35 * Normalize()(z))[~is_feasible]
    look = {"shade": False, "linewidth": 0, "antialiased": False, "rasterized": True}
    mesh = ax.plot_surface(x, y, z, rstride=1, cstride=1, **look)
    mesh.set_facecolor(faces[:-1, :-1].reshape(-1, 4))  # given these at once, Matplotlib builds each face in Python
    if domain.constraints:
        ax.legend([Patch(color=_INFEASIBLE)], ["infeasible"], loc="upper left", frameon=False)
    ax.set(xlabel="Gene 0", ylabel="Gene 1", zlabel="Objective", title=problem)
    ax.tick_params(axis="z", pad=7)
    ax.zaxis.labelpad = 14
    ax.set_box_aspect(None, zoom=0.87)
    return ax
