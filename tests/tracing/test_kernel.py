"""Every opcode and every formula against NumPy, and the kernel against its twin."""

import itertools
import pickle

import numpy as np
import pytest

from benchmarks.evaluation import defaults, solutions_of, traced
from benchmarks.problems import PROBLEMS
from fastqd.kernels.jit import aligned
from fastqd.tracing.formulas import FORMULAS
from fastqd.tracing.interpreter import FIELDS, LANES, OUTPUTS, Machine, Op, execute, run_tape
from tests.tracing import twin
from tests.tracing.support import EDGES, returning, some_solutions, tape_of

pytestmark = pytest.mark.kernels

# The most units in the last place by which an opcode may differ from NumPy. The others are exact.
ULPS = {"SIN": 3, "COS": 3, "TANH": 5, "EXP": 2, "LOG": 2, "ARCTAN2": 3, "POWER": 16}


def operands(arity, count=3000):
    """Every combination of edge cases; numbers of every size; numbers near 1; and whole numbers and halves."""
    rng = np.random.default_rng(arity)
    shape, edges = (count, arity), EDGES if arity < 3 else EDGES[::2]
    anything = rng.integers(0, 2**64, shape, np.uint64).view(float)
    moderate = rng.standard_normal(shape) * 10 ** rng.uniform(-3, 3, shape)
    large = rng.standard_normal(shape) * 10 ** rng.uniform(3, 13, shape)
    near_one, halves = 1 + moderate * 1e-6, rng.integers(-40, 40, shape) / 2
    kinds = [np.where(np.isnan(anything), np.nan, anything), moderate, large, near_one, halves]
    mixed = rng.permuted(np.vstack(kinds), axis=0)[:count]
    return np.vstack([list(itertools.product(edges, repeat=arity)), *kinds, mixed])


