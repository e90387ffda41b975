"""Copying a function that the user has compiled with Numba."""

from typing import Any


def recipe_of(dispatcher: Any, name: str) -> Any:
    """How to unpickle it with the rest of the user's code. Numba's own recipe would pickle that code a second time.

    Each process makes one dispatcher for a `name`, and so compiles it once. It has no disk cache, which would
    not notice an edit to a global or to a helper in another file.
    """
    return _rebuilt, (type(dispatcher), dispatcher._reduce_states() | {"uuid": name})


def _rebuilt(kind: Any, states: dict[str, Any]) -> Any:
    return kind._rebuild(**states)
