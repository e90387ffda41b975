"""Traced forms of NumPy's functions on whole arrays, and of the arrays' methods.

Each takes the arguments that it can honour. A call with any other is made by NumPy if it is on constants, and is
otherwise refused.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from fastqd.core.records import Array
from fastqd.tracing import formulas
from fastqd.tracing.graph import Term, charge, check, divide, doubt_if, select
from fastqd.tracing.kinds import FLOATS, INTEGERS, TRUTHS, Unsupported, only, operation
from fastqd.tracing.values import (
    FUNCTIONS,
    MAX_TABLE,
    METHODS,
    Traced,
    TracedArray,
    cast,
    common_kinds,
    each,
    elementwise,
    is_number,
    kinds_of,
    known,
    lift,
    scalar,
    term_of,
    wrap,
)

F = TypeVar("F", bound=Callable[..., Any])
numpy: Any = np  # the forms call NumPy on traced values, which its type hints do not allow
_FLOAT, _INTEGER, _TRUTH = only(np.float64), only(np.int64), only(np.bool_)
_NEARLY_SINGULAR = 1e-13  # a pivot this small beside the largest element may be zero in LAPACK


def _form_of(names: str, methods: str = "") -> Callable[[F], F]:
    """Register a function for these names in NumPy, and for these methods of arrays."""

    def register(form: F) -> F:
        FUNCTIONS.update({operator.attrgetter(name)(np): form for name in names.split()})
        METHODS.update(dict.fromkeys(methods.split(), form))
        return form

    return register


# --- Making arrays


@_form_of("array")
def _array(value: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0) -> TracedArray:
    array = _asarray(value, dtype)
    return TracedArray(np.array(array.terms, copy=copy or None, ndmin=ndmin), array.kinds)


_form_of("copy")(lambda value: _array(value))
_form_of("", "copy")(lambda value: value if is_number(value) else TracedArray(value.terms.copy(), value.kinds))


@_form_of("asarray asanyarray")
def _asarray(value: Any, dtype: Any = None) -> TracedArray:
    return lift(value) if dtype is None else cast(lift(value), dtype)


@_form_of("astype", "astype")
def _astype(value: Any, dtype: Any, *, copy: bool = True) -> Any:
    array = cast(lift(value), dtype)
    return array[()] if is_number(value) else array.__copy__() if copy else array


@_form_of("fromiter")
def _fromiter(values: Iterable[Any], dtype: Any) -> TracedArray:
    return _asarray(list(values), dtype)


@_form_of("full")
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> TracedArray:
    fill = _asarray(fill_value, dtype)
    terms = np.broadcast_to(fill.terms, known(shape, "this shape"))
    charge(terms.size // 8)
    return TracedArray(terms.copy(), fill.kinds)


@_form_of("full_like")
def _full_like(array: Any, fill_value: Any, dtype: Any = None) -> TracedArray:
    model = lift(array)
    fill, terms = _asarray(fill_value, model.dtype if dtype is None else dtype), np.empty_like(model.terms)
    terms[...] = fill.terms
    return TracedArray(terms, fill.kinds)


_form_of("empty")(lambda shape, dtype=float: _full(shape, 0.0, dtype))
_form_of("zeros_like empty_like")(lambda array, dtype=None: _full_like(array, 0.0, dtype))
_form_of("ones_like")(lambda array, dtype=None: _full_like(array, 1.0, dtype))
_form_of("", "fill")(lambda array, value: array.__setitem__(..., value))


@_form_of("fill_diagonal")
def _fill_diagonal(array: Any, value: Any) -> None:
    if type(array) is not TracedArray or array.ndim != 2 or not is_number(value):
        raise Unsupported
    array[np.diag_indices(min(array.shape))] = value


@_form_of("linspace")
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    count = operator.index(known(num, "this count"))
    if count < 2 or not (is_number(start) and is_number(stop)):
        raise Unsupported
    points = lift(np.arange(float(count))) * numpy.divide(stop - start, count - bool(endpoint)) + start
    if endpoint:
        points[-1] = stop
    return points


@_form_of("logspace")
def _logspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    return numpy.power(base, _linspace(start, stop, num, endpoint))


# --- Shapes, and functions that only move elements

for _name in ("shape", "ndim", "size"):
    _form_of(_name, _name)(lambda array, *axis, _name=_name: getattr(np, _name)(lift(array).terms, *axis))
_form_of("isscalar")(lambda value: is_number(value) or np.isscalar(value))
_form_of("real", "real")(lambda value: value)
_form_of("", "dtype")(lambda value: lift(value).dtype)
_form_of("", "T")(lambda value: numpy.transpose(value))


@_form_of("", "item")
def _item(array: Any) -> Any:
    return scalar(term_of(array), only(type(lift(array).dtype.type(0).item())))


@_form_of("", "tolist")
def _tolist(array: Any) -> Any:
    return [_tolist(row) for row in array] if lift(array).terms.ndim else _item(array)


def _as_floats(terms: Any) -> Any:
    """NumPy fills new arrays of objects with the integer 0."""
    if type(terms) is np.ndarray and int in map(type, terms.flat):
        return each(lambda term: float(term) if type(term) is int else term, terms)
    return float(terms) if type(terms) is int else terms


def _moving(function: Any, joins: bool = False) -> Callable[..., Any]:
    """NumPy moves the terms of the first argument, which is a sequence of arrays if the function `joins` them."""

    def form(first: Any, /, *arguments: Any, **options: Any) -> Any:
        if options.keys() & {"out", "dtype"} or (joins and len(arguments) > 1):
            raise Unsupported
        arrays, use = [lift(array) for array in (first if joins else [first])], f"this call of `{function.__name__}`"
        options = {name: known(value, use) for name, value in options.items()}
        terms, kinds = [array.terms for array in arrays], common_kinds(arrays)
        result = function(terms if joins else terms[0], *known(arguments, use), **options)
        if isinstance(result, list | tuple):
            return type(result)(wrap(part, kinds) for part in result)
        return wrap(_as_floats(result), kinds)

    return form


for _name in ("reshape", "ravel", "flatten", "transpose", "swapaxes", "squeeze", "repeat", "diagonal", "take"):
    METHODS[_name] = _moving(getattr(np.ndarray, _name))
_function: Any
for _function in (
    *(np.reshape, np.ravel, np.transpose, np.swapaxes, np.moveaxis, np.squeeze, np.expand_dims, np.broadcast_to),
    *(np.flip, np.fliplr, np.flipud, np.roll, np.rot90, np.tile, np.repeat, np.take, np.delete),
    *(np.split, np.array_split, np.hsplit, np.vsplit, np.diag, np.diagonal, np.triu, np.tril),
):
    FUNCTIONS[_function] = _moving(_function)
for _function in (np.concatenate, np.stack, np.vstack, np.hstack, np.dstack, np.column_stack):
    FUNCTIONS[_function] = _moving(_function, joins=True)
_form_of("atleast_1d")(lambda array: _moving(np.atleast_1d)(array))
_form_of("atleast_2d")(lambda array: _moving(np.atleast_2d)(array))
_form_of("ascontiguousarray")(lambda array, dtype=None: _moving(np.ascontiguousarray)(_asarray(array, dtype)))


@_form_of("append")
def _append(array: Any, values: Any, axis: Any = None) -> Any:
    return FUNCTIONS[np.concatenate]([array, values], axis)


# --- Choosing and rounding


@_form_of("where")
def _where(condition: Any, yes: Any, no: Any) -> Any:
    samples = (
        next(iter(kinds_of(v)))(0) if is_number(v) and len(kinds_of(v)) == 1 else lift(v).dtype for v in (yes, no)
    )
    kinds = only(np.result_type(*samples).type)
    if not kinds <= FLOATS | INTEGERS | TRUTHS:
        raise Unsupported
    return lift(elementwise(select, kinds, condition, yes, no))


@_form_of("clip", "clip")
def _clip(array: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    result = numpy.positive(lift(array))
    for function, limit in ((numpy.maximum, a_min), (numpy.maximum, min), (numpy.minimum, a_max), (numpy.minimum, max)):
        result = result if limit is None else function(lift(result), limit)
    return result


@_form_of("round around", "round")
def _round(array: Any, decimals: Any = 0) -> Any:
    array, decimals = lift(array), operator.index(known(decimals, "this number of decimals"))
    if array.kinds != _FLOAT or abs(decimals) > 22:
        raise Unsupported
    scale = float(10 ** abs(decimals))
    return numpy.rint(array * scale) / scale if decimals >= 0 else numpy.rint(array / scale) * scale


@_form_of("isclose")
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = lift(a), cast(lift(b), float)
    return (abs(a - b) <= atol + rtol * abs(b)) & numpy.isfinite(b) | (a == b)


@_form_of("interp")
def _interp(x: Any, xp: Any, fp: Any) -> Any:
    knots, heights = known(lift(xp), "`interp` between unknown points").astype(float), cast(lift(fp), float)
    if (
        knots.ndim != 1
        or len(knots) > MAX_TABLE
        or knots.shape != heights.terms.shape
        or not (np.diff(knots) > 0).all()
    ):
        raise Unsupported
    x, result = lift(x), heights[0]
    for i in range(len(knots) - 1):
        line = (heights[i + 1] - heights[i]) / (knots[i + 1] - knots[i]) * (x - knots[i]) + heights[i]
        result = _where(x < knots[i], result, line)
    return elementwise(check, _FLOAT, _where(x >= knots[-1], heights[-1], result))


# --- Along axes


def _rows(terms: Array, axis: Any, keepdims: bool = False) -> Array:
    """The terms with the given axes, or all of them, flattened into the last."""
    axis = known(axis, "this axis")
    axes = np.lib.array_utils.normalize_axis_tuple(range(terms.ndim) if axis is None else axis, terms.ndim)
    kept = [1 if i in axes else size for i, size in enumerate(terms.shape) if keepdims or i not in axes]
    moved = np.moveaxis(terms, axes, range(-len(axes), 0))
    return moved.reshape(*kept, math.prod(terms.shape[i] for i in axes))


def _along(formula: Callable[[list[Term]], Term], terms: Array, axis: Any, keepdims: bool = False) -> Any:
    """A formula's result for each row along the axes."""
    rows = _rows(terms, axis, keepdims)
    result = np.empty(rows.shape[:-1], object)
    for place in np.ndindex(result.shape):
        result[place] = formula(rows[place].tolist())
    return result if result.ndim else result[()]


