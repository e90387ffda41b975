"""Commands that start sweeps."""

import inspect
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fastqd.cli.options import DryRun, Keep, Scheduler, Seeds, Timeout, Workers, option, this_command
from fastqd.cli.settings import given_settings
from fastqd.core.errors import RunFailedError
from fastqd.core.notes import counted, in_bytes, note
from fastqd.studies import STUDIES, study_file, study_name

if TYPE_CHECKING:
    from fastqd.results.results import Results
    from fastqd.sweeps.experiment import Experiment
    from fastqd.sweeps.plan import Plan

DEFAULT_SEEDS = 10
_LISTED_CONDITIONS = 50

Out = Annotated[
    Path | None,
    option("The results file; a sweep adds the runs that it lacks. Default: NAME.h5.", "FILE", "--out", "-o"),
]
Study = Annotated[str, typer.Argument(metavar="STUDY", help=", ".join(STUDIES), show_default=False)]


def _preview(plan: Plan, out: Path, workers: Any) -> None:
    import pandas as pd
    from tqdm import tqdm

    from fastqd.analysis.tables import writer
    from fastqd.store.labels import labels_of
    from fastqd.sweeps.coordinator import consult, journals_for
    from fastqd.sweeps.slow.pace import budget_of
    from fastqd.sweeps.workers import worker_count

    size, count = consult(plan, out), worker_count(workers)
    left = [len(entry.seeds) for entry in plan.entries]
    labels = labels_of([entry.description for entry in plan.entries])
    print(
        writer("table")(pd.DataFrame({"condition": labels, "done": [len(plan.seeds) - n for n in left], "to do": left}))
    )
    plan.check_room(count, out, size)
    plan.find_slow(journals_for(plan, out))
    plan.check_room(count, out, size)
    seconds, disk = plan.seconds(count), plan.disk() + plan.journals_disk()
    print(
        f"{counted(plan.remaining, 'run')} to do for {out}: about {tqdm.format_interval(seconds + 0.999)} on "
        f"{counted(count, 'worker')}, {in_bytes(plan.memory(count))} of memory and {in_bytes(disk)} of disk."
    )
    if pilots := [pilot for entry in plan.pending if entry.seconds and (pilot := entry.condition.pilot())]:
        print(f"A pilot search of {budget_of(pilots[0]):,} evaluations comes first, to find the open ranges.")


def execute(plan: Plan, out: Path, workers: Any, scheduler: str | None, dry_run: bool) -> Results:
    """Carry out a plan, and return the runs of its conditions and seeds."""
    import numpy as np

    from fastqd.api.sweeping import carry_out, report_failures, results_path
    from fastqd.sweeps.coordinator import Where

    if dry_run:
        _preview(plan, results_path(out), workers)
        raise typer.Exit
    results = carry_out(plan, out, Where(workers, scheduler), this_command(), progress=True)
    planned = {entry.description.id for entry in plan.entries}
    ours = np.array([description.id in planned for description in results.descriptions])
    note(f"{out} holds {counted(len(results), 'run')} of {counted(len(results.present), 'condition')}.")
    own = results.having(ours[results.column("condition")] & np.isin(results.column("seed"), plan.seeds))
    if failures := report_failures(results, plan):
        show_outcome(own)
        raise RunFailedError(failures)
    return own


def show_outcome(results: Results) -> None:
    from fastqd.analysis.run_table import RunTable
    from fastqd.analysis.summaries import summary_of
    from fastqd.analysis.tables import writer

    if len(results.present) <= _LISTED_CONDITIONS:
        runs = RunTable(results)
        sys.stdout.write(writer("table")(summary_of(runs, runs.headlines())))


def _sweep(
    experiment: Experiment, name: str, seeds: str | None, out: Path | None, keep: str | None, timeout: Any, *how: Any
) -> Results:
    from fastqd.api.sweeping import keep_count
    from fastqd.core.seeds import parse_seeds
    from fastqd.sweeps.plan import Plan
    from fastqd.sweeps.workers import timeout_seconds

    chosen = next(value for value in (seeds, experiment.seeds, DEFAULT_SEEDS) if value is not None)
    kept = keep_count(experiment.keep if keep is None else keep)
    plan = Plan(experiment.conditions, parse_seeds(chosen), kept, timeout_seconds(timeout))
    return execute(plan, out or experiment.out or Path(f"{name}.h5"), *how)


def _engine_command(name: str, help: str, without: str = "") -> Any:
    def command(
        seeds: Seeds = None,
        out: Out = None,
        workers: Workers = None,
        scheduler: Scheduler = None,
        keep: Keep = None,
        timeout: Timeout = None,
        dry_run: DryRun = False,
        **settings: Any,
    ) -> None:
        from fastqd.sweeps.engines import ENGINES
        from fastqd.sweeps.experiment import Experiment, choices_of, expand

        experiment = Experiment(expand(ENGINES[name], {"": choices_of(ENGINES[name], given_settings(settings))}))
        show_outcome(_sweep(experiment, name, seeds, out, keep, timeout, workers, scheduler, dry_run))

    offered = [each for each in inspect.signature(command).parameters.values() if each.name != without]
    command.__signature__ = inspect.Signature(offered)  # type: ignore[attr-defined]
    command.__name__ = name
    command.__doc__ = (
        f"{help}\n\nA comma list in any setting makes a grid of conditions. The default is {DEFAULT_SEEDS} seeds."
    )
    return command


ant = _engine_command("ant", "Evolve ants on a trail of food.", without="keep")
map_elites = _engine_command("map-elites", "Run MAP-Elites on a built-in problem or your own.")


def run(
    experiment: Annotated[Path, typer.Argument(metavar="EXPERIMENT.toml", show_default=False)],
    seeds: Seeds = None,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    keep: Keep = None,
    timeout: Timeout = None,
    dry_run: DryRun = False,
    **settings: Any,
) -> None:
    """Run an experiment file.

    Any option of `fastqd ant` or `fastqd map-elites` overrides the file. `fastqd template` prints one to start from.
    """
    from fastqd.sweeps.experiment import read_experiment

    planned = read_experiment(experiment, given_settings(settings))
    show_outcome(_sweep(planned, experiment.stem, seeds, out, keep, timeout, workers, scheduler, dry_run))


def reproduce(
    study: Study,
    seeds: Seeds = None,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    keep: Keep = None,
    timeout: Timeout = None,
    dry_run: DryRun = False,
    report: Annotated[bool, typer.Option(help="Write an HTML report beside the results file.")] = True,
    **settings: Any,
) -> None:
    """Run a paper's study, and set the results beside its figures.

    Any option of `fastqd ant` or `fastqd map-elites` overrides the study's setting.
    """
    from fastqd.sweeps.experiment import read_experiment

    study, changes = study_name(study), given_settings(settings)
    results = _sweep(
        read_experiment(study_file(study), changes), study, seeds, out, keep, timeout, workers, scheduler, dry_run
    )

    from fastqd.analysis.tables import writer
    from fastqd.studies.published import PUBLISHED, beside

    published = PUBLISHED[study]
    changed = f" These runs change {', '.join(changes)}; the published figures do not." * bool(changes)
    print(
        f"{published.title}\n{published.caption}{changed}\n\n{writer('table')(beside(results, study))}",
        end="",
        flush=True,
    )
    if report:
        from fastqd.reporting import page

        print(f"\nReport: {page.report(results, page.beside_file(out or Path(study)))}")


def template(study: Study = "rastrigin") -> None:
    """Print a study's experiment file, to start your own from."""
    sys.stdout.write(study_file(study).read_text("utf-8"))
