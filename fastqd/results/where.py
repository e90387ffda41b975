"""Picking runs by their settings, labels or seeds: the language of `--where`."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from fastqd.core.errors import InputError, NoRunsError, unknown
from fastqd.core.parsing import keyword
from fastqd.core.records import Array, Description, Scalar
from fastqd.core.seeds import parse_seeds
from fastqd.core.settings import plain
from fastqd.store.tasks import NAMES_OF_TASKS, task_id

_ORDERS: dict[str, Any] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TEST = re.compile(r"\s*([\w-]+)\s*(<=|>=|!=|==?|<|>)\s*(.*?)\s*", re.DOTALL)


class Selectable(Protocol):
    """What the tests need of results."""

    labels: list[str]
    settings: list[dict[str, Scalar]]
    descriptions: list[Description]

    def __len__(self) -> int: ...
    def column(self, name: str) -> Array: ...
    def column_of(self, setting: str) -> str: ...


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except TypeError, ValueError:
        return None


def _parts(value: Any) -> list[float | str]:
    """Numbers that are joined by x count by their values, so that 0.1x20 is 0.1x20.0."""
    numbers = [number for part in str(value).split("x") if (number := _number(part)) is not None]
    return [*numbers] if len(numbers) == str(value).count("x") + 1 > 1 else [keyword(value)]


def _equal(value: Any, wanted: Any) -> bool:
    if isinstance(value, bool | str):
        return _parts(value) == _parts(plain(wanted))
    return value is not None and value == _number(wanted)


def _among(values: list[Any], wanted: Any) -> Array:
    """A label may hold commas, so the whole text is tried before its parts, and exactly before loosely."""
    if isinstance(wanted, str) and wanted in values:
        return np.array([value == wanted for value in values])
    choices = (
        [wanted, *wanted.split(",")] if isinstance(wanted, str) else wanted if isinstance(wanted, list) else [wanted]
    )
    return np.array([any(_equal(value, choice) for choice in choices) for value in values])


def has_parts(parts: Iterable[str], wanted: str) -> bool:
    """Whether each of the comma-separated parts of `wanted` is among these parts of a label."""
    return set(map(keyword, wanted.split(","))) <= set(map(keyword, parts))


def _label_parts(results: Selectable) -> Iterator[list[str]]:
    """Each label's parts, and the name of its task, which another tool's label may leave out."""
    for label, settings in zip(results.labels, results.settings, strict=True):
        yield [*label.split(","), *(str(settings[key]) for key in NAMES_OF_TASKS if key in settings)]


def _passing(results: Selectable, key: str, relation: str, wanted: Any) -> Array:
    limit = _number(wanted)
    if relation in _ORDERS and limit is None:
        raise InputError(f"{key} {relation} needs a number, not {wanted!r}.")
    if key in ("seed", "seeds"):
        seeds = results.column("seed")
        if relation in _ORDERS:
            return np.asarray(_ORDERS[relation](seeds, limit))
        listed = wanted.split(",") if isinstance(wanted, str) else wanted if isinstance(wanted, Iterable) else [wanted]
        return np.isin(seeds, parse_seeds(listed), invert=relation == "!=")
    columns: dict[str, list[Any]] = {
        "condition": results.labels,
        "condition_id": [description.id for description in results.descriptions],
        "task_id": [task_id(description) for description in results.descriptions],
        "name": [description.name for description in results.descriptions],
    }
    keys = list(dict.fromkeys(name for settings in results.settings for name in settings))
    key = {results.column_of(name): name for name in keys}.get(key, key)
    key = key if key in keys else key.lower().replace("-", "_")
    if key not in columns and key not in keys:
        raise unknown("setting", key, [*columns, "seed", *keys])
    values: list[Any] = list(columns.get(key) or [settings.get(key) for settings in results.settings])
    if relation in _ORDERS:
        passes = np.array([isinstance(value, int | float) and _ORDERS[relation](value, limit) for value in values])
    else:
        passes = _among(values, wanted)
        if key == "condition" and not passes.any():
            passes = _among(columns["name"], wanted)
        if key == "condition" and not passes.any():
            passes = np.array([has_parts(parts, str(wanted)) for parts in _label_parts(results)])
        if not passes.any() and relation != "!=":
            raise unknown(
                key, str(wanted), list(dict.fromkeys(str(value) for value in values if value is not None))[:24]
            )
        passes ^= relation == "!="
    return passes[results.column("condition")]


def matching(results: Selectable, tests: Iterable[str], values: Mapping[str, Any]) -> Array:
    """A flag for each run: whether it passes every test. A test without an operator is a label."""
    mask = np.ones(len(results), bool)
    asked = [(key, "=", wanted) for key, wanted in values.items()]
    for test in tests:
        parsed = None if test in results.labels else _TEST.fullmatch(test)
        asked.append((parsed[1], parsed[2], parsed[3]) if parsed else ("condition", "=", test))
    for key, relation, wanted in asked:
        mask &= _passing(results, key, relation, wanted)
    if not mask.any():
        wanted = " and ".join(f"{key}{relation}{value}" for key, relation, value in asked)
        either = "; for either, write a comma list" * (len({key for key, _, _ in asked}) < len(asked))
        raise InputError(f"No run has {wanted}{either}.") if asked else NoRunsError()
    return mask
