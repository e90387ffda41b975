"""Commands that turn results into tables, figures and reports."""

import itertools
import sys
from pathlib import Path
from typing import Annotated

import typer

from fastqd.cli.options import File, Format, Function, Reference, Selection, Sources, Target, dataset, option, selected
from fastqd.core.errors import InputError
from fastqd.core.notes import counted, note
from fastqd.core.outputs import check_replaceable, written_whole

Metric = Annotated[str | None, option("Default: train, or the first of reliability, qd_score and mean.", "NAME")]
Baseline = Annotated[str | None, option("Compare with this label or setting only, as in ME1 or eta=10.", "LABEL")]
Better = Annotated[str | None, option("higher or lower, for a metric of your own.", "WAY")]


def summary(
    files: Sources,
    metric: Annotated[str | None, option("A comma list of metrics. Default: all.", "NAMES")] = None,
    where: Selection = None,
    reference: Reference = None,
    target: Target = None,
    format: Format = "table",
) -> None:
    """Each condition's means, 95% intervals and quartiles."""
    from fastqd.analysis import summaries, tables

    write = tables.writer(format)
    sys.stdout.write(write(summaries.summary(dataset(files, where), metric, reference=reference, target=target)))


def compare(
    files: Sources,
    metric: Metric = None,
    baseline: Baseline = None,
    better: Better = None,
    paired: Annotated[bool, typer.Option("--paired", help="Test seed against seed.")] = False,
    procedure: Annotated[
        str, option("paper: the ant paper's tests, with Bonferroni's correction.", "paper")
    ] = "standard",
    across: Annotated[
        bool, typer.Option("--across", help="Also compare different tasks, and say whose values are higher.")
    ] = False,
    where: Selection = None,
    reference: Reference = None,
    target: Target = None,
    format: Format = "table",
) -> None:
    """Test which of the conditions of a task is better.

    The difference is A minus B, with its 95% interval. The effect is the chance that a run of A has a
    higher value than a run of B. p is Mann and Whitney's, and the adjusted p has Holm's correction.
    Failed runs rank below all others.
    """
    from fastqd.analysis import comparison, tables

    write, results = tables.writer(format), dataset(files, where)
    options = {"baseline": baseline, "better": better, "reference": reference, "target": target}
    table = comparison.compare(results, metric, paired=paired, procedure=procedure, across=across, **options)
    if write is tables.FORMATS["table"]:
        print(f"{table['metric'][0]}, by the {' or '.join(table['test'].unique())} test")
        table = comparison.for_reading(table)
    sys.stdout.write(write(table))


def rank(
    files: Sources,
    metric: Metric = None,
    better: Better = None,
    what: Annotated[str | None, option("tasks, methods or pairs, for that table alone.", "TABLE")] = None,
    plot: Annotated[Path | None, option("Also draw the ranking, as .png, .svg or .pdf.", "FILE")] = None,
    where: Selection = None,
    reference: Reference = None,
    target: Target = None,
    format: Format = "table",
) -> None:
    """Rank the methods on each task and over all tasks.

    The first table has each method's mean on each task, and marks the best and those not clearly worse. The second has
    mean ranks, and the third the chance that one method beats another. CSV holds one table, by default the first.
    """
    from fastqd.analysis import ranking, tables
    from fastqd.analysis.comparison import Tests
    from fastqd.analysis.dataset import only_finished
    from fastqd.analysis.run_table import RunTable

    runs = RunTable(only_finished(dataset(files, where)), reference, target)
    found = ranking.ranking_of(Tests(runs, better=better), runs.resolve(metric))
    text = found.text(format, what)
    if plot:
        from fastqd.plot.files import save
        from fastqd.plot.panels import rank_figure

        save(rank_figure(found, runs), plot)
    sys.stdout.write(text)
    for remark in found.notes if what or tables.writer(format) is tables.csv else ():
        note(remark)


def power(
    files: Sources,
    metric: Metric = None,
    difference: Annotated[
        str | None, option("The difference to detect, or a share such as 5% of B's mean. Default: as observed.", "X")
    ] = None,
    power: Annotated[str, option("The chance of detecting it. Default: 0.8.", "X", "--power")] = "0.8",
    baseline: Baseline = None,
    where: Selection = None,
    reference: Reference = None,
    target: Target = None,
    format: Format = "table",
    problem: Function = None,
    variation: Function = None,
    score: Function = None,
) -> None:
    """Say how many seeds a comparison needs.

    It also gives the least difference that the present seeds can detect, and takes further runs to vary as those so far
    do. The commands that add the seeds follow, with their times. To time a function of your own, give it again.
    """
    from fastqd.analysis import planning, tables
    from fastqd.analysis.dataset import only_finished
    from fastqd.analysis.run_table import RunTable

    write, data = tables.writer(format), dataset(files, where, problem=problem, variation=variation, score=score)
    runs = RunTable(only_finished(data), reference, target)
    table, remarks = planning.plan_of(runs, runs.resolve(metric), baseline, difference, power)
    print(write(table), end="", flush=True)
    for line in [*remarks, *table.attrs["commands"]]:
        (print if write is tables.FORMATS["table"] else note)(line)