def assert_within(actual, expected, ulps, inputs, floor=0.0):
    """NaN, infinities and the signs of zeros must be the same."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    with np.errstate(all="ignore"):
        close = (actual == expected) | (abs(actual - expected) <= ulps * np.spacing(abs(expected)) + floor)
    right = np.where(np.isnan(expected), np.isnan(actual), close & (np.signbit(actual) == np.signbit(expected)))
    assert right.all(), [(inputs[i], actual[i], expected[i]) for i in np.flatnonzero(~right)[:4]]


def one_instruction(op, columns, constant):
    count = len(columns)
    width = -(-count // LANES) * LANES
    registers, doubts = aligned(4, width), np.zeros(count, bool)
    registers[1:, :count] = columns.T
    code = np.array([op, 0, width, 0 if op < Op.CHECK else 2 * width, 3 * width], np.int32)
    execute(Machine(code, np.array([constant]), np.zeros(1, np.int64), registers.ravel()), np.empty(0), 0, 0, doubts)
    return registers[0, :count], doubts


def test_the_twin_has_every_opcode():
    others = {"GENES", "STREAM", "CHECK", "SIN_COS"}
    assert {*twin.WITH_CONSTANT, *twin.WITH_REGISTERS, *twin.DRAWS, *others} == {*Op.__members__}


@pytest.mark.parametrize("name", twin.WITH_REGISTERS)
@np.errstate(all="ignore")
def test_an_opcode_on_registers(name):
    columns = operands(3) if "PRODUCT" in name or name == "SELECT" else operands(2)[:, [0, 1, 1]]
    if name == "LOG":
        columns[:, 1:] = 1.0, 0.0
    values, doubts = one_instruction(Op[name], columns, 0.0)
    if name == "COPYSIGN":
        doubts |= np.isnan(columns[:, 1])  # the sign of NaN means nothing
    else:
        assert (abs(columns[doubts, 0] / columns[doubts, 1]) > 2**52).all()
        assert name == "FMOD" or not doubts.any()
    sure = columns[~doubts]
    assert_within(values[~doubts], [twin.WITH_REGISTERS[name](*row) for row in sure], ULPS.get(name, 0), sure)


@pytest.mark.parametrize("name", twin.WITH_CONSTANT)
@np.errstate(all="ignore")
def test_an_opcode_with_a_constant(name):
    columns = operands(2)[:, [0, 1, 1]]
    for constant in (1.0, -0.0, 2 * np.pi, -1e-5, np.inf, np.nan):
        values, doubts = one_instruction(Op[name], columns, constant)
        assert (doubts == (name in ("SIN", "COS")) & (abs(columns[:, 0] * constant) > 2**42)).all()
        sure = columns[~doubts]
        expected = np.broadcast_to(twin.WITH_CONSTANT[name](sure[:, 0], constant, sure[:, 2]), len(sure))
        assert_within(values[~doubts], expected, ULPS.get(name, 0), sure, floor=1e-20 * (name in ULPS))


@np.errstate(all="ignore")
def test_the_sine_and_cosine_together():
    tape, angles = tape_of(returning("[np.cos(x[0]), np.sin(x[0])]"), 1), operands(1)
    assert [name for name, *_ in instructions_of(tape)][-2:] == ["GENES", "SIN_COS"]
    results = tape.evaluate(angles)
    assert (results.doubts == (abs(angles[:, 0]) > 2**42)).all()
    for values, function in zip(results.measures[:, ~results.doubts], (np.cos, np.sin), strict=True):
        assert_within(values, function(angles[~results.doubts, 0]), 2, angles[~results.doubts], floor=1e-20)


def test_a_check_doubts_what_is_not_finite_where_its_guard_holds():
    columns = np.array([(value, guard, 0.0) for value in EDGES for guard in (0.0, 1.0)])
    doubts = one_instruction(Op.CHECK, columns, 0.0)[1]
    assert (doubts == ~np.isfinite(columns[:, 0]) & (columns[:, 1] == 1)).all()


@pytest.mark.parametrize("ufunc", FORMULAS, ids=lambda ufunc: ufunc.__name__)
@np.errstate(all="ignore")
def test_a_formula_gives_what_numpy_gives(ufunc):
    columns = operands(ufunc.nin)
    if ufunc is np.copysign:
        columns = columns[~np.isnan(columns[:, 1])]
    if ufunc in (np.minimum, np.maximum, np.fmin, np.fmax):  # between 0.0 and -0.0, NumPy follows the processor
        columns = columns[columns.any(axis=1)]
    results = tape_of(returning(f"np.{ufunc.__name__}(*x)"), ufunc.nin).evaluate(columns)
    assert not results.doubts[(abs(columns) < 1e6).all(axis=1) & (abs(columns) > 1e-6).all(axis=1)].any()
    sure, floor = columns[~results.doubts], 1e-15 * (ufunc is np.logaddexp)
    assert_within(results.measures[0, ~results.doubts], ufunc(*sure.T), 16, sure, floor)


def test_results_that_should_be_exact_are():
    powers = np.arange(23.0)
    source = returning(
        "[np.log10(x[0]), np.log2(x[1]), 3.0 ** x[2], np.cbrt(x[2] ** 3), np.cos(0 * x[0]), np.exp(0 * x[0])]"
    )
    measures = tape_of(source, 3).evaluate(np.column_stack([[10.0**n for n in range(23)], 2**powers, powers])).measures
    assert (measures == [powers, powers, [3**n for n in range(23)], powers, np.ones(23), np.ones(23)]).all()


def test_sines_and_tangents_stay_within_one():
    near_peaks = np.pi / 2 + np.linspace(-3e-8, 3e-8, 20_001)
    solutions = np.column_stack([near_peaks, np.linspace(15, 21, len(near_peaks))])
    source = returning("[np.sin(x[0]), np.cos(x[0] + np.pi / 2), np.tanh(x[1])]")
    assert (abs(tape_of(source, 2).evaluate(solutions).measures).max(axis=1) == 1).all()


def instructions_of(tape):
    return [(Op(op).name, *rest) for op, *rest in np.append(tape.setup, tape.code).reshape(-1, FIELDS).tolist()]


@pytest.mark.parametrize("name", ["arm", "noisy_quartic", "pid_controller", "pressure_vessel", "truss", "gallagher"])
def test_the_kernel_equals_its_twin(name):
    problem, dimension = PROBLEMS[name]
    tape, parameters = traced(name, dimension)[0], defaults(problem.function)
    solutions, instructions = solutions_of(problem, dimension, 135), instructions_of(tape)
    results, constants = tape.evaluate(solutions, parameters, key=-7, first=1000), tape.machine(parameters).constants
    for i in range(0, len(solutions), 19):
        outputs, failed = twin.run(instructions, constants, tape.layout[OUTPUTS:], solutions[i], -7, 1000 + i)
        np.testing.assert_allclose([results.objectives[i], *results.measures[:, i]], outputs, rtol=1e-11)
        assert failed == results.doubts[i]


@pytest.mark.parametrize("dimension", [1, 2, 3, 8])
def test_a_child_gets_the_same_bits_in_any_batch_and_nothing_else_is_written(dimension):
    tape = tape_of(returning("[math.sqrt(x[-1] + 2), np.cos(x).sum() + rng.random(), 5.0]", "x, rng"), dimension)
    solutions, machine = some_solutions(dimension, 300), pickle.loads(pickle.dumps(tape)).machine()
    whole = tape.evaluate(solutions, key=3)
    for first, count in itertools.product((0, 7), (0, 1, 15, 16, 17, 100, 128, 129, 293)):
        objectives, measures, doubts = np.full(300, 9.0), np.full((3, 300), 9.0), np.ones(300, bool)
        rows = slice(first, first + count)
        doubted = run_tape(machine, solutions[rows].flatten(), count, 3, first, objectives, measures, doubts)
        np.testing.assert_array_equal(measures[:, :count], whole.measures[:, rows])
        assert (doubts[:count] == (solutions[rows, -1] < -2)).all()
        assert doubted == doubts[:count].sum()
        assert (measures[:, count:] == 9).all() & (objectives[count:] == 9).all() & doubts[count:].all()


def test_the_bits_are_the_same_on_every_processor():
    source = returning(
        "[f(x[0]) for f in (np.sin, np.cos, np.tanh, np.exp)] + [np.sin(x[1]), np.cos(3 * x[1])]"
        " + [np.log(x[1]), x[1] ** x[0], np.arctan2(*x), rng.normal()]",
        "x, rng",
    )
    solutions = np.column_stack([np.arange(-500, 500) / 37, np.arange(1, 1001) / 91])
    bits = tape_of(source, 2).evaluate(solutions).measures.view(np.uint64)
    assert int(bits.sum()) == 203375105251032012


def test_solutions_of_another_dimension_are_refused():
    with pytest.raises(ValueError, match="rows of 4 genes"):
        tape_of(returning("x")).evaluate(np.zeros((2, 3)))
