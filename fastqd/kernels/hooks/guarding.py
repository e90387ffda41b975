"""A compiler that puts the checks of `fastqd.kernels.guards` into a user's function."""

from collections.abc import Callable, Iterator
from typing import Any

from numba import types
from numba.core import analysis, ir, ir_utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes

from fastqd.kernels import guards

_STEPS_TO_AN_ELEMENT = ("getitem", "static_getitem", "getiter", "iternext", "pair_first", "exhaust_iter")


def _statements(function: Any) -> list[Any]:
    return [statement for block in function.blocks.values() for statement in block.body]


def _rewrite(function: Any, replacements: Callable[[Any, Any], Iterator[Any]]) -> None:
    for block in function.blocks.values():
        block.body = [new for statement in block.body for new in replacements(statement, block.scope)]
    function._definitions = ir_utils.build_definitions(function.blocks)


def _call(check: Any, arguments: list[Any], scope: Any, place: Any) -> tuple[Any, Any]:
    """Two statements: one loads the check, and one calls it."""
    function, result = scope.make_temp(place), scope.make_temp(place)
    load = ir.Assign(ir.Global("check", check, place), function, place)
    return load, ir.Assign(ir.Expr.call(function, arguments, (), place), result, place)


class _Pass(FunctionPass):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckVariables(_Pass):
    """Give each variable that may be read before it is set a flag that says whether it has been."""

    _name = "fastqd_check_variables"

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        if any(getattr(getattr(each, "value", None), "op", "") == "make_function" for each in _statements(function)):
            raise guards.NotCompilableError("it passes on a function that it defines")
        uses, first = analysis.compute_use_defs(function.blocks), min(function.blocks)
        graph, entry = analysis.compute_cfg_from_blocks(function.blocks), function.blocks[first]
        doubtful = analysis.compute_live_map(graph, function.blocks, uses.usemap, uses.defmap)[first]
        flags = {name: entry.scope.make_temp(entry.loc) for name in sorted(doubtful) if not name.startswith("$")}

        def setting(name: str, value: bool, place: Any) -> Any:
            return ir.Assign(ir.Const(value, place, use_literal_type=False), flags[name], place)

        def checked(statement: Any, scope: Any) -> Iterator[Any]:
            read = [variable.name for variable in statement.list_vars()]
            written = statement.target.name if isinstance(statement, ir.Assign) else ""
            if written:
                read.remove(written)
            for name in flags.keys() & read:
                yield from _call(guards.must_be_set, [flags[name]], scope, statement.loc)
            yield statement
            if written in flags:
                yield setting(written, True, statement.loc)

        entry.body[:0] = [setting(name, False, entry.loc) for name in flags]
        _rewrite(function, checked)
        return True


def _callee(state: Any, call: Any) -> Any:
    kind = state.typemap[call.func.name]
    return kind.typing_key if isinstance(kind, types.Function) else None


def _numpy_values(state: Any) -> set[str]:
    """The variables that surely hold NumPy's arrays or numbers in Python. Numba's types do not tell."""
    assignments = [each for each in _statements(state.func_ir) if isinstance(each, ir.Assign)]
    names = {each.target.name for each in assignments}

    def is_numpy(value: Any) -> bool:
        operation = getattr(value, "op", "")
        if isinstance(value, ir.Var):
            return value.name in names
        if operation in _STEPS_TO_AN_ELEMENT:
            return value.value.name in names
        if operation in ("binop", "inplace_binop", "unary"):
            return any(variable.name in names for variable in value.list_vars())
        if operation == "phi":
            return all(getattr(variable, "name", "") in names for variable in value.incoming_values)
        if operation == "call":
            kind = state.typemap[value.func.name]
            is_method = isinstance(getattr(kind, "this", None), types.Array) and "item" not in str(kind.typing_key)
            return is_method or guards.gives_numpy_values(_callee(state, value))
        return False

    others = [each for each in assignments if not isinstance(state.typemap[each.target.name], types.Array)]
    while plain := {each.target.name for each in others if each.target.name in names and not is_numpy(each.value)}:
        names -= plain
    return names


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckArithmetic(_Pass):
    _name = "fastqd_check_arithmetic"

    def run_pass(self, state: Any) -> bool:
        numpy_values, kinds = _numpy_values(state), state.typemap

        def typed_call(check: Any, arguments: list[Any], scope: Any, place: Any) -> tuple[Any, Any]:
            load, call = _call(check, arguments, scope, place)
            kinds[load.target.name], kinds[call.target.name] = state.typingctx.resolve_value_type(check), types.none
            argument_kinds = [types.unliteral(kinds[each.name]) for each in arguments]
            signature = state.typingctx.resolve_function_type(kinds[load.target.name], argument_kinds, {})
            state.calltypes[call.value] = signature
            return load, call

        def checked(statement: Any, scope: Any) -> Iterator[Any]:
            value = statement.value if isinstance(statement, ir.Assign) else None
            operation = getattr(value, "op", "")
            if value is None or operation not in ("binop", "inplace_binop", "unary", "call"):
                yield statement
                return
            if operation == "call":
                function, arguments = _callee(state, value), list(value.args)
            else:
                function = value.immutable_fn if operation == "inplace_binop" else value.fn
                arguments = [value.value] if operation == "unary" else [value.lhs, value.rhs]
            on_numpy = any(each.name in numpy_values for each in arguments)
            if arguments and (check := guards.check_before(function, [kinds[a.name] for a in arguments], on_numpy)):
                yield from typed_call(check, arguments[: check.__code__.co_argcount], scope, statement.loc)
            yield statement
            if guards.raises_unless_finite(function, kinds[statement.target.name], on_numpy):
                yield from typed_call(guards.must_be_finite, [statement.target], scope, statement.loc)

        _rewrite(state.func_ir, checked)
        return True


class GuardingCompiler(CompilerBase):  # type: ignore[misc]
    """The `pipeline_class` for a user's function."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_CheckVariables, InlineClosureLikes)
        passes.add_pass_after(_CheckArithmetic, NopythonTypeInference)
        passes.finalize()
        return [passes]