def export(
    file: File,
    what: Annotated[
        str, option("runs, curves, tests, elites, evaluations, population or archive. Default: runs.", "PART")
    ] = "runs",
    out: Annotated[Path | None, option("A new file. Default: standard output.", "FILE", "--out", "-o")] = None,
    where: Selection = None,
    format: Format = "csv",
    problem: Function = None,
    variation: Function = None,
    score: Function = None,
) -> None:
    """Write a row for each run, or other parts in long form, as CSV.

    Elites, populations and archives that the sweep did not keep are recomputed from their seeds.
    """
    import pandas as pd

    from fastqd.analysis import tables
    from fastqd.analysis.export import pieces_of

    write, results = tables.writer(format), selected(file, where, problem=problem, variation=variation, score=score)
    if out:
        check_replaceable(out)
    pieces = pieces_of(results, what)
    first = write(next(pieces) if write is tables.csv else pd.concat(pieces, ignore_index=True))
    texts = itertools.chain([first], (tables.csv(piece, header=False) for piece in pieces))
    if out:
        with written_whole(out) as stream:
            stream.writelines(text.encode() for text in texts)
    else:
        sys.stdout.writelines(texts)
    if results.failed:
        note(f"{counted(results.failed, 'run')} failed; the column error of the table of runs says why.")


_KINDS = (
    "box, curves, rank, heatmap, pairs, parallel, share, local-reliability or reference; for MAP-Elites also surface, "
    "or robot in a maze; for the ant also figure-1 to figure-5, path and trails. Default: all that apply."
)


def plot(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE... [KIND]", help=f"Results or CSV files, then {_KINDS}", show_default=False),
    ],
    out: Annotated[
        Path | None,
        option("A .png, .svg or .pdf file, or .gif (path, robot); or else a folder.", "PATH", "--out", "-o"),
    ] = None,
    metric: Annotated[str | None, option("The metric of a box plot, of curves or of ranks.", "NAME")] = None,
    measures: Annotated[str | None, option("Those of a heatmap or of pairs, by name or number from 0.", "A,B")] = None,
    columns: Annotated[str | None, option("The parallel axes: measures, genes, extras or objective.", "NAMES")] = None,
    color: Annotated[str | None, option("Colour the elites by this extra, gene or measure.", "NAME")] = None,
    better: Better = None,
    where: Selection = None,
    band: Annotated[str, option("interval (mean, 95%) or quartiles (median). Default: interval.", "BAND")] = "interval",
    reference: Reference = None,
    target: Target = None,
    format: Annotated[
        str, option("png, svg or pdf, where no file name says. Default: png.", "TYPE", "--format")
    ] = "png",
) -> None:
    """Draw figures, and print their paths."""
    from fastqd.core.parsing import choose, keyword
    from fastqd.plot import animation, figures
    from fastqd.plot.files import IMAGE_TYPES, image_type, is_ours, save

    file, last = files[0], files[-1]
    names_a_kind = keyword(last) in figures.FIGURES or not (last.suffix or last.exists())
    kind = str(files.pop()) if len(files) > 1 and names_a_kind else None
    data = dataset(files, where)
    options = figures.Options(metric, reference, target, band, better, measures=measures, columns=columns, color=color)
    format = choose("format", format, IMAGE_TYPES)
    is_folder = out is not None and (out.is_dir() or not out.suffix)
    if kind is None and (measures or columns or color):
        kind = "parallel" if columns else "heatmap"
    if kind is None and (metric or target or (out and not is_folder)):
        kind = "box"
    if kind is None or is_folder:
        folder = out or Path(f"{file.stem}-figures")
        kinds = [keyword(kind)] if kind else figures.standard_kinds(data, options)
        paths = {name: folder / f"{name}.{format}" for name in kinds}
    else:
        paths = {keyword(kind): out or Path(f"{file.stem}-{keyword(kind)}.{format}")}
    if not paths:
        raise InputError("There are no finished runs to draw.")
    for name, path in paths.items():
        is_animated = name in figures.ANIMATED and name in figures.kinds_of(data)
        image_type(path, IMAGE_TYPES + ("gif",) * is_animated)
        check_replaceable(path, is_ours)
    for name, path in paths.items():
        if path.suffix.lower() == ".gif" and data.results:
            animation(figures.ANIMATED[name](data.results), path)
        else:
            save(figures.figure_of(data, name, options), path)
        print(path)


def report(
    files: Sources,
    out: Annotated[
        Path | None, option("Default: the first FILE's name with .html.", "PAGE.html", "--out", "-o")
    ] = None,
    metric: Metric = None,
    better: Better = None,
    where: Selection = None,
    reference: Reference = None,
    target: Target = None,
) -> None:
    """Write one HTML page of findings, figures and tests."""
    from fastqd.reporting import page

    path = out or page.beside_file(files[0])
    print(page.report(dataset(files, where), path, metric=metric, better=better, reference=reference, target=target))
