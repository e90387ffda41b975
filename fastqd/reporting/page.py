"""Gathering the findings, figures and tables of a report."""

import base64
import io
import re
import shlex
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fastqd.analysis.comparison import Tests, for_reading, seeds_advice, table_of
from fastqd.analysis.dataset import Data, Dataset, only_finished
from fastqd.analysis.ranking import is_rankable, ranking_of
from fastqd.analysis.readable import by_task, p_text, readable
from fastqd.analysis.run_table import RunTable
from fastqd.analysis.summaries import summary_of
from fastqd.analysis.table_files import SUFFIXES
from fastqd.core.errors import InputError
from fastqd.core.metrics import APPARENT
from fastqd.core.notes import counted
from fastqd.core.outputs import check_replaceable, written_whole
from fastqd.core.version import __version__
from fastqd.plot.figures import Options, figure_of, standard_kinds
from fastqd.plot.files import render
from fastqd.plot.panels import rank_figure
from fastqd.plot.style import MAX_CONDITIONS
from fastqd.reporting.findings import findings
from fastqd.results.results import Results
from fastqd.studies.claims import claims
from fastqd.studies.published import PUBLISHED, beside, studies_in

_BYLINE = re.compile(rb'</h1>\s*<p class="quiet">[^<]* Made by fastqd ')

_BOXES = "Boxes span the quartiles, a line marks the median and a diamond the mean; crosses are outliers."
_CAPTIONS = {
    "rank": "The order over all tasks, with 95% intervals that allow for other seeds.",
    "figure-1": f"Training performance of the champions (the paper's Figure 1). {_BOXES}",
    "figure-2": "Median test performance (Figure 2).",
    "figure-3": "Best and worst test performance (Figure 3).",
    "figure-4": "Generalization error (Figure 4).",
    "figure-5": "The distance between training and test results (Figure 5). Below zero, test results are worse.",
    "curves": "Progress of the search: the mean over the runs, with its 95% interval.",
    "box": f"Final results. {_BOXES}",
    "heatmap": "The final archive of each condition's first finished run. Grey bins are empty.",
    "pairs": "One such archive over each two of its first measures. Along the others, the best elite shows.",
    "parallel": "The same runs on parallel axes: a line for each elite, with the best on top.",
    "reference": "The first task's reference: the best objective for each bin.",
    "local-reliability": "Reliability bin by bin, averaged over the runs.",
    "share": "The share of bins that reach each objective: the mean, with its 95% interval.",
    "surface": "The problem in two dimensions.",
    "path": "The first champion among those that ate most, on its training trail.",
    "robot": "The path of the elite that ends nearest the goal, among each condition's first finished run.",
    "trails": "The first of the test trails.",
}


def _image(figure: Figure, caption: str) -> dict[str, Any]:
    image = io.BytesIO()
    render(figure, image, "png", dpi=min(150, round(2000 / figure.get_figwidth())))
    data = base64.b64encode(image.getvalue()).decode()
    return {"caption": caption, "data": data, "width": round(figure.get_figwidth() * 96)}


def _figure(data: Dataset, kind: str, options: Options) -> dict[str, Any]:
    caption = _CAPTIONS[kind]
    if kind == "curves" and data.results and APPARENT in data.results.array_names("curves"):
        caption += " A curve marked as apparent holds a noisy search's own readings; final results are corrected."
    return _image(figure_of(data, kind, options), caption)


def _seed_spans(seeds: Any) -> str:
    seeds = np.unique(seeds)
    spans = np.split(seeds, 1 + np.flatnonzero(np.diff(seeds) > 1))
    return ",".join(f"{span[0]}-{span[-1]}" for span in spans)


def _commands(results: Results, names: list[str], studies: dict[str, Results]) -> list[str]:
    """How to get these numbers again."""
    functions = {
        f" --{key} FILE.py:{description.settings[key]}"
        for description in results.descriptions
        for key in ("problem", "variation", "score")
        if key in description.contents
    }
    sweeps = [results.provenance[row]["command"] for row in np.unique(results.column("sweep"))]
    typed = [command for command in dict.fromkeys(sweeps) if command.startswith("fastqd ")]
    again = [f"fastqd reproduce {study} --seeds {_seed_spans(runs.column('seed'))}" for study, runs in studies.items()]
    return [*(typed or again), *(f"fastqd replay {shlex.quote(name)}{''.join(sorted(functions))}" for name in names)]


def _settings(runs: RunTable) -> tuple[dict[str, Any], pd.DataFrame]:
    """The settings that all of our conditions share, and a table of the rest, with what other tools' tables state."""
    shared, parts = {}, []
    if runs.results:
        table = runs.results.conditions()
        same = [name for name in table.columns[2:] if table[name].nunique(dropna=False) == 1]
        shared, parts = {name: table[name].iloc[0] for name in same if name != "task_id"}, [table.drop(columns=same)]
    theirs = [{"condition": label} | own for label, own in runs.data.settings.items() if label in runs.members]
    return shared, pd.concat([*parts, pd.DataFrame(theirs)]) if theirs else parts[0]


def _shown(runs: RunTable, studies: dict[str, Results]) -> list[str]:
    """The conditions that the page's figures and tests have room for. Those of a study come first."""
    needed = [own.labels[index] for own in studies.values() for index in own.present]
    return list(dict.fromkeys([*needed, *(label for labels in runs.by_task() for label in labels)]))[:MAX_CONDITIONS]


