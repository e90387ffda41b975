"""Pictures of archives and landscapes."""

import functools
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize

from fastqd.analysis.grids import local_reliabilities, reference_grid, sign_of
from fastqd.core.errors import InputError
from fastqd.core.parsing import choose
from fastqd.core.records import Array
from fastqd.plot.distributions import draw_band
from fastqd.plot.style import FAINT, axes, check_count, legend, literal, looks, size_with_legend, tidy
from fastqd.qd.problems import LANDSCAPES
from fastqd.results.results import Results

_MEASURE_LABELS = {
    "size": "Nodes in the program",
    "turns": "Share of actions that turn",
    "depth": "Depth of the program",
    "conditions": "Share of functions that sense",
}
_SIZE = (4.8, 4.0)


def with_grids(results: Results) -> list[tuple[int, Results]]:
    found = [(index, runs) for index, runs in results.by_condition() if "measures" in results.descriptions[index].facts]
    if not found:
        raise InputError("None of these runs has a grid of elites.")
    return found


def _one_condition(results: Results) -> tuple[int, Results]:
    found = with_grids(results)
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


def _draw(
    ax: Axes, results: Results, index: int, values: Array, label: str, sign: float, limits: Any, colorbar: bool
) -> Axes:
    """Values by bin or cell over the first two measures. Along further measures, the best shows."""
    facts, centroids = results.descriptions[index].facts, results.asset(index, "centroids")
    ranges = np.array(facts["measures"], float)
    names = [_MEASURE_LABELS[name] for name in facts.get("measure_names", ())] or ["Measure 0", "Measure 1"]
    if len(ranges) == 1:
        edges = np.linspace(ranges[0, 0], ranges[0, 1], len(values) + 1)
        ax.plot(
            (edges[1:] + edges[:-1]) / 2 if centroids is None else centroids[:, 0],
            values,
            ".",
            **{"color": looks(results)[results.labels[index]]["color"]},
        )
        return tidy(ax, names[0], label)
    colours: dict[str, Any] = {"cmap": "viridis" if sign > 0 else "viridis_r", "norm": Normalize(*limits or ())}
    image: Any
    if centroids is None:
        flat = (np.fmax if sign > 0 else np.fmin).reduce(values.reshape(*values.shape[:2], -1), axis=2)
        image = ax.imshow(flat.T, origin="lower", extent=tuple(ranges[:2].ravel()), aspect="auto", **colours)
    elif len(ranges) == 2:
        image = PolyCollection(_voronoi(centroids, ranges), array=values, antialiased=False, rasterized=True, **colours)
        ax.add_collection(image)
    else:
        order = np.argsort(sign * values)
        image = ax.scatter(
            centroids[order, 0], centroids[order, 1], 9, values[order], linewidths=0, rasterized=True, **colours
        )
    ax.set(xlim=ranges[0], ylim=ranges[1], xlabel=names[0], ylabel=names[1], facecolor=FAINT, box_aspect=1)
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label=label)
    return ax


def objective_label(results: Results) -> str:
    return "Food eaten" if results.engine == "ant" else "Objective"


def heatmap(results: Results, *, ax: Axes | None = None, limits: Any = None, colorbar: bool = True) -> Axes:
    """The final archive of one condition's first run; pick another with `results.where(seed=...)`."""
    (index, runs), ax = _one_condition(results), axes(ax, _SIZE)
    ax.set_title(f"{literal(results.labels[index], 34)}\nseed {runs.column('seed')[0]}", fontsize="medium")
    grid, sign = next(runs.arrays("grids", "objective")), sign_of(results.descriptions[index])
    return _draw(ax, results, index, grid, objective_label(results), sign, limits, colorbar)


def reference(results: Results, *, ax: Axes | None = None, reference: str | None = None) -> Axes:
    """The reference that one condition's reliability is measured against."""
    (index, _), ax = _one_condition(results), axes(ax, _SIZE)
    grid, description = reference_grid(results, index, reference), results.descriptions[index]
    kind = reference or description.settings["reference"]
    ax.set_title(f"{literal(results.labels[index], 40)}\nreference: {kind}", fontsize="medium")
    return _draw(ax, results, index, grid, objective_label(results), sign_of(description), None, True)


def local_reliability(
    results: Results, *, ax: Axes | None = None, reference: str | None = None, colorbar: bool = True
) -> Axes:
    """Each bin's reliability, averaged over one condition's runs."""
    (index, runs), ax = _one_condition(results), axes(ax, _SIZE)
    best = reference_grid(results, index, reference)
    local = local_reliabilities(best, sign_of(results.descriptions[index]))
    mean = functools.reduce(np.add, map(local, runs.arrays("grids", "objective"))) / len(runs)
    ax.set_title(literal(results.labels[index], 34), fontsize="medium")
    return _draw(ax, results, index, np.where(np.isnan(best), np.nan, mean), "Local reliability", 1, (0, 1), colorbar)


def share(results: Results, *, ax: Axes | None = None, band: str = "interval") -> Axes:
    """The share of bins whose elite is at least as good as each objective."""
    conditions, style = with_grids(results), looks(results)
    check_count(len(conditions))
    ax, lines, signs = axes(ax, size_with_legend([results.labels[index] for index, _ in conditions])), [], set()
    for index, runs in conditions:
        sign = sign_of(results.descriptions[index])
        ends = np.array([(np.nanmin(grid), np.nanmax(grid)) for grid in runs.arrays("grids", "objective")])
        levels = np.linspace(ends.min(), ends.max(), 200)
        shares = [
            np.searchsorted(np.sort(-sign * grid, axis=None), -sign * levels, "right") / grid.size
            for grid in runs.arrays("grids", "objective")
        ]
        lines.append(draw_band(ax, levels, np.array(shares), band, style[results.labels[index]]))
        signs.add(sign)
    legend(ax, lines, [results.labels[index] for index, _ in conditions])
    side = "at least as good as" if len(signs) > 1 else "at or above" if signs == {1} else "at or below"
    return tidy(ax, objective_label(results), f"Share of bins {side} it")


def surface(problem: str = "rastrigin", *, ax: Any = None) -> Any:
    """A built-in problem in two dimensions. `ax` must be three-dimensional."""
    from fastqd.qd.reference import evaluate

    problem = choose("built-in problem", problem, tuple(LANDSCAPES))
    side = np.linspace(-1, 1, 161) * (LANDSCAPES[problem].bound or 5.12)
    x, y = np.meshgrid(side, side)
    z = evaluate(problem, np.column_stack([x.ravel(), y.ravel()]))[0].reshape(x.shape)
    if ax is None:
        ax = cast(Any, axes(None, (5.6, 4.6), projection="3d"))
    colours = "viridis" if LANDSCAPES[problem].reach else "viridis_r"
    ax.plot_surface(x, y, z, cmap=colours, rstride=1, cstride=1, linewidth=0, antialiased=False, rasterized=True)
    ax.set(xlabel="Gene 0", ylabel="Gene 1", zlabel="Objective", title=problem)
    ax.tick_params(axis="z", pad=7)
    ax.zaxis.labelpad = 14
    ax.set_box_aspect(None, zoom=0.87)
    return ax
