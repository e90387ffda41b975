"""Options that several commands share, and those made from the engines' settings."""

import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from fastqd.engines import ENGINES
from fastqd.errors import InputError
from fastqd.settings import Condition

if TYPE_CHECKING:
    from fastqd.results import Results

F = TypeVar("F", bound=Callable[..., Any])


def option(help: str, metavar: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A results file.", show_default=False)]
Seeds = Annotated[
    str | None, option("A count (500 is 0 to 499), a range (1000-1499) or a list (3,7,20-29).", "SEEDS", "--seeds")
]
Workers = Annotated[str | None, option("Runs at once. Default: the cores that this process may use.", "N")]
Scheduler = Annotated[str | None, option("Run on the Dask cluster of this scheduler.", "ADDRESS")]
Keep = Annotated[
    str | None, option("Store a built-in problem's solutions for seeds below N, or all. Default: 10.", "N")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List the runs to do, with time, memory and disk, and stop.")]
Where = Annotated[
    list[str] | None,
    option("Only these runs: a label, method=quality,combined, dimension>=10 or seed=0-9. Repeatable.", "TEST"),
]
Format = Annotated[str, option("table, csv, json, markdown or latex.", "FORMAT", "--format")]
Reference = Annotated[str | None, option("best: measure reliability against the best found in each bin.", "best")]
Target = Annotated[str | None, option("Add the evaluations needed to reach this, as in reliability=0.9.", "METRIC=X")]
Function = Annotated[list[str] | None, option("Your function again, if the runs used one. Repeatable.", "FILE.py:NAME")]

_METAVARS = {int: "N", float: "X", bool: "[true,false]"}


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def default_of(declared: dict[str, Any]) -> str:
    default = declared["default"]
    return str(declared["varies"] or (f"{default:g}" if isinstance(default, float) else str(default).lower()))


def with_settings(
    *engines: type[Condition], hidden: bool = False, extra: dict[str, Any] | None = None
) -> Callable[[F], F]:
    """Give a command an option for each setting. They arrive as text in its `**settings`."""

    def decorate(command: F) -> F:
        options = dict(extra or {})
        for engine in engines:
            for key, declared in engine.declared().items():
                text = f"{declared['help']} Default: {default_of(declared)}."
                metavar = _METAVARS.get(type(declared["default"]), "NAME" if key != "bins" else "NxN")
                options[key] = Annotated[list[str] | None, option(text, metavar, flag(key), hidden=hidden)]
            if "params" in engine.model_fields:
                text = "A parameter of your function, as in noise=0.1,0.5. Repeatable."
                options["param"] = Annotated[list[str] | None, option(text, "NAME=X", hidden=hidden)]
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for key, kind in options.items()
        ]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ |= options
        return command

    return decorate


def given_settings(settings: dict[str, list[str] | None]) -> dict[str, Any]:
    """The settings that were typed. An option typed twice is a list, like one with commas."""
    given: dict[str, Any] = {key: ",".join(values) for key, values in settings.items() if values and key != "param"}
    for text in settings.get("param") or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (equals and name):
            raise InputError(f"--param {text} needs a name and a value, as in noise=0.1.")
        parameters = given.setdefault("params", {})
        parameters[name] = f"{parameters[name]},{value}" if name in parameters else value
    return given


def with_flag_values(arguments: list[str]) -> list[str]:
    """A true-or-false setting may stand alone, as a flag, or take a list like any other."""
    flags = {
        flag(key) for engine in ENGINES.values() for key, each in engine.declared().items() if each["default"] is False
    }
    return [
        f"{word}=true"
        if word in flags and not re.match(r"(?i)(true|false|yes|no|on|off|0|1)(,|$)", following)
        else word
        for word, following in zip(arguments, [*arguments[1:], ""], strict=False)
    ]


def selected(file: Path, where: list[str] | None, **functions: Any) -> "Results":
    from fastqd.api import load

    return load(file, **functions).where(*where or ())


def this_command() -> str:
    from fastqd.sweeps.provenance import public_command

    return public_command(sys.argv[1:])
