"""Options made from the engines' settings."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, cast

from fastqd.cli.options import option
from fastqd.core.errors import InputError

if TYPE_CHECKING:
    from fastqd.core.settings import Condition

Command = Callable[..., None]

_METAVARS = {int: "N", float: "X", bool: "[true,false]"}


def engines_of(command: str) -> list[type["Condition"]]:
    """The engines whose settings a command takes."""
    if command not in ("ant", "map-elites", "run", "reproduce"):
        return []
    from fastqd.sweeps.engines import ENGINES

    return [ENGINES[command]] if command in ENGINES else list(ENGINES.values())


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def default_of(declared: dict[str, Any]) -> str:
    default = declared["default"]
    return str(declared["varies"] or (f"{default:g}" if isinstance(default, float) else str(default).lower()))


def with_settings(command: Command, engines: Sequence[type["Condition"]]) -> Command:
    """The command with an option for each setting. They arrive as text in its `**settings`.

    Its help lists them only if they are of one engine.
    """
    options, hidden = {}, len(engines) > 1
    for engine in engines:
        for key, declared in engine.declared().items():
            text = f"{declared['help']} Default: {default_of(declared)}."
            metavar = _METAVARS.get(type(declared["default"]), "NAME" if key != "bins" else "NxN")
            options[key] = Annotated[list[str] | None, option(text, metavar, flag(key), hidden=hidden)]
        if "params" in engine.model_fields:
            text = "A parameter of your function, as in noise=0.1,0.5. Repeatable."
            options["param"] = Annotated[list[str] | None, option(text, "NAME=X", hidden=hidden)]
    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    added = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for key, kind in options.items()
    ]
    extended: Any = functools.wraps(command)(lambda **given: command(**given))
    extended.__signature__ = inspect.Signature(own + added)
    extended.__annotations__ = command.__annotations__ | options
    return cast(Command, extended)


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


def with_flag_values(arguments: list[str], engines: Sequence[type["Condition"]]) -> list[str]:
    """A true-or-false setting may stand alone, as a flag, or take a list like any other."""
    flags = {flag(key) for engine in engines for key, each in engine.declared().items() if each["default"] is False}
    return [
        f"{word}=true"
        if word in flags and not re.match(r"(?i)(true|false|yes|no|on|off|0|1)(,|$)", following)
        else word
        for word, following in zip(arguments, [*arguments[1:], ""], strict=False)
    ]