def _for_folding(ufunc: Any, value: Any) -> tuple[TracedArray, Callable[..., Term]]:
    """The array in the type that the ufunc accumulates in, and the formula for one step."""
    array = lift(value)
    array = cast(array, ufunc.reduce(np.ones(1, array.dtype)).dtype)
    return array, operation(ufunc, ufunc, array.kinds, array.kinds)[0]


def _reduce(ufunc: Any, value: Any, axis: Any = 0, *, keepdims: bool = False) -> Any:
    array, formula = _for_folding(ufunc, value)
    terms = array.stored
    if array.mask is not None:
        if axis not in (None, 0, -1) or keepdims:
            raise Unsupported
        neutral = {np.minimum: math.inf, np.maximum: -math.inf}.get(ufunc, ufunc.identity)
        if neutral is None:
            raise Unsupported
        if ufunc.identity is None:  # NumPy raises if nothing is selected
            doubt_if(1.0 - functools.reduce(formulas.either, array.mask.flat))
        terms, axis = each(select, array.mask, terms, float(neutral)), None
    if not terms.size:
        raise Unsupported
    return wrap(_along(functools.partial(functools.reduce, formula), terms, axis, keepdims), array.kinds)


def _accumulate(ufunc: Any, value: Any, axis: Any = 0) -> Any:
    array, formula = _for_folding(ufunc, value)
    terms = array.terms.ravel() if axis is None else array.terms
    return wrap(np.frompyfunc(formula, 2, 1).accumulate(terms, known(axis, "this axis") or 0), array.kinds)


