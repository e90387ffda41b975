"""Commands for single programs and trails."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fastqd.cli.options import option
from fastqd.core.errors import InputError
from fastqd.core.notes import counted
from fastqd.core.outputs import written_whole

trails = typer.Typer(help="List, show and generate trails.", rich_markup_mode=None)

Picture = Annotated[Path | None, option("Also draw it, to a .png, .svg or .pdf file.", "FILE", "--plot")]


def _draw_sheet(grounds: Any, path: Path | None) -> None:
    if path:
        from fastqd.plot import figures, files

        files.save(figures.trail_sheet(grounds), path)


def walk(
    program: Annotated[
        str,
        typer.Argument(
            metavar="PROGRAM", help="In lil-gp's or DEAP's notation; - reads standard input.", show_default=False
        ),
    ],
    trail: Annotated[str, option("A built-in name or a file. Default: santa-fe.", "NAME")] = "santa-fe",
    steps: Annotated[str, option("Actions that the ant may take. Default: 400.", "N")] = "400",
    plot: Annotated[Path | None, option("Draw the path, to a .png, .svg, .pdf or animated .gif file.", "FILE")] = None,
) -> None:
    """Walk one program on a trail, and count its food."""
    from fastqd.ant import trial

    text = sys.stdin.buffer.read().decode(errors="replace") if program == "-" else program
    result = trial.walk(text, trail, steps)
    pellets, taken = counted(len(result.trail.cells), "pellet"), counted(len(result.path) - 1, "step")
    print(f"{result.food} of {pellets} in {taken}" + f", the last at step {result.last_meal}" * bool(result.food))
    if plot:
        from fastqd.plot import animation, figures, files

        if files.image_type(plot, (*files.IMAGE_TYPES, "gif")) == "gif":
            animation(result, plot)
        else:
            files.save(figures.walk_figure(result), plot)


@trails.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_trails()


@trails.command("list")
def list_trails() -> None:
    """The built-in trails."""
    from fastqd.ant.trail import BUILT_IN, load_trail

    for trail in map(load_trail, BUILT_IN):
        print(f"{trail.name:10} {f'{trail.width}x{trail.height}':>7} {len(trail.cells):4} pellets")


@trails.command()
def show(
    trail: Annotated[str, typer.Argument(metavar="TRAIL", help="A built-in name or a file.", show_default=False)],
    plot: Picture = None,
) -> None:
    """Print a trail as fastqd reads it, in lil-gp's form."""
    from fastqd.ant.trail import load_trail

    ground = load_trail(trail)
    sys.stdout.write(ground.text)
    _draw_sheet([ground], plot)


@trails.command()
def generate(
    count: Annotated[str, option("Trails to make. Default: 100.", "N")] = "100",
    seed: Annotated[str, option("Default: 0, which gives the study's test trails.", "N")] = "0",
    out: Annotated[
        Path | None, option("Write a file for each to this folder. Default: print them.", "FOLDER", "--out", "-o")
    ] = None,
    plot: Picture = None,
) -> None:
    """Make random test trails like Santa Fe."""
    from fastqd.ant.settings import AntGP

    tests = AntGP(test_count=count, test_seed=seed).tests
    if out is None:
        sys.stdout.write(tests.identity)
    else:
        files = {out / f"test-{index:04}.trl": trail.text for index, trail in enumerate(tests.trails)}
        for path, text in files.items():
            if path.exists() and path.read_bytes() != text.encode():
                raise InputError(f"{path} exists and holds something else; name another folder.")
        for path, text in files.items():
            if not path.exists():
                with written_whole(path) as stream:
                    stream.write(text.encode())
        print(f"{counted(len(files), 'trail')} in {out}")
    _draw_sheet(tests.trails, plot)
