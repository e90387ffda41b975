"""The command line. Commands import what they need when they run, so that --help is quick."""

import _thread
import gc
import io
import os
import sys
import threading
from typing import Annotated, Any

import typer

from fastqd.cli import ants, checking, files, reading, sweeping, timing
from fastqd.cli.settings import GroupedCommand, engines_of, with_flag_values, with_settings
from fastqd.core.errors import InputError, RunFailedError, WorkerError, WriteError
from fastqd.core.version import __version__

_FIRST_COLLECTION, _LATER_COLLECTIONS = 400_000, 10_000  # in new objects


def _version(asked: bool) -> None:
    if asked:
        print(f"fastqd {__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    """Quality-diversity and novelty search, hundreds of seeds at a time.

    To see it work: fastqd reproduce santa-fe --seeds 10
    """
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # its own is a named semaphore, which the exit after Ctrl-C would leave behind


def make_app(typed: str = "") -> typer.Typer:
    """All commands. Only the typed one gets its engines' settings, which are slow to import."""
    app = typer.Typer(
        callback=_top,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for sweep in (sweeping.reproduce, sweeping.ant, sweeping.map_elites, sweeping.run):
        app.command(cls=GroupedCommand)(with_settings(sweep, engines_of(typed) if sweep.__name__ == typed else []))
    for command in (
        *(sweeping.template, reading.summary, reading.compare, reading.rank, reading.power),
        *(reading.export, reading.plot, reading.report),
        *(files.extend, files.replay, files.merge, checking.check, ants.walk, timing.bench),
    ):
        app.command()(command)
    app.add_typer(ants.trails, name="trails")
    return app


def _fail(message: object, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)


def _repeat_lost_interrupt(unraisable: Any) -> None:
    """Python drops a Ctrl-C that lands in a callback, and LLVM makes many while it compiles."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)


def _collect_garbage_late() -> None:
    """Imports make many objects and little garbage, so the first collection waits for them to end."""

    def collect_sooner(*_: Any) -> None:
        if gc.get_threshold()[0] == _FIRST_COLLECTION:  # unless a user's file has set its own
            gc.set_threshold(_LATER_COLLECTIONS)

    gc.set_threshold(_FIRST_COLLECTION)
    gc.callbacks.append(collect_sooner)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it could not hold every label
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    sys.unraisablehook = _repeat_lost_interrupt
    _collect_garbage_late()
    try:
        arguments = sys.argv[1:]
        typed = next((word for word in arguments if not word.startswith("-")), "")
        make_app(typed)(with_flag_values(arguments, engines_of(typed)), prog_name="fastqd")
    except KeyboardInterrupt:  # before the command began
        sys.exit(130)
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
            from fastqd.functions.files import flush_open_files

            flush_open_files()
            sys.stdout.flush()
            os._exit(130)
        raise
