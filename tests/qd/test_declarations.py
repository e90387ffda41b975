"""Noisy problems, steps that follow the bounds, and notes on what a declaration costs."""

import re

import numpy as np
import pytest

import fastqd
from tests.support import contents, small_elites, sweep

BOX = {"bounds": (-5, 5), "measures": [(-5, 5)] * 2, "minimize": True, "worst": 250}


@fastqd.problem(**BOX)
def bowl(x, rng, noise=0.0):
    return (x * x).sum() + noise * rng.normal(), (x[0], x[1])


def true_score(run):
    return np.maximum(0, 250 - (run.elites.solutions**2).sum(axis=1)).sum()


@pytest.mark.parametrize("noise", [0, 0.1, 10, 100, 300])
def test_the_score_of_a_noisy_problem_is_what_its_elites_are_worth(noise):
    run = fastqd.run(fastqd.MapElites(problem=bowl, noise=noise, evaluations=2e5))
    assert run.qd_score == pytest.approx(true_score(run), rel=0.02)
    assert run.qd_score == pytest.approx(np.maximum(0, 250 - run.elites.objectives).sum())
    leader = run.elites.solutions[run.elites.objectives.argmin()]
    assert run.best == pytest.approx((leader**2).sum(), abs=0.4 * noise)  # three standard errors, of 100 samples
    assert run.curves["apparent"].all()
    assert run.curves["qd_score"].iloc[-1] == run.apparent_qd_score
    assert noise < 10 or run.apparent_qd_score > 1.05 * run.qd_score


def test_noise_that_the_whole_budget_cannot_average_out_gets_a_note_with_the_samples_that_can(capsys):
    settings = {"problem": bowl, "noise": 1000, "evaluations": 3600}
    assert fastqd.run(small_elites(**settings)).elite_samples == 100
    needed = re.search(r"--reevaluations (\d+) would", capsys.readouterr().err)[1]
    run = fastqd.run(small_elites(**settings, reevaluations=needed))
    assert run.qd_score == pytest.approx(true_score(run), rel=0.02)


def test_samples_take_a_tenth_of_the_budget_unless_they_are_given():
    default, given, few = (
        fastqd.run(small_elites(problem=bowl, noise=0.1, **settings))
        for settings in ({"evaluations": 3600}, {"reevaluations": 7}, {"evaluations": 50})
    )
    assert (default.elite_samples, given.elite_samples, few.elite_samples) == (10, 7, 1)


def flickering(x):
    return (x * x).sum() + np.random.default_rng().normal(), x[:2]


def noisy_in_a_corner(x):
    return (x * x).sum() + (np.random.default_rng().normal() if (x * x).sum() < 3 else 0), x[:2]


def drawing(x):
    return (x * x).sum() + np.random.normal(), (x[0], x[1])


def steady(x):
    return (x * x).sum(), x[:2]


@pytest.mark.parametrize(
    ("function", "options", "noisy"),
    [
        (flickering, {}, True),
        (noisy_in_a_corner, {}, True),
        (drawing, {}, True),
        (steady, {"noisy": True}, True),
        (steady, {}, False),
    ],
)
def test_noise_is_recognised(function, options, noisy):
    run = fastqd.run(small_elites(problem=fastqd.problem(**BOX, **options, compile=False)(function)))
    assert ("apparent_qd_score" in run.numbers) == noisy


def test_an_elite_with_noisy_measures_goes_to_the_bin_where_it_belongs():
    @fastqd.problem(**BOX)
    def blurred(x, rng):
        return x[2], (x[0] + rng.normal(), x[1] + rng.normal())

    run = fastqd.run(small_elites(problem=blurred, evaluations=3000, reevaluations=999))
    assert np.abs(run.elites.measures - run.elites.solutions[:, :2]).max() < 0.2
    assert run.coverage < run.apparent_coverage


