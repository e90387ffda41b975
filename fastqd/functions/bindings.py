"""Conditions that are made in a loop over a global.

Python looks a global up when the function is called, so all of them would get the loop's last value. To give each
its own, a function remembers what its names were bound to when it was declared, and when its condition was made.
"""

import contextlib
import inspect
import types
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fastqd.functions.code import uses_of
from fastqd.functions.origins import is_users_module


class Binding(NamedTuple):
    holder: dict[str, Any] | types.CellType  # a module's globals, or a variable of an enclosing function
    name: str
    value: Any


Bindings = dict[tuple[int, str], Binding]  # by the holder's id, and the name


def _direct_bindings(function: Any) -> Iterator[Binding]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not yet assigned
            yield Binding(cell, name, cell.cell_contents)
    for chain in uses_of(function.__code__).globals:
        namespace = function.__globals__
        for name in chain:
            if name in namespace:
                yield Binding(namespace, name, namespace[name])
            if not (inspect.ismodule(namespace.get(name)) and is_users_module(namespace := vars(namespace[name]))):
                break


def bindings_of(function: Any) -> Bindings:
    """What the names that a function and its helpers use stand for now."""
    found: Bindings = {}
    waiting = [function]
    while waiting:
        if inspect.isfunction(each := waiting.pop()) and is_users_module(each.__globals__):
            for binding in _direct_bindings(each):
                if found.setdefault((id(binding.holder), binding.name), binding) is binding:
                    waiting.append(binding.value)
    return found


def differing(moments: Sequence[Bindings]) -> set[tuple[int, str]]:
    """The names that stood for other things at some of these moments than at others."""
    values = defaultdict(set)
    for bindings in moments:
        for key, binding in bindings.items():
            values[key].add(id(binding.value))
    return {key for key, seen in values.items() if len(seen) > 1}


def _exchange(binding: Binding) -> Binding:
    holder, name, value = binding
    if isinstance(holder, dict):
        holder[name], value = value, holder.get(name)
    else:
        holder.cell_contents, value = value, holder.cell_contents
    return Binding(holder, name, value)


@contextlib.contextmanager
def restored(bindings: Bindings) -> Iterator[None]:
    """Bind the names as they were, for a while."""
    present = [_exchange(binding) for binding in bindings.values()]
    try:
        yield
    finally:
        for binding in present:
            _exchange(binding)
