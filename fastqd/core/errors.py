"""The exceptions that fastqd raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is one sentence that says why."""


class NoRunsError(InputError):
    def __str__(self) -> str:
        return "There are no finished runs yet."


class RunFailedError(Exception):
    """A user's function failed during a run. The message holds its traceback and its input."""


class NeedsPythonError(Exception):
    """A compiled function may not give what Python gives. The arguments are its name and the reason."""


class UntrueTapeError(NeedsPythonError):
    """The same for a traced function, which Numba may yet compile."""


class WriteError(Exception):
    """A results file could not be written. What was saved before is whole."""

    def __init__(self, path: object, cause: OSError) -> None:
        super().__init__(f"Cannot write {path}: {cause.strerror}; the runs saved earlier are whole.")


class WorkerError(Exception):
    """A worker died, or cannot run this sweep."""


class StoppedError(Exception):
    """A run was told to stop before it finished."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one or else all of them."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    separator = "; " if any("," in each for each in names) else ", "
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {separator.join(names)}."
    return InputError(f"Unknown {kind} {name!r}; {hint}")
