"""A named tuple that kernels pass by reference.

Numba passes a tuple as all its parts. For a run's state that is hundreds of words in every call.
"""

from typing import Any

from numba import types
from numba.core import cgutils, errors
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

WORDS = 1024  # the room that `lay_out` may use


class Shared(types.Type):  # type: ignore[misc]
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"Shared({record})")


@register_model(Shared)
class _SharedModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, shared: Shared) -> None:
        super().__init__(manager, shared, manager.lookup(shared.record).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Shared

    def generic_resolve(self, shared: Shared, name: str) -> Any:
        return self.context.resolve_getattr(shared.record, name)


@lower_getattr_generic(Shared)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, shared: Shared, pointer: Any, name: str) -> Any:
    index = shared.record.fields.index(name)
    value = builder.load(cgutils.gep_inbounds(builder, pointer, 0, index))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # no tuple changes during a stage
    return impl_ret_borrowed(context, builder, shared.record[index], value)


@intrinsic  # type: ignore[untyped-decorator]
def lay_out(typing: Any, words: Any, record: Any) -> Any:
    """Write the tuple to the start of `words`, whose address then serves as a `Shared`. It keeps nothing alive."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if context.get_abi_sizeof(values[1].type) > 8 * WORDS:
            raise errors.NumbaValueError(f"{record} is too large to share.")
        start = context.make_array(words)(context, builder, values[0]).data
        builder.store(values[1], builder.bitcast(start, values[1].type.as_pointer()))

    return types.void(words, record), lower
