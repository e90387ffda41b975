"""A named tuple that kernels pass by reference.

Numba passes a tuple as all its parts. For a run's state that is hundreds of words in every call.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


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
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # a tuple never changes
    return impl_ret_borrowed(context, builder, shared.record[index], value)


@intrinsic  # type: ignore[untyped-decorator]
def share(typing: Any, record: Any) -> Any:
    """A reference to the tuple, good until the calling kernel returns."""
    return Shared(record)(record), lambda context, builder, _, values: cgutils.alloca_once_value(builder, values[0])
