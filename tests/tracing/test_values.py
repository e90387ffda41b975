"""Traced functions give what Python gives, or are in doubt."""

import itertools
import random

import numpy as np
import pytest
from scipy import stats

from benchmarks.evaluation import defaults, solutions_of, traced
from benchmarks.problems import PROBLEMS
from fastqd.tracing.tape import Tape
from tests.tracing.support import EDGES, attempt, compare, loaded, returning, some_solutions, tape_of

UNTRACEABLE = {"bent_cigar", "spring_chain", "cart_pole"}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_problems(name):
    problem, dimension = PROBLEMS[name]
    tape, solutions = traced(name, dimension)[0], solutions_of(problem, dimension, 20)
    assert isinstance(tape, Tape) == (name not in UNTRACEABLE), str(tape)
    if name in UNTRACEABLE:
        return
    parameters = defaults(problem.function) | ({"noise": 0.0} if tape.is_random else {})
    results = tape.evaluate(solutions, parameters)
    if problem.vectorized:
        expected = np.column_stack(problem.function(solutions, **parameters))
    else:
        parameters |= {"rng": np.random.default_rng(0)} if "rng" in problem.function.__code__.co_varnames else {}
        expected = [np.hstack(problem.function(solution, **parameters)) for solution in solutions]
    assert not results.doubts.any()
    np.testing.assert_allclose(np.vstack(results[:2]).T, expected, rtol=1e-10, atol=1e-12)


