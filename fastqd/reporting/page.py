"""Gathering the findings, figures and tables of a report."""

import base64
import contextlib
import io
import shlex
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from fastqd.analysis import metrics as known
from fastqd.analysis.comparison import compare
from fastqd.analysis.summaries import summary
from fastqd.analysis.tables import readable
from fastqd.core.errors import InputError
from fastqd.core.notes import counted
from fastqd.core.version import __version__
from fastqd.plot.figures import Options, figure_of, save, standard_kinds
from fastqd.results.results import Results
from fastqd.studies.claims import claims
from fastqd.studies.published import PUBLISHED, beside, studies_in

SHOWN_CONDITIONS, _SHOWN_FINDINGS = 24, 8

_BOXES = "Boxes span the quartiles, a line marks the median and a diamond the mean; crosses are outliers."
_CAPTIONS = {
    "figure-1": f"Training performance of the champions (the paper's Figure 1). {_BOXES}",
    "figure-2": "Median test performance (Figure 2).",
    "figure-3": "Best and worst test performance (Figure 3).",
    "figure-4": "Generalization error (Figure 4).",
    "figure-5": "The distance between training and test results (Figure 5). Below zero, test results are worse.",
    "curves": "Progress of the search: the mean over the runs, with its 95% interval.",
    "box": f"Final results. {_BOXES}",
    "heatmap": "The final archive of each condition's first seed. Grey bins are empty.",
    "reference": "The first condition's reference: the best objective for each bin.",
    "local-reliability": "Reliability bin by bin, averaged over the runs.",
    "share": "The share of bins that reach each objective: the mean, with its 95% interval.",
    "surface": "The problem in two dimensions.",
    "path": "The first champion among those that ate most, on its training trail.",
    "trails": "The first of the test trails.",
}


def _figure(results: Results, kind: str, options: Options) -> dict[str, Any]:
    figure, image = figure_of(results, kind, options), io.BytesIO()
    save(figure, image, "png", dpi=150)
    data = base64.b64encode(image.getvalue()).decode()
    return {"caption": _CAPTIONS[kind], "data": data, "width": round(figure.get_figwidth() * 96)}


def _leaders(tests: pd.DataFrame, runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """From each group of comparable conditions, the test between the two with the best means."""
    means, leaders = known.values_of(runs, metric).groupby(runs["condition"]).mean(), []
    for labels in known.comparable(runs).values():
        lower = known.direction(runs[runs["condition"].isin(labels)], metric) == known.LOWER
        leaders += list(means[labels].sort_values(ascending=lower).index[:2])
    return tests[tests["a"].isin(leaders) & tests["b"].isin(leaders)]


def _findings(tests: pd.DataFrame | None, runs: pd.DataFrame, metric: str) -> list[str]:
    """The comparisons in sentences; or the means, if there is nothing to compare."""
    table, sentences, lead = summary(runs, [metric]) if tests is None else tests, [], ""
    if tests is not None and len(tests) > _SHOWN_FINDINGS:
        table, lead = _leaders(tests, runs, metric), "The two leading conditions: "
    headings, rows, _ = readable(table)
    for row in (dict(zip(headings, cells, strict=True)) for cells in rows):
        interval = f" (95% interval {row['ci_low']} to {row['ci_high']})" * (row["ci_low"] != "-")
        if tests is None:
            sentences.append(f"{row['condition']}: the mean is {row['mean']}{interval}.")
        else:
            size = f" The difference is {row['difference']}{interval}." * (row["difference"] != "-")
            sentences.append(f"{lead}{row['a']} against {row['b']}: {row['verdict']}.{size}")
    return sentences


def _seed_spans(seeds: Any) -> str:
    seeds = np.unique(seeds)
    spans = np.split(seeds, 1 + np.flatnonzero(np.diff(seeds) > 1))
    return ",".join(f"{span[0]}-{span[-1]}" for span in spans)


def _commands(results: Results, name: str, studies: dict[str, Results]) -> list[str]:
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
    return [*(typed or again), f"fastqd replay {shlex.quote(name)}{''.join(sorted(functions))}"]


def _settings(results: Results) -> tuple[dict[str, Any], pd.DataFrame]:
    """The settings that all conditions share, and a table of the rest."""
    table = results.conditions()
    same = [name for name in table.columns[2:] if table[name].nunique(dropna=False) == 1]
    return {name: table[name].iloc[0] for name in same}, table.drop(columns=same)


def _content(results: Results, options: Options) -> dict[str, Any]:
    studies, everything = studies_in(results), known.runs_table(results, options.reference, options.target)
    shown = results.having(np.isin(results.column("condition"), results.present[:SHOWN_CONDITIONS]))
    table = everything[everything["condition"].isin([results.labels[index] for index in shown.present])]
    metric, findings, tests = None, [], {}
    if known.available(table):
        metric = known.resolve(table, options.metric)
        others = ("test_median", "generalization_error") if results.engine == "ant" else ("qd_score", "coverage")
        for name in dict.fromkeys([metric, *(name for name in others if name in known.available(table))]):
            with contextlib.suppress(InputError):  # there is no pair to compare
                tests[known.label_of(name)] = compare(table, name).drop(columns=["metric", "test"])
        findings = _findings(tests.get(known.label_of(metric)), table, metric)
    if "santa-fe" in studies:
        runs = studies["santa-fe"].table(programs=False)
        for name in PUBLISHED["santa-fe"].scales:
            papers = compare(runs, name, procedure="paper")
            steps = "{omnibus} (p = {omnibus_p:.2g}), then {test} tests with Bonferroni's correction"
            heading = f"{name} by the paper's procedure: {steps.format_map(papers.iloc[0].to_dict())}"
            tests[heading] = papers.loc[:, "a":"failed"]
    name = results.path.name if results.path else "results.h5"
    boxes, curves = Options(metric, options.reference, options.target), Options(reference=options.reference)
    shared, differing = _settings(results)
    return {
        "title": PUBLISHED[next(iter(studies))].title
        if studies
        else f"Results in {name}"
        if results.path
        else "Results",
        "scope": f"{counted(len(results), 'run')} of {counted(len(results.present), 'condition')}",
        "failed": results.failed,
        "first_error": everything["error"].dropna().iloc[0] if results.failed else "",
        "cut": SHOWN_CONDITIONS if len(shown) < len(results) else 0,
        "metric": metric and known.label_of(metric),
        "findings": findings,
        "studies": [
            {"published": PUBLISHED[study], "table": beside(runs, study), "claims": claims(runs, study)}
            for study, runs in studies.items()
        ],
        "figures": [
            _figure(shown, kind, boxes if kind == "box" else curves) for kind in standard_kinds(shown, options)
        ],
        "tests": tests,
        "summary": summary(everything),
        "shared": shared,
        "differing": differing,
        "provenance": pd.DataFrame(results.provenance).iloc[np.unique(results.column("sweep"))].drop(columns="id"),
        "commands": _commands(results, name, studies),
        "version": __version__,
    }


def beside_file(results_file: Path) -> Path:
    return results_file.with_name(results_file.name.removesuffix(".h5") + ".html")


def report(
    results: Results,
    out: str | PathLike[str],
    *,
    metric: str | None = None,
    reference: str | None = None,
    target: str | None = None,
) -> Path:
    """Write a page of findings, figures, tests, settings and provenance, and return its path."""
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report's name, {path.name}, must end in .html.")
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    page = templates.get_template("report.html").render(
        _content(results, Options(metric, reference, target)), readable=readable
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    return path
