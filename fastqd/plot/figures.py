"""Whole figures, by the names that `fastqd plot` and the report know them by."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from fastqd.analysis import metrics as known
from fastqd.analysis.grids import sign_of
from fastqd.ant.trail import Trail, TrailSet, parse_trail
from fastqd.core.errors import InputError
from fastqd.core.parsing import choose
from fastqd.plot import archives, distributions, trails
from fastqd.plot.style import PALETTE, check_count, literal, size_with_legend
from fastqd.qd.problems import LANDSCAPES
from fastqd.results.results import Results

IMAGE_TYPES = ("png", "svg", "pdf")
_SHEET = 24


@dataclasses.dataclass(frozen=True)
class Options:
    metric: str | None = None
    reference: str | None = None
    target: str | None = None
    band: str = "interval"


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _groups(results: Results) -> dict[str, Results]:
    return {
        heading: results.where(condition=labels) for heading, labels in known.comparable(results.conditions()).items()
    }


def _box(results: Results, options: Options) -> Figure:
    """Conditions that cannot be compared get their own panel and scale."""
    check_count(len(results.present))
    metric = known.resolve(known.runs_table(results, options.reference, options.target), options.metric)
    groups = list(_groups(results).values())
    derived = options.reference or options.target
    if len(groups) == len(results.present) or not (derived or all(np.isfinite(g.column(metric)).any() for g in groups)):
        groups = [results]
    counts = [len(group.present) for group in groups]
    figure = _figure(7.0, 0.5 + 0.45 * len(groups) + sum(counts) * (0.5 if sum(counts) <= 6 else 0.32))
    panels = figure.subplots(len(groups), squeeze=False, height_ratios=counts)[:, 0]
    for ax, group in zip(panels, groups, strict=True):
        distributions.box(group, metric, ax=ax, reference=options.reference, target=options.target)
        if ax is not panels[-1]:
            ax.set_xlabel("")
    return figure


def _lines(results: Results, draw: Callable[[Results, Any], Any]) -> Figure:
    """One panel while each condition has its own colour, and beyond that one for each comparable group."""
    check_count(len(results.present))
    groups = _groups(results)
    if len(results.present) <= len(PALETTE) or len(groups) > 8:
        groups = {"": results}
    labels = ([results.labels[index] for index in group.present] for group in groups.values())
    widths, heights = zip(*(size_with_legend(some, 4.0 if len(groups) == 1 else 2.6) for some in labels), strict=True)
    figure = _figure(max(widths), sum(heights))
    for ax, (heading, group) in zip(
        figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0], groups.items(), strict=True
    ):
        draw(group, ax).set_title(literal(heading), fontsize="medium")
    return figure


def _panels(count: int, width: float, height: float, columns: int = 4) -> tuple[Figure, list[Any]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = _figure(columns * width, rows * height)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _shared_colorbar(figure: Figure, panels: list[Any], label: str) -> None:
    if images := [image for ax in panels for image in (*ax.images, *ax.collections)]:
        figure.colorbar(images[0], ax=panels, label=label, shrink=min(1, 6 / len(panels)))


def _heatmaps(results: Results, options: Options) -> Figure:
    conditions = archives.with_grids(results)
    check_count(len(conditions))
    figure, panels = _panels(len(conditions), *((3.6, 3.1) if len(conditions) > 2 else (4.8, 4.1)))
    limits: dict[int, Any] = {}  # comparable conditions share their colours
    for group in _groups(results.where(condition=[results.labels[index] for index, _ in conditions])).values():
        firsts = {index: next(runs.arrays("grids", "objective")) for index, runs in group.by_condition()}
        ends = min(map(np.nanmin, firsts.values())), max(map(np.nanmax, firsts.values()))
        limits |= dict.fromkeys(firsts, ends)
    one_scale = len(set(limits.values())) == 1 and len({sign_of(results.descriptions[i]) for i in limits}) == 1
    for ax, (index, runs) in zip(panels, conditions, strict=True):
        archives.heatmap(runs, ax=ax, limits=limits[index], colorbar=not one_scale)
    if one_scale:
        _shared_colorbar(figure, panels, archives.objective_label(results))
    return figure


def _local_reliability(results: Results, options: Options) -> Figure:
    conditions = archives.with_grids(results)
    check_count(len(conditions))
    figure, panels = _panels(len(conditions), *((3.3, 3.4) if len(conditions) > 2 else (4.6, 4.0)))
    for ax, (_, runs) in zip(panels, conditions, strict=True):
        archives.local_reliability(runs, ax=ax, reference=options.reference, colorbar=False)
    _shared_colorbar(figure, panels, "Local reliability")
    return figure


def _reference(results: Results, options: Options) -> Figure:
    figure = _figure(4.8, 4.0)
    archives.reference(archives.with_grids(results)[0][1], ax=figure.add_subplot(), reference=options.reference)
    return figure


def _surface(results: Results, options: Options) -> Figure:
    problem = results.descriptions[results.present[0]]
    if "problem" in problem.contents or problem.settings["problem"] not in LANDSCAPES:
        raise InputError("Only a built-in problem can be drawn as a surface.")
    figure = _figure(5.6, 4.8)
    archives.surface(str(problem.settings["problem"]), ax=figure.add_subplot(projection="3d"))
    return figure


def _extremes(results: Results, options: Options) -> Figure:
    figure = _figure(10.0, 1.0 + 0.45 * len(results.present))
    for ax, metric in zip(figure.subplots(1, 2, sharey=True), ("test_max", "test_min"), strict=True):
        distributions.box(results, metric, ax=ax)
    return figure


def _equation_1(results: Results, options: Options) -> Figure:
    figure = _figure(7.0, 1.0 + 0.4 * len(results.present))
    distributions.equation_1(results, ax=figure.add_subplot())
    return figure


def _text_asset(results: Results, condition: int, role: str) -> str:
    return np.asarray(results.asset(condition, role)).tobytes().decode()


def best_walk(results: Results) -> Any:
    """The training walk of the first champion among those that ate most."""
    from fastqd.ant.trial import walk

    if results.failed == len(results):
        raise InputError("There are no finished runs to draw.")
    best = results.having(np.arange(len(results)) == np.nanargmax(results.column("train")))
    run = best.run()
    ground = parse_trail(str(run.settings["trail"]), _text_asset(results, best.present[0], "trail"))
    return walk(run.champion, ground, int(run.settings["steps"]))


def walk_figure(walk: Any) -> Figure:
    figure = _figure(5.0, 5.5)
    trails.path(walk, ax=figure.add_subplot())
    return figure


def trail_sheet(grounds: Sequence[Trail]) -> Figure:
    """The first two dozen."""
    grounds = grounds[:_SHEET]
    figure, panels = _panels(len(grounds), *((1.7, 1.85) if len(grounds) > 1 else (4.8, 4.8)), columns=6)
    for ax, ground in zip(panels, grounds, strict=True):
        trails.trail(ground, ax=ax)
        if len(grounds) > 1:
            ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
            ax.title.set_fontsize("small")
    return figure


def _box_of(metric: str) -> Callable[[Results, Options], Figure]:
    return lambda results, _: _box(results, Options(metric))


_FOR_BOTH: dict[str, Callable[[Results, Options], Figure]] = {
    "box": _box,
    "curves": lambda results, o: _lines(
        results, lambda some, ax: distributions.curves(some, o.metric, ax=ax, band=o.band)
    ),
    "heatmap": _heatmaps,
    "share": lambda results, o: _lines(results, lambda some, ax: archives.share(some, ax=ax, band=o.band)),
    "local-reliability": _local_reliability,
    "reference": _reference,
}
FIGURES: dict[str, dict[str, Callable[[Results, Options], Figure]]] = {
    "ant": {
        "figure-1": _box_of("train"),
        "figure-2": _box_of("test_median"),
        "figure-3": _extremes,
        "figure-4": _box_of("generalization_error"),
        "figure-5": _equation_1,
        "path": lambda results, _: walk_figure(best_walk(results)),
        "trails": lambda results, _: trail_sheet(
            TrailSet.parse("test", _text_asset(results, results.present[0], "test_trails")).trails
        ),
        **_FOR_BOTH,
    },
    "map-elites": {**_FOR_BOTH, "surface": _surface},
}


def figure_of(results: Results, kind: str, options: Options) -> Figure:
    kinds = FIGURES[results.engine]
    if options.reference:
        chosen = choose("reference", options.reference, ("best", "stored"))
        options = dataclasses.replace(options, reference="best" if chosen == "best" else None)
    return kinds[choose(f"plot of {results.engine} results", kind, tuple(kinds))](results, options)


def standard_kinds(results: Results, options: Options) -> list[str]:
    """The figures that these results have the data for."""
    described = [results.descriptions[index] for index, _ in results.by_condition()]
    if not described:
        return []
    if results.engine == "ant":
        gridded = any("measures" in each.facts for each in described)
        return [*(f"figure-{n}" for n in range(1, 6)), "curves", *["heatmap"] * gridded, "path", "trails"]
    referenced = options.reference == "best" or all("reference" in each.assets for each in described)
    one_built_in = len({each.settings["problem"] for each in described}) == 1 and "problem" not in described[0].contents
    return [
        "curves",
        "box",
        "heatmap",
        *["reference", "local-reliability"] * referenced,
        "share",
        *["surface"] * one_built_in,
    ]


def image_type(path: Path, allowed: tuple[str, ...] = IMAGE_TYPES) -> str:
    if (kind := path.suffix.lower().removeprefix(".")) not in allowed:
        raise InputError(f"The name {path.name} must end in one of {', '.join('.' + kind for kind in allowed)}.")
    return kind


def save(figure: Figure, file: Any, kind: str, dpi: int = 200) -> None:
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
        figure.savefig(file, format=kind, dpi=dpi)
