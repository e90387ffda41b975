"""Running the file in "file.py:name", so that its helper modules are its own and are never stale."""

import contextlib
import contextvars
import importlib
import linecache
import sys
import threading
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any

from fastqd.core.errors import InputError, unknown
from fastqd.core.settings import path_of, read_text
from fastqd.functions.origins import is_users, location_of
from fastqd.functions.tracebacks import one_line

HOME = "__fastqd_home__"  # the global in which a loaded file keeps its `Home`

# Held by whoever changes what the whole process shares: its modules, or the state of `np.random`.
PROCESS_LOCK = threading.RLock()

_loaded: contextvars.ContextVar[dict[Path, types.ModuleType] | None] = contextvars.ContextVar("loaded", default=None)


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> types.CodeType:
        """Python's cached bytecode misses an edit that keeps a file's size and comes within the same second."""
        linecache.checkcache(self.path)
        return self.source_to_code(self.get_data(self.path), self.path)


class _SourceFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader) and is_users(spec.origin):
            spec.loader = _SourceLoader(name, spec.origin)
            return spec
        return None


def _users_file(module: Any) -> Path | None:
    location = location_of(getattr(module, "__dict__", {}))
    return Path(location) if location and is_users(location) else None


@dataclass
class Home:
    """Where some of the user's code finds its helper modules, and the ones that it has imported."""

    folders: list[str]
    modules: dict[str, types.ModuleType] = field(default_factory=dict)

    def _namesakes(self) -> list[str]:
        """The user's modules from other folders that have taken the name of one in these."""
        found = []
        for name, module in list(sys.modules.items()):
            if "." not in name and name != "__main__" and self.folders and _users_file(module):
                spec = PathFinder.find_spec(name, self.folders)
                if spec and spec.origin != getattr(module, "__file__", None):
                    found += [each for each in list(sys.modules) if each.partition(".")[0] == name]
        return found

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Let imports find this home's modules, after installed packages. Afterwards no other code sees them."""
        with PROCESS_LOCK:
            path, before = sys.path[:], sys.modules.copy()
            for name in self._namesakes():
                del sys.modules[name]
            sys.modules.update(self.modules)
            sys.path[:] = sorted([*self.folders, *path], key=lambda entry: is_users(str(entry)))
            sys.meta_path.insert(sys.meta_path.index(PathFinder), _SourceFinder)
            try:
                yield
            finally:
                sys.meta_path.remove(_SourceFinder)
                self.folders += [str(Path(each).resolve()) for each in sys.path if each not in [*self.folders, *path]]
                sys.path[:] = path
                for name in [name for name, module in list(sys.modules.items()) if module is not before.get(name)]:
                    file = _users_file(sys.modules[name])
                    if file and any(file.is_relative_to(folder) for folder in self.folders):
                        self.modules[name] = sys.modules[name]
                for name in self.modules:
                    sys.modules.pop(name, None)
                sys.modules.update({name: module for name, module in before.items() if name not in sys.modules})


def _module_name(path: Path) -> str:
    """The file's own name, by which other processes can import it, unless an installed module has that."""
    installed = [entry for entry in sys.path if not is_users(str(entry))]
    taken = path.stem in sys.stdlib_module_names or PathFinder.find_spec(path.stem, installed)
    return f"_fastqd_{path.stem}" if taken or not path.stem.isidentifier() or path.stem == "__main__" else path.stem


def run_file(path: Path) -> types.ModuleType:
    source = read_text(path, "Python file", 1 << 24)
    module = types.ModuleType(_module_name(path))
    home = Home([str(path.parent)], {module.__name__: module})
    vars(module).update({"__file__": str(path), HOME: home})
    linecache.checkcache(str(path))
    importlib.invalidate_caches()
    try:
        with home.entered():
            exec(compile(source, path, "exec"), vars(module))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Running {path.name} failed with {one_line(error)}.") from error
    return module


@contextlib.contextmanager
def loading_each_file_once() -> Iterator[None]:
    """Functions that come from one file then share its globals, as they would in Python."""
    token = _loaded.set({} if _loaded.get() is None else _loaded.get())
    try:
        yield
    finally:
        _loaded.reset(token)


def import_object(reference: str) -> Any:
    """Run the file in "file.py:name" and return its object of that name."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"Name the function after its file, as in {reference.rstrip(':')}:my_function.")
    path, loaded = path_of(file).resolve(), _loaded.get()
    module = (loaded or {}).get(path) or run_file(path)
    if loaded is not None:
        loaded[path] = module
    if name not in vars(module):
        raise unknown(f"function in {file}", name, [key for key, value in vars(module).items() if callable(value)])
    return vars(module)[name]
