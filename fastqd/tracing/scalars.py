"""Traced forms of `math`'s functions and of the built-in ones, which unlike NumPy's have no hook for other types."""

import builtins
import dis
import functools
import inspect
import math
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from fastqd.tracing import formulas
from fastqd.tracing.formulas import FORMULAS, Formula
from fastqd.tracing.graph import Term, charge, check, divide, emit, refuse
from fastqd.tracing.interpreter import Op
from fastqd.tracing.kinds import TRUTHS, Kinds, only
from fastqd.tracing.routines.reductions import sort_terms
from fastqd.tracing.values import Scalar, Traced, TracedArray, is_number, kinds_of, known, scalar, term_of

FORMS: dict[Any, Callable[..., Any]] = {}

_PLAIN_ITERATORS = {type(iter([0])), type(iter((0,))), type(iter(range(0)))}


def _define(function: Any, formula: Formula, kind: Any = float) -> None:
    """A function of numbers. One that gives a float is folded by the kernel even on constants, for the same bits."""

    def form(*arguments: Any, **options: Any) -> Any:
        if options or not any(isinstance(argument, Traced) for argument in arguments):
            result = function(*known(arguments, f"this call of `{function.__name__}`"), **options)
            if options or not arguments or kind is not float or not math.isfinite(result):
                return result
            if not all(map(is_number, arguments)):
                return result
        if any(type(argument) is TracedArray and argument.terms.ndim for argument in arguments) and kind is not bool:
            raise TypeError("only arrays without axes can be converted to Python's numbers")
        return scalar(formula(*map(term_of, arguments)), only(kind))

    FORMS[function] = form


def _checked(formula: Formula) -> Formula:
    """Where `math` raises a domain or a range error, NumPy's result is not finite."""
    return lambda *terms: check(formula(*terms))


def _rounding(formula: Formula) -> Formula:
    return lambda term: formulas.whole(formula(term))


def _log(x: Term, base: Term = None) -> Term:
    return formulas.log(x) if base is None else divide(formulas.log(x), check(formulas.log(base)))


def _hypot(*sides: Term) -> Term:
    return functools.reduce(formulas.hypot, sides[1:], formulas.absolute(sides[0]))


for _name in ("sqrt", "exp", "exp2", "expm1", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "fmod"):
    _define(getattr(math, _name), _checked(FORMULAS[getattr(np, _name)]))
for _name in ("sin", "cos", "sinh", "cosh", "tanh"):
    _define(getattr(math, f"a{_name}"), _checked(FORMULAS[getattr(np, f"arc{_name}")]))
for _name in ("tanh", "cbrt", "fabs", "copysign", "degrees", "radians"):
    _define(getattr(math, _name), FORMULAS[getattr(np, _name)])
for _name in ("isnan", "isinf", "isfinite"):
    _define(getattr(math, _name), FORMULAS[getattr(np, _name)], bool)
for _name in ("floor", "ceil", "trunc"):
    _define(getattr(math, _name), _rounding(FORMULAS[getattr(np, _name)]), int)
_define(math.atan, FORMULAS[np.arctan])
_define(math.atan2, formulas.arctan2)
_define(math.pow, _checked(formulas.scalar_power))
_define(math.log, _checked(_log))
_define(math.hypot, _checked(_hypot))
FORMS[math.dist] = lambda p, q: FORMS[math.hypot](*(a - b for a, b in zip(p, q, strict=True)))

_kind: Any
for _kind in (float, np.float64):
    _define(_kind, lambda term: term, _kind)
for _kind in (int, np.int64):
    _define(_kind, _rounding(formulas.trunc), _kind)
_define(bool, formulas.truth, bool)


def _all_kinds(numbers: Iterable[Any]) -> Kinds:
    return frozenset().union(*map(kinds_of, numbers))


def _are_unknown_numbers(values: list[Any]) -> bool:
    return all(map(is_number, values)) and Scalar in map(type, values)


def _extreme(function: Any, op: Op) -> Callable[..., Any]:
    """`min` or `max`, without a branch for each comparison."""

    def form(*arguments: Any, **options: Any) -> Any:
        values = list(arguments[0] if len(arguments) == 1 else arguments)
        if "key" in options or not _are_unknown_numbers(values):
            return function(values, **options)
        return scalar(functools.reduce(functools.partial(emit, op), map(term_of, values)), _all_kinds(values))

    return form


def _sorted(iterable: Iterable[Any], *, key: Any = None, reverse: bool = False) -> list[Any]:
    values = list(iterable)
    if key is not None or not _are_unknown_numbers(values):
        return sorted(values, key=key, reverse=reverse)
    kinds = _all_kinds(values)
    return [scalar(term, kinds) for term in sort_terms(list(map(term_of, values)))[:: -1 if reverse else 1]]


def _may_act(values: Iterable[Any]) -> bool:
    """Whether going through these values may change something: unless they are at hand, or come without a call."""
    if not isinstance(values, types.GeneratorType) or values.gi_code.co_name != "<genexpr>":
        return isinstance(values, Iterator)
    steps = {step.opname for step in dis.get_instructions(values.gi_code)}
    acts = any(step.startswith(("CALL_F", "CALL_K", "STORE_D", "STORE_G")) for step in steps) or "CALL" in steps
    source = inspect.getgeneratorlocals(values).get(".0")  # what its `for` goes through
    is_of_array = getattr(source, "__qualname__", "").startswith(TracedArray.__iter__.__qualname__)
    return acts or not (is_of_array or type(source) in _PLAIN_ITERATORS)


def _any(values: Iterable[Any]) -> Any:
    """What may change something must not be run past its first true value, so each of its values takes a branch."""
    found: Term = 0.0
    is_lazy = _may_act(values)
    for value in values:
        charge(1)
        if type(value) is Scalar and not is_lazy:
            found = formulas.either(found, value.term if value.kinds <= TRUTHS else formulas.truth(value.term))
        elif value:
            return True
    return scalar(found, only(bool))


def _all(values: Iterable[Any]) -> Any:
    denied = (np.logical_not(value) if type(value) is Scalar else not value for value in values)
    found = _any(denied if _may_act(values) else list(denied))
    return scalar(1.0 - term_of(found), only(bool))


def _fsum(values: Iterable[Any]) -> Any:
    """Neumaier's sum, whose error is that of a sum in twice the precision."""
    numbers = list(values)
    if not _are_unknown_numbers(numbers):
        return math.fsum(numbers)
    total, lost = term_of(numbers[0]), 0.0
    for term in map(term_of, numbers[1:]):
        before, total = total, total + term
        taken = total - before
        lost = lost + ((before - (total - taken)) + (term - taken))
    return scalar(check(total + lost), only(float))


def _isinstance(value: Any, classes: Any) -> bool:
    classes = known(classes, "this class")
    if not isinstance(value, Traced):
        return isinstance(value, classes)
    answers = {issubclass(kind, classes) for kind in (value.kinds if type(value) is Scalar else {np.ndarray})}
    if len(answers) > 1:
        refuse("it asks for the type of a minimum or a maximum", "`float()` around that would trace")
    return answers.pop()


FORMS |= {min: _extreme(min, Op.MIN), max: _extreme(max, Op.MAX), sorted: _sorted, any: _any, all: _all}
FORMS |= {math.fsum: _fsum, math.prod: math.prod, builtins.isinstance: _isinstance}
