"""The command that measures speed."""

from pathlib import Path
from typing import Annotated

import typer

from fastqd.cli.options import Workers, option


def bench(
    out: Annotated[Path | None, option("Write the figures to this JSON file.", "FILE", "--out", "-o")] = None,
    compare: Annotated[Path | None, option("Show each figure's ratio to that in an earlier file.", "FILE")] = None,
    workers: Workers = None,
    seconds: Annotated[float, typer.Option(help="Time spent on each figure.", metavar="X", min=0, max=60)] = 0.5,
) -> None:
    """Measure speed and memory on this machine, in under a minute.

    Methods run at their default settings, on one core. The sweeps are of quality runs.
    """
    from fastqd.cli import measuring
    from fastqd.core.outputs import check_replaceable, written_whole
    from fastqd.sweeps.provenance import processor, versions
    from fastqd.sweeps.workers import worker_count

    earlier, cores = measuring.read_figures(compare) if compare else {}, worker_count(workers)
    if out:
        check_replaceable(out, measuring.is_bench_file)
    print(f"{processor()}; {versions()}\n")
    figures = []
    for figure in measuring.measure(seconds, cores):
        before = earlier.get((figure.name, figure.unit))
        ratio = f"{figure.value / before:.2f} times the earlier figure" if before else ""
        print(f"{figure.name:27} {figure.value:15,.{int(figure.value < 1000)}f} {figure.unit:14} {ratio}".rstrip())
        figures.append(figure)
    if out:
        with written_whole(out, measuring.is_bench_file) as stream:
            stream.write(f"{measuring.as_json(figures)}\n".encode())
