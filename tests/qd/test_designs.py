"""Whole numbers, choices, extras, constraints, open ranges and samples."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastqd
from fastqd import Choice, InputError, Integer
from tests.support import ROOT, sweep

BEAM = {
    "bounds": {"width": (2, 10), "ribs": Integer(1, 8), "material": Choice("steel", "oak", "glass"), "length": (3, 3)},
    "measures": {"mass": (0, 100), "ribs": Integer(1, 8)},
    "constraints": ["overload"],
    "worst": 0,
}
SMALL = {"evaluations": 2000, "batch": 50, "bins": "10x8"}


def formula(x):
    width, ribs, material, length = x
    density = 3.0 if material == 0 else 1.0 if material == 1 else 2.0
    mass = density * length * (width + 0.1 * ribs)
    return width * ribs * density, (mass, ribs), {"cost": mass * ribs, "overload": 20 - width * ribs}


beam = fastqd.problem(**BEAM)(formula)


def told(condition, function=formula, seed=0):
    search = fastqd.Search(condition, seed)
    while not search.done:
        objectives, measures, extras = zip(*map(function, search.ask()), strict=True)
        search.tell(objectives, measures, pd.DataFrame(extras))
    return search.result()


def test_every_way_of_running_gives_the_same_elites(capsys):
    @fastqd.problem(**BEAM)
    def compiled(x):
        for _ in range(int(x[1]) + 100 * int(x[0])):  # too many paths for a tape
            pass
        return formula(x)

    @fastqd.problem(**BEAM, vectorized=True)
    def vectorized(x):
        mass = np.array([3.0, 1.0, 2.0])[x[:, 2].astype(int)] * x[:, 3] * (x[:, 0] + 0.1 * x[:, 1])
        strength = x[:, 0] * x[:, 1] * np.array([3.0, 1.0, 2.0])[x[:, 2].astype(int)]
        return strength, (mass, x[:, 1]), {"cost": mass * x[:, 1], "overload": 20 - x[:, 0] * x[:, 1]}

    traced = fastqd.run(fastqd.MapElites(problem=beam, **SMALL))
    assert "traced" not in capsys.readouterr().err
    others = [
        fastqd.run(fastqd.MapElites(problem=each, **SMALL))
        for each in (compiled, vectorized, fastqd.problem(**BEAM, compile=False)(formula))
    ]
    assert "compiled is compiled with Numba" in capsys.readouterr().err
    table = traced.elites.table()
    for run in [*others, told(fastqd.MapElites(problem=fastqd.Domain(**BEAM), **SMALL))]:
        pd.testing.assert_frame_equal(run.elites.table(), table)
        assert run.feasible == traced.feasible
    assert list(table)[2:] == ["objective", "mass", "measure_ribs", "overload", "cost", *BEAM["bounds"]]
    assert (table["ribs"].dtype, set(table["material"]), set(table["length"])) == (int, {"steel", "oak", "glass"}, {3})
    assert table["overload"].max() <= 0
    assert table["cost"].tolist() == [formula(x)[2]["cost"] for x in traced.elites.solutions]
    assert traced.discards == traced.infeasible + traced.out_of_range == round(2000 * (1 - traced.feasible))
    assert (traced.not_finite, traced.least_violation) == (0, 0)


def jiggle(parent, rng):
    return parent + 1e-3 * rng.standard_normal(len(parent))


class Jiggler:
    def __init__(self, domain, rng):
        self.rng = rng

    def ask(self, archive, count):
        parents = archive.solutions[self.rng.integers(len(archive), size=count)]
        return parents + 1e-3 * self.rng.standard_normal(parents.shape)


def puzzle(x):
    weight = 5.0 if x[2] == 1 else 1.0 if x[2] == 3 else 3.0
    return weight * x[0] - (x[1] - 2 * x[3]) ** 2 + 0.01 * x[1], (x[0] + x[1], x[3]), {"over": weight * x[0] - 20}


@pytest.mark.parametrize("variation", ["polynomial", "gaussian", "iso-line", "cma-me", "random", jiggle, Jiggler])
def test_the_archive_equals_that_of_enumeration(variation):
    genes = [Integer(0, 9), Integer(-3, 6), Choice("a", "b", "c", "d"), Choice(10, 20, 30)]
    best = np.full((19, 3), np.nan)
    for x in itertools.product(*(range(gene.low, gene.high + 1) for gene in genes)):
        objective, (total, last), extras = puzzle(x)
        if extras["over"] <= 0:
            best[total + 3, last] = np.fmax(best[total + 3, last], objective)
    problem = fastqd.problem(bounds=genes, measures=[Integer(-3, 15), genes[3]], constraints="over")(puzzle)
    settings = {"batch": 60, "evaluations": 60_000} | ({"initial": 1} if variation not in ("cma-me", "random") else {})
    np.testing.assert_allclose(
        fastqd.run(fastqd.MapElites(problem=problem, variation=variation, **settings)).grid, best
    )


@pytest.mark.parametrize("variation", ["polynomial", "gaussian", "iso-line", jiggle])
@pytest.mark.parametrize("parent", [0, 2])
def test_a_choice_has_no_order(variation, parent):
    domain = fastqd.Domain(bounds=[Choice(*"abcde"), (0, 1)], measures=[(0, 1)])
    settings = {"variation": variation, "initial": 1, "batch": 20_000, "initial_solutions": [parent, 0.5]}
    search = fastqd.Search(fastqd.MapElites(problem=domain, **settings))
    search.tell([0] * len(search.ask()), [0.5])
    others = np.delete(np.bincount(search.ask()[:, 0].astype(int), minlength=5), parent)
    assert others.min() > 1000
    assert np.ptp(others) < 5 * np.sqrt(others.mean())


def needle(x, hidden=False):
    """A box whose side is a tenth of the range: a billionth of the volume."""
    miss = np.abs(x - 0.7).max() - 0.05
    return np.nan if hidden and miss > 0 else x.sum(), (x[0], x[1]), {"miss": miss}


NEEDLE = {"bounds": (0, 1), "dimension": 9, "measures": [(0, 1)] * 2, "worst": 0}


@pytest.mark.parametrize("variation", ["polynomial", "gaussian", "iso-line", "cma-me", "cma-mae"])
def test_violation_leads_to_a_tiny_region(variation):
    problem = fastqd.problem(**NEEDLE, constraints=["miss"])(needle)
    table = sweep(fastqd.MapElites(problem=problem, variation=variation, evaluations=1e5), 20).table()
    assert (table["coverage"] > 0).sum() >= 19
    assert table["coverage"].max() <= 8 * 8 / 4096


class Counter(Jiggler):
    """It keeps a number for each row."""

    uses = np.zeros(0)

    def ask(self, archive, count):
        self.uses = np.pad(self.uses, (0, len(archive) - len(self.uses)))
        self.parents = self.rng.integers(len(archive), size=count)
        return archive.solutions[self.parents] + 0.03 * self.rng.standard_normal((count, 9))

    def tell(self, archive, batch):
        self.uses[self.parents] += archive.objectives[self.parents]


def test_an_emitter_is_made_anew_when_elites_replace_the_guides():
    problem = fastqd.problem(**NEEDLE, constraints=["miss"])(needle)
    assert fastqd.run(fastqd.MapElites(problem=problem, variation=Counter, evaluations=30_000)).coverage > 0


@pytest.mark.parametrize(
    ("function", "remark"),
    [
        (lambda x: (0, x[0] + 5 * (x[1] < 0.005), {"g": x[1] - 0.005}), "the measures of every feasible solution"),
        (lambda x, rng: (x[1], x[0], {"g": x[1] - 0.5 + rng.normal() / 4}), "solutions pass it by luck"),
    ],
)
def test_an_empty_archive_is_always_explained(function, remark, capsys):
    problem = fastqd.problem(bounds=(0, 1), dimension=2, measures=[(0, 1)], constraints="g")(function)
    assert fastqd.run(fastqd.MapElites(problem=problem, variation="random", bins=4, evaluations=2000)).coverage == 0
    assert remark in capsys.readouterr().err


def test_the_tutorials_vessel_nears_the_published_optimum():
    file = ROOT / "data/problems/pressure_vessel.py"
    assert file.read_text().split('"""\n')[-1].strip() in (ROOT / "docs/designs.md").read_text()
    run = fastqd.run(fastqd.MapElites(problem=f"{file}:vessel", evaluations=2e6))
    assert 6059.714335 <= run.best < 1.01 * 6059.714335


