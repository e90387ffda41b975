"""Packing a user's function for a process that shares no disk with this one."""

import contextlib
import dis
import functools
import importlib
import io
import linecache
import marshal
import pickle
import sys
import types
from pathlib import Path
from typing import Any

import cloudpickle

from fastqd.functions.tracebacks import is_users

_lent: set[str] = set()  # modules that came in a payload; a later one may bring them edited


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle drops the file names of code. Tracebacks need them, and the files' lines."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.lines: dict[str, list[str]] = {}

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, types.CodeType):
            return super().reducer_override(value)
        if value.co_filename not in self.lines:
            self.lines[value.co_filename] = linecache.getlines(value.co_filename)
        return marshal.loads, (marshal.dumps(value, 2),)  # version 2 gives the same bytes every time


def _local_modules(function: Any) -> dict[str, types.ModuleType]:
    """The user's imported modules in the function's folder or the working one."""
    folders = str(Path(function.__code__.co_filename).absolute().parent), str(Path.cwd())
    return {
        name: module
        for name, module in list(sys.modules.items())
        if isinstance(module, types.ModuleType)
        and isinstance(path := vars(module).get("__file__"), str)
        and path.startswith(folders)
        and path.endswith(".py")
        and name == module.__name__ != "__main__"
        and is_users(path)
    }


def pack(function: Any, attributes: dict[str, Any]) -> bytes:
    """The function, the variables that it uses and its local modules, as they are now."""
    imported = [step.argval for step in dis.get_instructions(function) if step.opname == "IMPORT_NAME"]
    for name in imported:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    local, stream = _local_modules(function), io.BytesIO()
    with contextlib.ExitStack() as undo:
        for name in local.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(local[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, local[name])
        pickler = _Pickler(stream)
        pickler.dump((attributes | {"function": function}, {name: local[name] for name in imported if name in local}))
    return stream.getvalue() + pickle.dumps(pickler.lines)


@functools.lru_cache(maxsize=16)
def unpack(kind: type, payload: bytes) -> Any:
    """One object for each payload, so that a process compiles it once."""
    stream = io.BytesIO(payload)
    (attributes, modules), files = pickle.load(stream), pickle.load(stream)
    for name, module in modules.items():
        if name in _lent or name not in sys.modules:
            _lent.add(name)
            sys.modules[name] = module
    for name, lines in files.items():
        if not Path(name).exists():
            linecache.cache[name] = (0, None, lines, name)
    unpacked: Any = object.__new__(kind)
    vars(unpacked).update(attributes, payload=payload)
    return unpacked