def _outer(ufunc: Any, a: Any, b: Any) -> Any:
    return ufunc(lift(a)[(..., *[None] * lift(b).terms.ndim)], b)


FUNCTIONS.update(reduce=_reduce, accumulate=_accumulate, outer=_outer)  # the methods of ufuncs


def _reduction(ufunc: Any) -> Callable[..., Any]:
    return lambda array, axis=None, *, keepdims=False: _reduce(ufunc, array, axis, keepdims=keepdims)


_sum = _form_of("sum", "sum")(_reduction(np.add))
_max = _form_of("max amax", "max")(_reduction(np.maximum))
_min = _form_of("min amin", "min")(_reduction(np.minimum))
_form_of("prod", "prod")(_reduction(np.multiply))
_form_of("any", "any")(_reduction(np.logical_or))
_form_of("all", "all")(_reduction(np.logical_and))
_form_of("cumsum", "cumsum")(lambda array, axis=None: _accumulate(np.add, array, axis))
_form_of("cumprod", "cumprod")(lambda array, axis=None: _accumulate(np.multiply, array, axis))
_form_of("count_nonzero")(lambda array, axis=None: _sum(cast(lift(array), bool), axis))
_form_of("ptp")(lambda array, axis=None: _max(array, axis) - _min(array, axis))
_form_of("allclose")(lambda a, b, rtol=1e-5, atol=1e-8: _item(lift(_isclose(a, b, rtol, atol)).all()))