def test_a_function_that_reads_a_choices_options_is_traced(capsys):
    bolts = Choice(6, 8, 12.5)

    @fastqd.problem(bounds=[bolts, (0, 1)], measures=[bolts])
    def joint(x):
        size = bolts.options[int(x[0])]
        return size, x[0], {"a": 1, "b": size} if x[1] < 0.5 else {"b": size, "a": 1}

    elites = fastqd.run(fastqd.MapElites(problem=joint, evaluations=500)).elites
    assert elites.objectives.tolist() == elites.extras["b"].tolist() == [6, 8, 12.5]
    assert "traced" not in capsys.readouterr().err


def test_told_extras_come_in_any_form_and_order(capsys):
    domain = fastqd.Domain(dimension=1, measures=[(0, 1)], constraints={"h", "g"})
    columns = {"a": [1, 2], "b": [3, 4], "g": [0, 0], "h": [5, 0]}
    forms = columns, dict(reversed(columns.items())), pd.DataFrame(columns).to_dict("records")
    for seed, extras in enumerate(forms):
        search = fastqd.Search(fastqd.MapElites(problem=domain, evaluations=2), seed)
        search.ask()
        search.tell([0, np.nan], [0, 1], extras)
        assert "no solution was feasible and had finite results. The nearest had h = 5" in capsys.readouterr().err
        results = search.save("told.h5")
    assert [each.facts["extras"] for each in results.descriptions] == [["g", "h", "a", "b"]]


