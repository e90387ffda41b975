"""Reaching compiled functions directly, without the dispatcher that looks at their arguments' types."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def compiled_address(function: Any, *argument_types: Any) -> int:
    """Compile a jitted function, and return the address of its code."""
    function.compile(argument_types)
    compiled = function.overloads[argument_types]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic  # type: ignore[untyped-decorator]
def call_address(typing: Any, address: Any, argument: Any) -> Any:
    """In a kernel, call the function at a `compiled_address`. It must return an int64, and it may raise.

    A tuple stands for several arguments, and an int64 for a `Shared` one, since each is passed in the same way.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(values[0], convention.get_function_type(types.int64, [argument]).as_pointer())
        status, result = convention.call_function(builder, function, types.int64, [argument], [values[1]])
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(address, argument), lower


def entry_point(function: Any, *argument_types: Any) -> Any:
    """Compile a jitted function, and return a version for Python that trusts its arguments to have these types."""
    return function.compile(argument_types)