def _real(value: Any) -> TracedArray:
    """An array in which NumPy would compute with float64."""
    array = lift(value)
    if array.dtype.kind == "f" and array.kinds != _FLOAT:
        raise Unsupported
    return cast(array, float)


def _count(array: TracedArray, axis: Any) -> Any:
    return _rows(array.terms, axis).shape[-1] if array.mask is None else _sum(TracedArray(array.mask, _TRUTH))


@_form_of("mean", "mean")
def _mean(value: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    array = _real(value)
    return _sum(array, axis, keepdims=keepdims) / _count(array, axis)


@_form_of("average")
def _average(value: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return _mean(value, axis)
    if numpy.shape(lift(weights)) != numpy.shape(lift(value)):
        raise Unsupported
    return elementwise(check, _FLOAT, _sum(_real(value) * weights, axis) / _sum(_real(weights), axis))


@_form_of("var", "var")
def _var(value: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    array = _real(value)
    deviations = array - _mean(array, axis, keepdims=axis is not None)
    return _sum(deviations * deviations, axis, keepdims=keepdims) / numpy.maximum(_count(array, axis) - ddof, 0)


@_form_of("std", "std")
def _std(value: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    return numpy.sqrt(lift(_var(value, axis, ddof=ddof, keepdims=keepdims)))


@_form_of("linalg.norm")
def _norm(value: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    array: Any = _real(value)
    ord = known(ord, "this order of a norm")
    is_vector = isinstance(axis, int) or (axis is None and array.ndim == 1)
    if ord is None or ord == (2 if is_vector else "fro"):
        return numpy.sqrt(lift(_sum(array * array, axis, keepdims=keepdims)))
    if not is_vector or ord not in (1, math.inf):
        raise Unsupported
    return (_sum if ord == 1 else _max)(abs(array), axis, keepdims=keepdims)


def _place_of_least(terms: list[Term]) -> Term:
    """The first of equals. NumPy has another rule for NaN, which is left to it."""
    place, least = 0.0, terms[0]
    for i, term in enumerate(terms[1:], 1):
        place, least = select(formulas.less(term, least), float(i), place), formulas.minimum(least, term)
    doubt_if(formulas.isnan(least))
    return place


@_form_of("argmin", "argmin")
def _argmin(value: Any, axis: Any = None) -> Any:
    return wrap(_along(_place_of_least, lift(value).terms, axis), _INTEGER)


_form_of("argmax", "argmax")(lambda value, axis=None: _argmin(numpy.negative(cast(lift(value), float)), axis))


def _exchanges(count: int) -> Iterator[tuple[int, int]]:
    """The pairs of places that Batcher's merge exchange compares, which sorts any input."""
    top = 1 << max(0, (count - 1).bit_length() - 1)
    for p in (top >> shift for shift in range(top.bit_length())):
        q, r, distance = top, 0, p
        while distance:
            yield from ((i, i + distance) for i in range(count - distance) if i & p == r)
            q, r, distance = q // 2, p, q - p


def sort_terms(terms: list[Term]) -> list[Term]:
    """A NaN spreads to the first place, and is left to Python."""
    for i, j in _exchanges(len(terms)):
        terms[i], terms[j] = formulas.minimum(terms[i], terms[j]), formulas.maximum(terms[i], terms[j])
    if terms:
        doubt_if(formulas.isnan(terms[0]))
    return terms


@_form_of("sort")
def _sort(value: Any, axis: Any = -1) -> Any:
    array = lift(value)
    terms = array.terms.flatten() if axis is None else array.terms.copy()
    rows = np.moveaxis(terms, known(axis, "this axis") or 0, -1)
    for place in np.ndindex(rows.shape[:-1]):
        rows[place] = sort_terms(rows[place].tolist())
    return TracedArray(terms, array.kinds)


_form_of("", "sort")(lambda array, axis=-1: array.__setitem__(..., _sort(array, axis)))


@_form_of("median")
def _median(value: Any, axis: Any = None) -> Any:
    def middle(terms: list[Term]) -> Term:
        ordered, half = sort_terms(terms), len(terms) // 2
        return ordered[half] if len(terms) % 2 else (ordered[half - 1] + ordered[half]) * 0.5

    return wrap(_along(middle, _real(value).terms, axis), _FLOAT)


@_form_of("apply_along_axis")
def _apply_along_axis(function: Any, axis: Any, value: Any, *arguments: Any, **options: Any) -> Any:
    array = lift(value)
    if array.terms.ndim != 2:
        raise Unsupported
    by_columns = axis in (0, -2)
    results = [lift(function(row, *arguments, **options)) for row in (array.T if by_columns else array)]
    stacked = lift([cast(result, results[0].dtype) for result in results])
    return _moving(np.moveaxis)(stacked, 0, -1) if by_columns else stacked


# --- Linear algebra


def _arithmetic(function: Any, count: int | None, keywords: str = "") -> Callable[..., Any]:
    """NumPy itself adds and multiplies the terms of the first `count` arguments, or of all but a leading string."""

    def form(*arguments: Any, **options: Any) -> Any:
        start = 1 if isinstance(arguments[0], str) else 0
        stop = count or len(arguments)
        arrays = [lift(argument) for argument in arguments[start:stop]]
        kinds = common_kinds(arrays)
        if not kinds <= FLOATS | INTEGERS or options.keys() - keywords.split() or len(arguments) > stop + 1:
            raise Unsupported
        if any(isinstance(each, Traced) for each in (*arguments[stop:], *options.values())):
            raise Unsupported
        terms = [array.terms for array in arrays]
        result = _as_floats(function(*arguments[:start], *terms, *arguments[stop:], **options))
        return wrap(each(formulas.whole, result) if kinds <= INTEGERS else result, kinds)

    return form


for _function in (np.matmul, np.dot, np.inner, np.outer, np.kron, np.polyval):
    FUNCTIONS[_function] = _arithmetic(_function, 2)
METHODS["dot"] = FUNCTIONS[np.dot]
_form_of("diff")(_arithmetic(np.diff, 1, "n axis"))
_form_of("trace", "trace")(_arithmetic(np.trace, 1, "offset"))
_form_of("cross")(_arithmetic(np.cross, 2, "axis"))
_form_of("tensordot")(_arithmetic(np.tensordot, 2, "axes"))
_form_of("convolve")(_arithmetic(np.convolve, 2, "mode"))
_form_of("einsum")(_arithmetic(np.einsum, None))


@_form_of("linalg.solve")
def _solve(matrix: Any, right: Any) -> Any:
    """Gaussian elimination, in which each child picks its own pivots."""
    a, b = _real(matrix).terms, _real(right).terms
    size = len(b)
    if a.shape != (size, size) or b.ndim > 2:
        raise Unsupported
    rows = np.column_stack([a, b])
    least = functools.reduce(formulas.maximum, map(formulas.absolute, a.flat)) * _NEARLY_SINGULAR
    for k in range(size):
        for i in range(k + 1, size):
            swap = formulas.less(formulas.absolute(rows[k, k]), formulas.absolute(rows[i, k]))
            rows[[k, i], k:] = each(select, swap, rows[[i, k], k:], rows[[k, i], k:])
        doubt_if(1.0 - formulas.less(least, formulas.absolute(rows[k, k])))
        rows[k, k + 1 :] *= np.array(divide(1.0, rows[k, k]), object)
        rows[k + 1 :, k + 1 :] -= np.outer(rows[k + 1 :, k], rows[k, k + 1 :])
    for k in range(size - 1, 0, -1):
        rows[:k, size:] -= np.outer(rows[:k, k], rows[k, size:])
    return TracedArray(rows[:, size:].reshape(b.shape).copy(), _FLOAT)


_form_of("linalg.inv")(lambda matrix: _solve(matrix, np.eye(len(matrix))))