def test_measures_go_by_name():
    domain = fastqd.Domain(dimension=1, measures={"mass": (0, 9), "bolt": Choice(8, 1, 0)})
    search = fastqd.Search(fastqd.MapElites(problem=domain, evaluations=2))
    objectives = np.arange(len(search.ask()))
    with pytest.raises(InputError, match="needs a column 'bolt'"):
        search.tell(objectives, {"mass": [1, 2]})
    search.tell(objectives, pd.DataFrame({"bolt": [0, 2], "mass": [1, 2]}))
    assert search.result().elites.nearest({"bolt": 0, "mass": 1}).measures.tolist() == [2, 2]


def test_without_guidance_nothing_is_found():
    with pytest.raises(fastqd.RunFailedError, match="Every child was discarded"):
        fastqd.run(fastqd.MapElites(problem=fastqd.problem(**NEEDLE)(needle), hidden=True, evaluations=2e4))


@pytest.mark.filterwarnings("error")
def test_a_run_with_nothing_feasible_says_how_near_it_came(cli):
    Path("never.py").write_text(
        "import fastqd\n@fastqd.problem(bounds=(0, 1), measures=[(0, 1)] * 2, constraints=['gap'], worst=0)\n"
        "def f(x):\n    return x[0], x[:2], {'gap': 2 - x[2]}"
    )
    outcome = cli("map-elites --problem never.py:f --evaluations 2e4 --variation gaussian,iso-line --seeds 3 -o n.h5")
    assert "no solution was feasible in 3 of 3 runs. The nearest had gap = 1" in outcome.err
    table = fastqd.load("n.h5").table()
    assert table[["coverage", "qd_score", "feasible"]].to_numpy().max() == 0
    assert table["least_violation"].between(1, 1.01).all()
    for command in ("summary", "compare", "export --what elites", "plot", "report", "replay --problem never.py:f"):
        assert cli(command, "n.h5").out


def test_guides_are_the_least_violating_of_bins_without_elites():
    domain = fastqd.Domain(bounds=(0, 1), dimension=1, measures=[(0, 1)], constraints=["g"])
    starts = [[0.1], [0.15], [0.6], [0.7], [0.9]]
    settings = {"bins": 4, "variation": "gaussian", "sigma": 0, "initial": 5, "initial_solutions": starts}
    for first, parents in ([[2, 1, 3, 4, np.nan], {0.15, 0.6}], [[2, 1, 3, 0, np.nan], {0.15, 0.7}]):
        search, seen = fastqd.Search(fastqd.MapElites(problem=domain, **settings)), set()
        search.tell(np.zeros(5), search.ask(), {"g": first})
        for _ in range(20):
            seen |= set((children := search.ask())[:, 0])
            search.tell(np.zeros(500), children, {"g": np.full(500, 9)})
        assert seen == parents


@fastqd.problem(bounds=(0, 1), dimension=30, measures={"mean": None, "first": (0, 1), "pole": None}, worst=0)
def spread(x):
    return x[1], (x.mean(), x[0], 1 / (x[2] + 1e-12))


def test_a_pilot_search_finds_the_ranges_once(capsys):
    methods = [fastqd.MapElites(problem=spread, variation=name, evaluations=1000) for name in ("gaussian", "random")]
    results = sweep(methods, 2, "p.h5")
    assert capsys.readouterr().err.count("a pilot search found mean from") == 1
    assert results.conditions()["task_id"].nunique() == 1
    mean, first, pole = results.descriptions[0].facts["measures"]
    assert (mean[0] < 0.1, mean[1] > 0.9, list(first), pole[1] < 1e4) == (True, True, [0, 1], True)
    assert results.table()["discards"].max() == 0
    assert len(sweep(methods, 3, "p.h5")) == 6
    assert len(fastqd.extend("p.h5", 4, problem=spread, progress=False)) == 8
    assert "pilot" not in capsys.readouterr().err
    domain = fastqd.Domain(bounds=(0, 1), dimension=30, measures=[None, (0, 1), None], worst=0)
    run = told(methods[0].model_copy(update={"problem": domain}), lambda x: (*spread(x), {}))
    np.testing.assert_allclose(run.grid, results.run("gaussian").grid)