def test_noise_that_a_whole_batch_shares_is_averaged_out_too():
    @fastqd.problem(**BOX, vectorized=True)
    def windy(x, rng):
        return np.full(len(x), rng.normal()), x[:, :2]

    for run in sweep(small_elites(problem=windy, reevaluations=400), 1):
        assert abs(run.mean) < 0.2
        assert abs(run.best) < 0.2
        assert run.qd_score_error == pytest.approx(36 * 1.25 / 20, rel=0.2)


def scaled(ranges):
    """The squared distance to nine tenths of each range, in shares of it."""
    ranges = np.array(ranges, float)

    @fastqd.problem(bounds=[(0, each) for each in ranges], measures=[(0, 1)] * 2, minimize=True, worst=len(ranges))
    def distance(x):
        shares = x / ranges
        return ((shares - 0.9) ** 2).sum(), (shares[0], shares[1])

    return distance


@pytest.mark.parametrize(
    "ranges",
    [[1] * 30, [0.001] * 10, [10_000] * 10, [0.001, 1000] * 5, np.logspace(-3, 4, 8)],
    ids=["unit", "tiny", "huge", "mixed", "spread"],
)
def test_every_variation_beats_random_whatever_the_units(ranges):
    names, problem = ["random", "polynomial", "gaussian", "iso-line", "cma-me", "cma-mae"], scaled(ranges)
    conditions = [fastqd.MapElites(problem=problem, variation=name, bins="16x16", evaluations=1e5) for name in names]
    scores = sweep(conditions, 3).table()["qd_score"].to_numpy().reshape(len(names), -1)
    assert scores[1:].min() > scores[0].max()


@pytest.mark.parametrize("variation", ["gaussian", "iso-line", "cma-me"])
def test_a_step_for_each_gene_equals_the_same_share_of_each_range(variation):
    problem = scaled([1, 8, 64])
    one, other = (
        sweep(small_elites(problem=problem, variation=variation, emitters=2, sigma=sigma))
        for sigma in ("25%", [0.25, 2, 16])
    )
    assert list(contents(one).values()) == list(contents(other).values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"sigma": "1x2"}, "one for each of 3 genes"), ({"sigma": "5%", "problem": "arm"}, "no bounds")],
)
def test_a_sigma_that_does_not_fit_is_refused(settings, message):
    with pytest.raises(fastqd.InputError, match=message):
        small_elites(variation="gaussian", **settings)


@pytest.mark.parametrize(
    ("changes", "objective", "words"),
    [
        ({"measures": [(-5, 5), (-5, 1.5)]}, 0, ["35% of the children", "measure 1 reached 5,"]),
        ({"measures": [(-4.9, 5), (-5, 5)], "bounds": (-5.1, 5)}, 0, ["3% of the children", "measure 0 reached -5.1,"]),
        ({"worst": -1}, 0, ["100% of the elites are worse than worst=-1", "has 0"]),
        ({}, np.nan, ["50% of the children were discarded, as their results were not finite"]),
        ({}, 0, []),
    ],
)
def test_losses_get_a_note_with_what_was_seen(changes, objective, words, capsys):
    @fastqd.problem(**BOX | changes, vectorized=True, compile=False)
    def flat(x):
        return np.where(x[:, 2] > 0, objective, 0), x[:, :2]

    sweep(small_elites(problem=flat, variation="random", evaluations=1e5, batch=5000))
    notes = capsys.readouterr().err
    assert all(each in notes for each in words)
    assert notes.count("In ") == bool(words)


def test_a_copy_of_a_condition_is_checked_like_a_new_one():
    condition = small_elites(variation="gaussian")
    assert contents(sweep(condition.model_copy(update={"sigma": 2}))) == contents(
        sweep(small_elites(variation="gaussian", sigma=2.0))
    )
    with pytest.raises(fastqd.InputError, match="sigma cannot be"):
        condition.model_copy(update={"sigma": -1})
