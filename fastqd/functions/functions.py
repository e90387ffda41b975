"""Finding a user's function, and telling it from others."""

import ast
import atexit
import functools
import gc
import inspect
import linecache
import sys
import textwrap
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Self

from fastqd.core.errors import InputError, unknown
from fastqd.core.records import Array, text_array
from fastqd.core.settings import Stored, path_of, read_text
from fastqd.functions.shipping import pack, unpack
from fastqd.functions.tracebacks import one_line


def import_object(reference: str) -> Any:
    """Run the file in "file.py:name" and return its object of that name."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"Name the function after its file, as in {reference.rstrip(':')}:my_function.")
    path = path_of(file).resolve()
    source = read_text(path, "Python file", 1 << 24)
    module = types.ModuleType(f"_fastqd_user_{path.stem}")
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for its helper modules, also those imported when it is called
    linecache.checkcache(str(path))
    atexit.unregister(gc.freeze)  # the files that it leaves open must be closed at exit
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Running {file} failed with {one_line(error)}.") from error
    finally:
        del sys.modules[module.__name__]
    gc.collect(0)  # Python loses the buffer of an open file that becomes garbage before any collection has seen it
    if name not in vars(module):
        raise unknown(f"function in {file}", name, [key for key, value in vars(module).items() if callable(value)])
    return vars(module)[name]


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


def _bytecode(code: types.CodeType) -> str:
    constants = [_bytecode(c) if isinstance(c, types.CodeType) else repr(c) for c in code.co_consts]
    return f"{code.co_code.hex()} {code.co_names} {constants}"


class UserFunction(Stored):
    """A plain function as the value of a setting."""

    def __init__(self, function: Callable[..., Any], compile: bool = True) -> None:
        self.function: Any = getattr(function, "py_func", function)
        if not inspect.isfunction(self.function):
            raise InputError(f"{function!r} is not a plain function; call it from one written with def.")
        self.name = self.function.__name__
        self.compile = compile
        self.payload: bytes | None = None  # once captured
        self.compiled: Any = None
        self.stages: dict[Hashable, Any] = {}
        try:
            self.source = textwrap.dedent(inspect.getsource(self.function))
        except OSError:  # typed at a prompt that keeps no source
            self.source = ""
        self.code = self._normal_code()

    def _normal_code(self) -> str:
        """The function without its name, decorators, docstring, comments and layout."""
        try:
            (tree,) = ast.parse(self.source).body
        except (SyntaxError, ValueError):
            tree = None
        if not isinstance(tree, ast.FunctionDef):
            return _bytecode(self.function.__code__)
        tree.name, tree.decorator_list = "f", []
        tree.body = tree.body[ast.get_docstring(tree) is not None :]
        return ast.unparse(tree)

    @classmethod
    def of(cls, value: Any) -> "UserFunction":
        value = import_object(value) if isinstance(value, str) else value
        return value if isinstance(value, UserFunction) else cls(value)

    def accepts(self, *arguments: Any, **keywords: Any) -> bool:
        try:
            inspect.signature(self.function).bind(*arguments, **keywords)
        except TypeError:
            return False
        return True

    @functools.cached_property
    def keywords(self) -> dict[str, Any]:
        """The arguments after the first, with their defaults."""
        arguments = list(inspect.signature(self.function).parameters.values())[1:]
        return {a.name: a.default for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)}

    @property
    def identity(self) -> str:
        # Functions from one factory share their code, and differ in the plain values that they close over.
        cells = [cell.cell_contents for cell in self.function.__closure__ or ()]
        plain = [value for value in cells if isinstance(value, bool | int | float | str)]
        return f"{self.code}\n{plain}"

    @property
    def portable(self) -> bool:
        return self.payload is not None

    @property
    def asset(self) -> Array:
        return text_array(self.source)

    def captured(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), compiled=None, stages={}, payload=None)
        for cached in ("digest", "keywords"):  # or the payload would depend on what was asked before
            vars(twin).pop(cached, None)
        try:
            payload = pack(self.function, vars(twin) | {"function": None})
            captured: Self = unpack(type(self), payload)
        except Exception:  # it holds a lock or an open file, say: then it can run only in this process
            return twin
        return captured

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.payload is None:
            return super().__reduce_ex__(protocol)
        hopeless = bool(self.stages) and not any(stage.compiled for stage in self.stages.values())
        return unpack, (type(self), self.payload), {"compile": False} if hopeless else None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