@pytest.mark.parametrize("archive", [{"bins": "4x4"}, {"cells": 16}])
def test_strays_can_go_to_the_edge(archive):
    domain = fastqd.Domain(measures=[(0, 1)] * 2, dimension=2)
    runs = []
    for outside, measures in (("clip", [[-5, 0.3], [1e300, 2], [np.inf, 0]]), ("discard", [[0, 0.3], [1, 1], [2, 0]])):
        search = fastqd.Search(fastqd.MapElites(problem=domain, outside=outside, evaluations=3, **archive))
        search.tell(np.arange(len(search.ask())), measures)
        runs.append(search.result())
    np.testing.assert_array_equal(runs[0].grid, runs[1].grid)
    assert (runs[0].discards, runs[0].elites.measures.min()) == (1, -5)


def test_samples_are_averaged_and_paid_for():
    domain = fastqd.Domain(measures=[(0, 1)], dimension=1)
    search = fastqd.Search(fastqd.MapElites(problem=domain, samples=3, evaluations=7, batch=1, bins=2))
    asked = []
    for value in (0.1, 0.2, 0.9, 0.7, 0.8, 0.9):
        asked.append(search.ask().item())
        search.tell([value], [value], {"twice": [2 * value]})
    assert (search.done, search.evaluations, len(set(asked[:3])), len(set(asked))) == (True, 6, 1, 2)
    run = search.result()
    np.testing.assert_allclose([run.grid, run.elites.extras["twice"]], [[0.4, 0.8], [0.8, 1.6]])
    assert run.curves["evaluations"].tolist() == [3, 6]


@pytest.mark.parametrize("compile", [True, False])
def test_samples_reduce_luck(compile):
    @fastqd.problem(bounds=(0, 1), dimension=2, measures=[(0, 1)], worst=-9, compile=compile)
    def luck(x, rng):
        return rng.normal(), x[0]

    one, many = (fastqd.run(fastqd.MapElites(problem=luck, samples=n, evaluations=8000, bins=8)) for n in (1, 16))
    assert many.apparent_mean < one.apparent_mean / 3


@pytest.mark.parametrize(("first", "limit", "end"), [((0, 0.5), 1, 1.5), ((0, 0.5), 0.5, 1), ((0, 1e-3), 0.5, 1.5)])
def test_a_pilot_search_counts_what_the_archive_would_take_unless_that_is_rare(first, limit, end):
    problem = fastqd.problem(bounds=(0, 1), dimension=2, measures=[first, None], constraints="g")(
        lambda x: (0, (x[0], x.sum()), {"g": x[1] - limit})
    )
    run = fastqd.run(fastqd.MapElites(problem=problem, evaluations=5000))
    assert run.elites.ranges[1] == pytest.approx((0, end), abs=0.02)


def test_open_ranges_may_be_given_as_pairs():
    assert fastqd.MapElites(problem=spread, ranges=[(0, 1), (-2.5, 9)]).ranges == "0:1 -2.5:9"


def running(function, **declared):
    return lambda: fastqd.run(fastqd.MapElites(problem=fastqd.problem(**BEAM | declared)(function)))


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Integer(1.5, 3), "two whole numbers"),
        (lambda: Integer(3, 1), "low <= high"),
        (lambda: Choice(), "one or more"),
        (lambda: Choice("Oak", "oak"), "must differ"),
        (lambda: fastqd.Domain(bounds={"a": (0, 1), "A": (0, 1)}, measures=[None]), "must differ"),
        (lambda: fastqd.Domain(bounds=[(0, 1), None], measures=[None]), "bounds cannot have None"),
        (lambda: fastqd.Domain(measures=[(1, 1)]), "low below high"),
        (running(formula, constraints="overlod"), "did you mean 'overload'"),
        (running(formula, constraints=["overload", "sag"]), "but not its constraint 'sag'"),
        (running(formula, constraints={"overload": 5}), "limit is always 0"),
        (running(lambda x: (0, {"ribs": 1, "mass": 1})), "as a tuple, in the order mass, ribs"),
        (
            lambda: fastqd.run(fastqd.MapElites(problem=fastqd.problem(measures=[None])(lambda x: (0, 1)))),
            "give its range",
        ),
        (
            lambda: fastqd.run(fastqd.MapElites(problem=fastqd.problem(measures=[(0, 1)])(lambda x: (0, 1, {"a": x})))),
            "'a' must be a number",
        ),
    ],
)
def test_bad_declarations(declare, message):
    with pytest.raises(InputError, match=message):
        declare()