# `x` has six genes, and `m` is the same as a 2x3 matrix.
EXPRESSIONS = """
x[::-2] + x[[0, 0, 5]] * x[np.array([True, False] * 3)]
m[:, None, :] - m[None, :, ::-1]
m.T @ m @ [1, 2, 3]
[x.dot(x), np.inner(x, x), np.trace(m), np.einsum('ij,ij', m, m), np.tensordot(m, m)]
np.outer(m[0], m[1]) + np.cross(*m) + np.subtract.outer(m[0], m[1])
np.kron(m, [1, 2])
np.convolve(x, [1, -2, 1], 'valid')
np.polyval([1, 2, 3], x) + np.polyval(x, 0.5)
np.r_[m.sum(0), m.prod(axis=1), m.max(-1), np.min(m, axis=(0, 1)), m.mean(1, keepdims=True)[0], np.ptp(x)]
np.r_[m.var(0), m.std(axis=1, ddof=1), np.average(x, weights=np.arange(6)), np.median(m, axis=1), np.median(x)]
np.r_[np.cumsum(m), m.cumprod(1)[1], np.diff(x, 2), np.diff(m, axis=0)[0], np.maximum.accumulate(x), np.add.reduce(m)]
[np.linalg.norm(x, order) for order in (None, 1, 2, np.inf)] + [np.linalg.norm(m), *np.linalg.norm(m, axis=0)]
np.linalg.solve(m[:, :2], m[:, 2]) + np.linalg.inv(m[:, 1:])
np.where(x > 0, x, 0) + np.where(x[0] > 0, 1, 2) + np.clip(x, -1, x[0]) + x.clip(max=1) + np.clip(x[0], 0, None)
np.select([x < 0, x < 1], [-x, 2], 1) + np.array([max(0, g) for g in x])
np.r_[np.concatenate([x, [1, 2]]), np.append(x, 3), np.hstack([x[0], x]), np.stack([x, x], 1)[2], np.c_[x, x][1]]
np.r_[np.roll(x, 2), np.flip(m, 1)[0], np.tile(x, 2), x.repeat(2), np.delete(x, 1), np.split(x, 3)[1], m.flatten('F')]
np.diag(x[:3], 1) + np.triu(np.ones((4, 4)) * x[0]) + np.eye(4)
np.r_[np.sort(x), np.sort(m, axis=0)[0], sorted(x, reverse=True), x.argmax(), m.argmin(axis=1), x[x.argmin()]]
[x[int(x[0])], m[int(x[0] > 0), int(x[1])], np.arange(6.0)[round(x[1])], *x[(x > 0).astype(int)]]
[(1.5, 2.5)[int(x[0] > 0)], [1, 2, 3, 4][math.floor(abs(x[1]))], [7, 8][float(x[2]) > 0]]
[x[x > 0].sum(), (x[x > 0] ** 2).mean(), x[x < 9].max(), x[x < 9].std(), (x > 0).sum(), np.count_nonzero(x > 1)]
[(x > 0).any(), np.all(x > -2), any(g > 2 for g in x), all(g < 2 for g in x), 1.0 in x, np.allclose(x, x + 1e-9)]
[(x[0] > 0) + (x[1] > 0), (float(x[0]) > 0) + (float(x[1]) > 0)]
[sum(x > 0), ~(x[0] > 0), (x[0] > 0) ^ (x[1] > 0)]
[x[0] > 0 and x[1], x[2] < 0 or x[3], not x[4] > 0, -1 < x[5] < 1]
[x[0] // 0.7, x[0] % -0.7, *divmod(7, x[1]), int(x[0]) // 2, int(x[0]) % 2, 2 ** abs(int(x[1])), (int(x[1]) + 9) ** -2]
[round(x[0]), round(x[0], 2), *np.round(x * 100, -1), math.ceil(x[0]), math.trunc(x[1]), *x.astype(int)]
[math.atan2(int(x[0]) * -1, -1), math.atan2(math.ceil(x[0] / 9), -1)]
[x[0] ** n for n in (0, 1, 2, 3, 7, 16, 17, -1, -4, 0.5, 1.5)] + [2 ** x[0], pow(abs(x[0]), x[1])]
[math.hypot(*x), math.dist(m[0], m[1]), math.fsum([1e20, *x, -1e20]), math.prod(x), math.log(abs(x[0]), 3)]
[min(x), max(x[0], 0, x[1]), max(abs(g) for g in x), min(x[:3], key=abs), max([], default=2)]
np.r_[np.interp(x, [-2, 0, 1], [3, -1, 2]), np.linspace(x[0], x[1], 4), np.full(2, x[0]), np.full_like(x, 2)]
[*np.zeros_like(x), math.comb(5, 2)]
[*x.tolist(), x[0].item(), len(m), m.size, m.ndim, *np.shape(m), np.isscalar(x[0]), np.isscalar(x), x.dtype == float]
[isinstance(x, np.ndarray), isinstance(x[0], float), isinstance(int(x[0]), int | str), isinstance(x[0], (int, list))]
np.array([x[0], 1], dtype=float) * np.float64(x[1]) + np.asarray([[x[2]], [True]]) + np.fromiter(map(abs, x[:2]), float)
np.apply_along_axis(lambda row: row * row.sum(), 0, m) + np.apply_along_axis(np.sum, 1, m)[:, None]
np.linalg.cholesky(np.eye(3) + 1) @ m[0] + np.ones(3, np.float32) * m[1] + np.finfo(float).eps
[*(np.array([1.0, 2.0]) * x[0]), *([1, 2] - x[:2]), *(x[0] + np.arange(2)), type(2.0) is float]
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression(expression):
    source = f"\ndef f(x):\n    m = x.reshape(2, 3)\n    return 0.0, np.ravel({expression})"
    assert not compare(source, some_solutions(6), tolerance=1e-10)[0].any()


@pytest.mark.parametrize(
    "statements",
    [
        "view = x[1:3]; view *= 2; view[0] = x[0]",
        "x[1:] = x[:-1]",
        "x[1:] += x[:-1]",
        "x.reshape(2, 2).T[0] = 5, x[3]",
        "y = x.copy(); y[0] = 9; z = np.asarray(x); z[1] = 8; np.array(x)[2] = 7; x.astype(float)[3] = 6",
        "x[x > 0] = 0; x[x < -1] *= 2; far = x < -3; x[far] = np.sqrt(-x[far])",
        "y = x[x > 0]; x[:] = 1; x[0] = y.sum()",
        "counts = np.zeros(4, int); counts[0] = x[0]; counts[int(x[1])] += 2; x = counts",
        "flags = np.zeros(4, bool); flags[1:] = x[1:] * (x[1:] > 0); x = flags",
        "np.multiply(x, 2, out=x); np.abs(x[:2], out=x[2:])",
        "x[0], x[1] = x[1], x[0]; x[[2, 3]] = x[[3, 2]]",
        "x.sort(); x[:2].fill(x[3])",
        "import copy; y = copy.deepcopy(x); y += 1; from math import cos; x[0] = cos(y[0])",
        "grid = np.zeros((3, 4)); grid[int(x[0] > 0)] = x; x = grid[1]",
        "grid = np.ones((2, 4)); row = grid[int(x[0] > 0)]; grid[1] = x; row += 1; x = grid.sum(0) * row",
        "grid = np.outer(x, x); np.fill_diagonal(grid, np.inf); x = grid.min(1) + grid[(x > 0).astype(int)][0, 3]",
        "m = x.reshape(2, 2).T; y, z = m.copy(), np.ones_like(m); y.ravel()[1] = z.ravel()[1] = 7; x = np.ravel(y + z)",
        "x[0] = 1 if (float(x[1]) > 0) is True else 2",
    ],
)
def test_assignments_and_views(statements):
    assert not compare(f"\ndef f(x):\n    {statements}\n    return 0.0, x", some_solutions())[0].any()


@pytest.mark.parametrize("count", range(1, 12))
def test_sorting_orders_every_input(count):
    bits = np.array(list(itertools.product((0.0, 1.0), repeat=count)))
    assert (np.sort(bits) == tape_of(returning("np.sort(x)"), count).evaluate(bits).measures.T).all()


@pytest.mark.parametrize(
    "statement",
    [
        "y = math.sqrt(x[0])",
        "math.log(x[0]); y = 0",
        "y = math.acos(x[0])",
        "y = math.exp(300 * x[0])",
        "y = 1 / int(x[0])",
        "y = 5 % float(round(x[0]))",
        "y = float(x[0]) ** 0.3",
        "y = float(x[0]) ** 900",
        "y = 1 / max(0, x[0])",
        "y = [1, 2][int(abs(x[0]))]",
        "y = x[int(2 * x[0])]",
        "y = x[x > 1].min()",
        "y = x[0]; assert y < 1, f'{y:.2f} is too large'",
        "y = math.sqrt(x[0]) if x[1] > 0 else math.sqrt(-x[0])",
        "y = np.linalg.solve([[1, 1], [1, np.round(x[0])]], [1, 2])[0]",
        "if x[0] > 0: raise RuntimeError if x[0] > 9 else TypeError('no')\n    y = 1",
        "if x[0] > 0: y = 1\n    else: y = 1 / 0",
    ],
)
def test_just_the_children_that_raise_are_in_doubt(statement):
    doubts, raises = compare(f"\ndef f(x):\n    {statement}\n    return y, (y,)", some_solutions(count=200))
    assert 0 < raises.sum() < len(raises)
    assert (doubts == raises).all()


def test_numpy_does_not_raise_and_a_branch_that_is_not_taken_does_not_either():
    source = returning("[np.sqrt(x[0]), 1 / np.round(x[1]), x[0] ** 0.3, math.log(x[0]) if x[0] > 0 else 0]")
    assert not compare(source, some_solutions())[0].any()


def test_whole_numbers_past_the_floats_are_in_doubt():
    doubts = compare(returning("(int(x[0]) * 94906267 + 1) % 2"), [[3], [94906263], [94906267], [1e300]])[0]
    assert doubts.tolist() == [False, False, True, True]


MATH = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh cbrt "


@pytest.mark.parametrize(
    "expression",
    [
        *(f"math.{name}(a)" for name in [*MATH.split(), "floor", "ceil"]),
        *(f"math.{name}(a, b)" for name in ("pow", "fmod", "atan2", "hypot", "log")),
        *(f"a {operator} b" for operator in ("/", "//", "%", "**")),
        *(
            "a ** 2",
            "a ** -3",
            "a ** 0.5",
            "x[0] ** 0.5",
            "min(a, b)",
            "max(a, b)",
            "round(a)",
            "x.argmax()",
            "sorted(x)[1]",
        ),
    ],
)
def test_pythons_functions_at_the_edges(expression):
    source = f"\ndef f(x):\n    a, b = x.tolist()\n    return 0.0, [1.0 * ({expression})]"
    assert not compare(source, list(itertools.product(EDGES, repeat=2)))[0].all()


def random_expression(rng, depth):
    """Its operations are all exactly rounded, so that no branch hangs on a last bit."""
    if not depth:
        return rng.choice(["x[0]", "x[1]", "x[2]", "float(x[0])", "float(x[1])", "p", "n", "0", "2", "-1.5", "0.1"])
    shapes = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} * {} + {})", "({} - {} * {})", "({} % {})"]
    shapes += ["({} // {})", "(-{})", "abs({})", "min({}, {})", "max({}, {})", "math.sqrt({})", "np.sqrt(1.0 * {})"]
    shapes += ["int({})", "round({})", "np.floor({})", "float({})", "(1 * ({} < {}))", "np.where({} > {}, {}, 1)[()]"]
    shapes += ["({} if {} < {} else {})", "({} if {} == {} else {})", "({} or {})", "np.sum([{}, {}])"]
    shape = rng.choice(shapes)
    return shape.format(*(random_expression(rng, rng.randrange(depth)) for _ in range(shape.count("{}"))))


@pytest.mark.parametrize("seed", range(8))
def test_random_expressions_with_branches(seed):
    rng, sure, parameters = random.Random(seed), 0, {"p": 0.75, "n": 3}
    solutions = np.vstack([some_solutions(3, 20), np.round(some_solutions(3, 20)), rng.choices(EDGES, k=3)])
    for _ in range(60):
        a, b, c, d = (random_expression(rng, 4) for _ in range(4))
        source = f"\ndef f(x, p, n):\n    if {a} > x[2]:\n        return {b}, [x[0]]\n    return {c}, [{d}]"
        if isinstance(tape := attempt(source, 3, parameters), Tape):
            sure += (~compare(source, solutions, parameters, tape, tolerance=0)[0]).sum()
    assert sure > 0.6 * 60 * len(solutions)


@pytest.mark.parametrize("seed", range(4))
def test_random_programs_that_reuse_their_values(seed):
    """Values that are read many times, or never, try the fusing of opcodes and the reuse of registers."""
    rng = random.Random(seed)
    shapes = ["np.sin({})", "math.cos({})", "math.sin({} * {})", "np.cos({} * {})", "np.tanh({} * {} - {})", "{} * {}"]
    shapes += ["({} + {}) / 2", "({} - {}) * 0.4", "max({}, {})", "np.arctan2({}, 2 + {}) / 2", "np.exp({}) / 3"]
    for _ in range(25):
        names, lines = ["x[0]", "x[1]", "x[2]", "p"], []
        for i in range(60):
            shape = rng.choice(shapes)
            operands = (rng.choice([*names[-6:], rng.choice(names), rng.random()]) for _ in range(shape.count("{}")))
            lines.append(f"v{i} = {shape.format(*operands)}")
            names.append(f"v{i}")
        source = f"\ndef f(x, p):\n    {'; '.join(lines)}\n    return v59, [{', '.join(rng.choices(names, k=12))}]"
        assert not compare(source, some_solutions(3, 5) / 3, {"p": 0.6})[0].any()


def test_parameters_are_inputs_unless_they_steer_the_function():
    source = """
    def f(x, scale, count, limit, mode, flag, power, shift):
        y = x[:count].sum() * scale + shift if limit > 1 and flag is True and mode == "sum" else 0
        return y, (abs(x[0]) ** power, scale)
    """
    parameters = {"scale": 2.0, "count": 3, "limit": 1.5, "mode": "sum", "flag": True, "power": 2.0, "shift": 1}
    tape = tape_of(source, parameters=parameters)
    assert tape.inputs == ("scale", "power", "shift")
    for values in ({}, {"scale": -0.1, "power": 1.3, "shift": 40}):
        assert not compare(source, some_solutions(), parameters | values, tape)[0].any()


def test_helpers_closures_partials_and_objects():
    source = """
    import collections, dataclasses, enum, numba
    from math import cos as cosine
    Link = collections.namedtuple("Link", "length shift")
    class Mode(enum.Enum):
        ON = 1
    class Base:
        TABLE = np.array([1.0, 2.0, 3.0, 4.0])
        @staticmethod
        def wave(y): return cosine(y)
    class Model(Base):
        __slots__ = ("links", "squash")
        def __init__(self): self.links, self.squash = [Link(2.0, np.ones(4))], {"f": math.tanh}
        @property
        def first(self): return self.links[0]
        def __call__(self, weight, x, *, power):
            y = self.TABLE.copy()
            y += x * self.first.length + self.first.shift + table(2)[0]
            measures = [self.squash["f"](y[1]) ** power, shifted(y[2]), fast(y[3])]
            return weight * self.wave(y[0]) * Mode.ON.value, measures
    @functools.cache
    def table(n): return np.arange(n) + 0.5
    @numba.njit
    def fast(y): return max(y, 0.0)
    def shifter(by, root=math.sqrt): return lambda y: root(abs(y)) + by[0]
    shifted = shifter(np.array([3.0]))
    f = functools.partial(Model(), 1.5, power=2)
    """
    tape = tape_of(source)
    assert not compare(source.replace("@numba.njit", ""), some_solutions(), tape=tape)[0].any()


def test_extras_follow_the_measures():
    tape = tape_of("\ndef f(x): return x[0], x[1], {'cost': x[2] + 1, 'fixed': 7}")
    assert (tape.extras, tape.outputs) == (("cost", "fixed"), 4)
    assert tape.evaluate([[1, 2, 3, 4]]).measures.tolist() == [[2], [4], [7]]


@pytest.mark.parametrize(
    "body",
    [
        "return x.sum(1), (x[:, 0], x[:, 1])",
        "assert (x < 9).all(); return x @ np.ones(x.shape[1]), x[:, :2]",
        "return np.array([row[0] if row[1] > 0 else row[2] for row in x]), x[:, :2]",
        "out = np.zeros(len(x)); inside = x[:, 0] > 0; out[inside] = x[:, 1][inside]; return out, x[:, 2:]",
    ],
)
def test_vectorised_functions(body):
    source, solutions = f"\ndef f(x):\n    {body}", some_solutions()
    results = tape_of(source, vectorized=True).evaluate(solutions)
    objectives, measures = loaded(source).f(solutions)
    np.testing.assert_allclose(results.objectives, objectives, atol=1e-14)
    assert (results.measures == (measures if isinstance(measures, tuple) else measures.T)).all()


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        ("rng.random()", stats.uniform()),
        ("rng.uniform(-1, 3, 2)[1]", stats.uniform(-1, 4)),
        ("rng.normal([0, 5], 2)[1]", stats.norm(5, 2)),
        ("rng.standard_normal((2, 2)).sum()", stats.norm(0, 2)),
        ("rng.lognormal(0, 0.5)", stats.lognorm(0.5)),
        ("rng.exponential(3)", stats.expon(0, 3)),
        ("rng.integers(2, 5, endpoint=True) + rng.random()", stats.uniform(2, 4)),
        ("rng.choice([3, 4]) + 2 * rng.choice(2) + np.random.rand()", stats.uniform(3, 4)),
        ("np.random.randn(3)[2] - np.random.normal()", stats.norm(0, 2**0.5)),
        ("np.random.randint(3) + np.random.random()", stats.uniform(0, 3)),
        ("random.randint(1, 2) + random.choice([0, 2]) + random.random()", stats.uniform(1, 4)),
        ("random.gauss(1, 3)", stats.norm(1, 3)),
        ("random.expovariate(2)", stats.expon(0, 0.5)),
    ],
)
def test_random_numbers_have_their_distributions(draw, distribution):
    results = tape_of(returning(draw, "x, rng"), 1).evaluate(np.zeros((20_000, 1)), key=5)
    assert not results.doubts.any()
    assert stats.kstest(results.measures[0], distribution.cdf).pvalue > 0.001


def test_each_row_of_a_vectorised_function_has_its_own_draws():
    source = "\ndef f(x, rng): return rng.normal(size=len(x)), x + rng.normal(size=x.shape)"
    outputs = np.vstack(tape_of(source, vectorized=True).evaluate(np.zeros((5000, 4)))[:2])
    assert abs(np.cov(np.vstack([outputs[:, 1:], outputs[:, :-1]])) - np.eye(10)).max() < 0.08
