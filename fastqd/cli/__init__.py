"""The command line. Commands import what they need when they run, so that --help is quick."""

import _thread
import atexit
import gc
import os
import sys
import threading
from typing import Annotated, Any

import typer

from fastqd.cli import ants, files, reading, sweeping, timing
from fastqd.cli.options import with_flag_values
from fastqd.errors import InputError, RunFailedError, WorkerError, WriteError
from fastqd.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in (
    *(sweeping.reproduce, sweeping.ant, sweeping.map_elites, sweeping.run, sweeping.template),
    *(reading.summary, reading.compare, reading.export, reading.plot, reading.report),
    *(files.extend, files.replay, files.merge, ants.walk, timing.bench),
):
    app.command()(_command)
app.add_typer(ants.trails, name="trails")


def _version(asked: bool) -> None:
    if asked:
        print(f"fastqd {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    """Quality-diversity and novelty search, hundreds of seeds at a time.

    To see it work: fastqd reproduce santa-fe --seeds 10
    """


def _fail(message: object, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)


def _repeat_lost_interrupt(unraisable: Any) -> None:
    """Python drops a Ctrl-C that lands in a callback, and LLVM makes many while it compiles."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)


def main() -> None:
    sys.unraisablehook = _repeat_lost_interrupt
    gc.set_threshold(10_000)  # imports make many objects and little garbage; more would keep the compiler's
    atexit.register(gc.freeze)  # skips the last collections, unless a user's file is run
    try:
        app(with_flag_values(sys.argv[1:]), prog_name="fastqd")
    except InputError as error:
        _fail(error, 2)
    except (RunFailedError, WorkerError, WriteError) as error:
        _fail(error, 1)
    except OSError as error:
        _fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1)
    except MemoryError:
        _fail("Memory ran out; the runs saved earlier are whole. Use fewer workers or smaller settings.", 1)
    except SystemExit as leaving:
        if leaving.code == 130:  # Ctrl-C: all is saved, so do not wait for a thread inside a user's function
            sys.stdout.flush()
            os._exit(130)
        raise