def _test_table(tests: Tests, metric: str) -> dict[str, Any]:
    found, steps = tests.of(metric), []
    for procedure in dict.fromkeys(each.procedure for each in found if each.procedure.omnibus):
        steps.append(
            f"{procedure.omnibus} test, with a p of {p_text(procedure.omnibus_p)}; then {procedure.test} tests."
        )
    table = by_task(tests.runs.titled(table_of(found)))
    table = for_reading(table).drop(columns=["omnibus", "omnibus_p"], errors="ignore")
    return {"heading": tests.runs.declared[metric].title, "steps": " ".join(steps), "table": table}


def _ranking(tests: Tests, metric: str) -> dict[str, Any]:
    ranking = ranking_of(tests, metric)
    return {
        "tables": [(ranking.captions[part], ranking.readable(part)) for part in ranking.parts],
        "notes": ranking.notes,
        "figure": _image(rank_figure(ranking, tests.runs), _CAPTIONS["rank"]),
    }


def _title(data: Dataset, studies: dict[str, Results]) -> str:
    if studies:
        return PUBLISHED[next(iter(studies))].title
    return f"Results in {', '.join(data.names)}" if data.names else "Results"


def _content(data: Dataset, options: Options) -> dict[str, Any]:
    everything = RunTable(data, options.reference, options.target)
    results = everything.results
    studies = studies_in(results) if results else {}
    labels = _shown(everything, studies)
    is_cut = len(labels) < len(everything.members)
    runs = RunTable(data.only(labels), options.reference, options.target) if is_cut else everything
    papers = any(PUBLISHED[study].own_procedure for study in studies)
    metric = runs.resolve(options.metric) if runs.metrics() else None
    others = Tests(runs, papers)  # `better` is about the main metric alone
    tests = Tests(runs, papers, better=options.better) if options.better else others
    claimed = [name for study in studies for name in PUBLISHED[study].scales]
    tested = dict.fromkeys([metric, *claimed, *runs.headlines()]) if metric and tests.pairs else {}
    boxes, curves = (
        Options(metric, options.reference, options.target, better=options.better),
        Options(reference=options.reference, shares=True),
    )
    shared, differing = _settings(everything)
    ranking = _ranking(tests, metric) if metric and is_rankable(runs, metric, options.better) else None
    remarks = [*tests.pairs.remarks(), seeds_advice(tests.of(metric)) if metric and tests.pairs else ""]
    errors = everything.frame["error"][everything.failed].dropna() if "error" in everything.frame else ()
    names = [each.path.name if each.path else "results.h5" for each in data.files]
    return {
        "title": _title(data, studies),
        "scope": f"{counted(len(everything.frame), 'run')} of {counted(len(everything.members), 'condition')}",
        "failed": int(everything.failed.sum()),
        "first_error": next(iter(errors), ""),
        "cut": len(labels) * is_cut,
        "metric": metric and runs.declared[metric].title,
        "ranking": ranking,
        "findings": findings(tests, metric) if metric else [],
        "remarks": [] if ranking else list(filter(None, remarks)),
        "papers": papers,
        "reference": options.reference,
        "studies": [
            {
                "published": PUBLISHED[study],
                "table": beside(own, study, in_our_units=True),
                "claims": claims(own, study, others),
            }
            for study, own in studies.items()
        ],
        "figures": [
            _figure(runs.data, kind, boxes if kind == "box" else curves)
            for kind in standard_kinds(runs.data, boxes)
            if kind != "rank"
        ],
        "tests": [_test_table(tests if name == metric else others, name) for name in tested],
        "summary": summary_of(everything),
        "shared": shared,
        "differing": differing,
        "foreign": data.table is not None,
        "provenance": results
        and pd.DataFrame(results.provenance).iloc[np.unique(results.column("sweep"))].drop(columns="id"),
        "commands": results and _commands(results, names, studies),
        "version": __version__,
    }


def beside_file(results_file: Path) -> Path:
    is_known = results_file.suffix.lower() in (".h5", *SUFFIXES)
    return results_file.with_name(f"{results_file.stem if is_known else results_file.name}.html")


def _is_report(content: bytes) -> bool:
    return content.lstrip().startswith(b"<!doctype html>") and _BYLINE.search(content) is not None


def report(
    results: Data,
    out: str | PathLike[str],
    *,
    metric: str | None = None,
    better: str | None = None,
    reference: str | None = None,
    target: str | None = None,
) -> Path:
    """Write one HTML page of findings, figures, tests, settings and provenance, and return its path.

    results: any data that `summary` takes. If they hold several tasks, the page leads with their ranking.
    out: the page, whose name ends in .html. An existing file is replaced only if it is a report of fastqd's.
    metric, better, reference, target: as in `compare`.

    Example:
        fastqd.report("me.h5", "me.html", metric="coverage")
    """
    data, path = only_finished(results), Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report's name, {path.name}, must end in .html.")
    check_replaceable(path, _is_report)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    page = templates.get_template("report.html").render(
        _content(data, Options(metric, reference, target, better=better)), readable=readable
    )
    with written_whole(path, _is_report) as stream:
        stream.write(page.encode())
    return path
