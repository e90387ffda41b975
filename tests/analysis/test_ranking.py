"""Ranks over tasks, against SciPy and examples worked by hand."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import fastqd
from fastqd.analysis import ranking as ranking_module
from fastqd.analysis.ranks import friedman_p
from fastqd.analysis.run_table import RunTable
from fastqd.analysis.statistics import chance_interval
from fastqd.plot.figures import Options, figure_of
from tests.analysis.support import runs_of
from tests.support import small_elites, sweep


@pytest.fixture(scope="module")
def many():
    """Each problem has its own budget and step."""
    return sweep(
        [
            small_elites(
                problem=problem, evaluations=budget, variation=name, sigma=sigma if name == "gaussian" else None
            )
            for problem, budget, sigma in (("sphere", 600, 0.5), ("rastrigin", 900, 0.7), ("ackley", 300, 3))
            for name in ("polynomial", "gaussian", "random")
        ],
        4,
    )


def test_a_worked_example():
    low, middle, high = np.arange(6.0), np.arange(6.0) + 0.5, np.arange(6.0) + 10
    ranking = fastqd.rank(runs_of([[high, middle, low], [middle, high, low], [high, high, low]]))
    assert list(ranking.tasks["rank"]) == [1, 2, 3, 2, 1, 3, 1.5, 1.5, 3]
    assert list(ranking.tasks["top"]) == [True, False, False, False, True, False, True, True, False]
    assert list(ranking.methods["mean_rank"]) == [1.5, 1.5, 3]
    assert ranking.friedman_p == pytest.approx(np.exp(-(4.5 / (1 - 6 / 72)) / 2))  # chi-squared with 2 degrees
    assert list(ranking.pairs["chance"]) == pytest.approx([0.5, (2 + 21 / 36) / 3, (2 + 21 / 36) / 3])
    assert ranking.pairs[["wins", "losses"]].to_numpy().tolist() == [[1, 1], [2, 0], [2, 0]]
    assert set(ranking.pairs["verdict"]) == {"too few tasks to tell"}
    assert "3 tasks are too few" in ranking.notes[0]
    assert "at least 7" in ranking.notes[0]


@pytest.mark.parametrize(("metric", "way"), [("qd_score", 1), ("generalization_error", -1)])
def test_ranks_and_tests_equal_scipys(metric, way):
    values = np.random.default_rng(0).normal(size=(10, 4, 31)) + 0.25 * np.arange(4)[:, None]
    ranking = fastqd.rank(runs_of(values, metric), metric)
    ranks = stats.rankdata(-way * values.mean(axis=2), axis=1)
    assert list(ranking.tasks["rank"]) == list(ranks.ravel())
    assert list(ranking.methods.sort_values("method")["mean_rank"]) == pytest.approx(ranks.mean(axis=0))
    assert ranking.friedman_p == pytest.approx(stats.friedmanchisquare(*values.mean(axis=2).T).pvalue)
    for row in ranking.pairs.itertuples():
        wins = stats.mannwhitneyu(*(way * values[:, int(name[1:])] for name in (row.a, row.b)), axis=1).statistic
        assert row.chance == pytest.approx(wins.mean() / 31**2)
        assert row.p == pytest.approx(stats.wilcoxon(wins - 31**2 / 2, method=stats.PermutationMethod(np.inf)).pvalue)
    assert f"m{3 if way > 0 else 0} is better across tasks" in set(ranking.pairs["verdict"])


@given(st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=2, max_size=9))
def test_friedmans_test_with_ties(rows):
    ranks = stats.rankdata(rows, axis=1)
    expected = stats.friedmanchisquare(*ranks.T).pvalue if np.ptp(ranks) else 1
    assert friedman_p(ranks) == pytest.approx(expected)


@pytest.mark.parametrize(("tasks", "seeds", "gap"), [(1, 10, 0), (3, 5, 1), (8, 20, 2)])
def test_the_interval_of_a_chance_covers_it(tasks, seeds, gap):
    rng, count = np.random.default_rng(0), 1000
    gaps = gap * np.linspace(-0.3, 1, tasks)[:, None, None]
    wins = rng.normal(size=(count, tasks, seeds, 1)) + gaps > rng.normal(size=(count, tasks, 1, seeds))
    chances, runs = wins.mean(axis=(2, 3)), np.full(count * tasks, seeds)
    low, high = (end.reshape(count, tasks) for end in chance_interval(chances.ravel(), runs, runs))
    errors = (chances.mean(axis=1) - stats.norm.cdf(gaps / 2**0.5).mean()) * tasks
    covered = (errors <= np.linalg.norm(chances - low, axis=1)) & (-errors <= np.linalg.norm(high - chances, axis=1))
    assert 0.92 < covered.mean() < 0.995


def test_the_interval_of_a_mean_rank_covers_it_on_many_close_tasks(monkeypatch):
    monkeypatch.setattr(ranking_module, "_RESAMPLES", 50)
    rng, gaps = np.random.default_rng(0), np.array([[0.4], [0]])
    expected = 1 + stats.norm.cdf(-0.4 / np.sqrt(2 / 10))  # the first method's rank, on average over other seeds
    tables = (ranking_module._overall(["a", "b"], list(rng.normal(size=(20, 2, 10)) + gaps))[0] for _ in range(60))
    rows = pd.concat(tables).query("method == 'a'")
    assert ((rows["ci_low"] <= expected) & (expected <= rows["ci_high"])).mean() > 0.9
    assert (rows["ci_high"] - rows["ci_low"]).mean() < 0.45


def test_finer_checkpoints_make_no_winner_across_tasks():
    curves = pd.DataFrame(
        {"condition": name, "task": f"t{task}", "seed": seed, "evaluations": step, "coverage": step / (1000 + seed)}
        for name, steps in (("fine", range(100, 1001, 100)), ("coarse", (500, 1000)))
        for task in range(6)
        for seed in range(5)
        for step in steps
    )
    ranking = fastqd.rank(curves, target="coverage=0.55")
    assert list(ranking.pairs.loc[0, ["chance", "verdict"]]) == [0.5, "no clear difference"]
    assert "Finer checkpoints see a target sooner" in ranking.text()


def test_it_says_why_all_are_bold_and_which_way_is_better():
    table = runs_of([[[1, 2, 3], [7, 8, 9]]] * 2, "best")
    ranking = fastqd.rank(table.assign(minimize=table["task"] == "t1"))
    assert (list(ranking.tasks["rank"]), ranking.tasks["top"].all()) == ([2, 1, 1, 2], True)
    assert "These tasks have too few runs for any method to be clearly worse: t0; t1." in ranking.notes
    assert "lower is better on t1, and higher on the rest" in ranking.captions["tasks"]


def test_failed_runs_do_not_flatter_a_method():
    table = runs_of([[np.arange(20.0), np.arange(20.0)]])
    table["error"] = np.where((table["condition"] == "m0") & (table["qd_score"] < 15), "boom", None)
    ranking = fastqd.rank(table)
    assert list(ranking.tasks["rank"]) == [2, 1]
    assert "(15 failed)" in ranking.text()


def test_a_task_that_lacks_a_method_is_named():
    table = runs_of(np.random.default_rng(0).normal(size=(3, 3, 4))).query("task != 't2' or condition != 'm0'")
    ranking = fastqd.rank(table)
    assert (set(ranking.methods["tasks"]), sorted(ranking.pairs["tasks"])) == ({2}, [2, 2, 3])
    assert "These tasks lack some method, and so count toward no mean rank: t2." in ranking.notes


def test_a_metric_of_ones_own_needs_a_direction():
    table = runs_of([[[1, 2], [3, 4]]], "Wall time")
    with pytest.raises(fastqd.InputError, match="--better"):
        fastqd.rank(table)
    assert list(fastqd.rank(table, "wall-time", better="lower").tasks["rank"]) == [1, 2]


def test_a_method_is_known_again_on_each_task(many):
    for data in (many, many.table()):
        ranking = fastqd.rank(data)
        assert list(ranking.tasks["method"]) == ["polynomial", "gaussian", "random"] * 3
        assert [task.split(",")[0] for task in ranking.tasks["task"].unique()] == ["sphere", "rastrigin", "ackley"]
        assert "gaussian (sigma)" in " ".join(ranking.notes)


def test_methods_that_differ_in_a_setting_keep_it_under_any_selection():
    results = sweep([small_elites(dimension=count, eta=eta) for count in (3, 4) for eta in (1, 9)])
    assert list(RunTable(results).methods.values()) == ["eta=1", "eta=9"] * 2
    assert list(RunTable(results.where(eta=9)).methods.values()) == ["eta=9"] * 2


def test_a_method_has_one_colour_and_a_task_its_panel_or_its_dashes(many):
    panels = figure_of(many, "curves", Options("coverage")).axes
    (colours,) = {tuple(line.get_color() for line in ax.lines) for ax in panels}
    assert (len(panels), len(set(colours))) == (3, 3)
    lines = fastqd.plot.curves(many, "coverage", ax=Figure().add_subplot()).lines
    assert tuple(line.get_color() for line in lines) == colours * 3
    assert [line.get_linestyle() for line in lines] == ["-"] * 3 + ["--"] * 3 + [":"] * 3
    assert {line.get_color() for line in fastqd.plot.rank(many, ax=Figure().add_subplot()).lines} == set(colours)


def test_the_command_and_the_report(cli):
    runs_of(np.random.default_rng(0).normal(size=(3, 2, 8)) + np.array([[9], [0]])).to_csv("a.csv")
    assert cli("rank a.csv --plot a.pdf").out.count(" *") == 3
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    assert cli("rank a.csv --format markdown").out.count("**") == 6
    assert cli("rank a.csv --format latex --what tasks").out.count(r"\textbf") == 3
    assert list(pd.read_csv(io.StringIO(cli("rank a.csv --format csv --what methods").out))["mean_rank"]) == [1, 2]
    assert json.loads(cli("rank a.csv --format json").out)["pairs"][0]["chance"] == 1
    cli("report a.csv")
    page = Path("a.html").read_text()
    assert page.index('id="ranking"') < page.index("too few to conclude") < page.index('id="findings"')


def test_better_turns_no_stated_direction_round_and_a_stray_method_blocks_nothing(capsys):
    low, high = np.arange(6.0), np.arange(6.0) + 10
    runs = runs_of([[low, high]] * 3, "best").assign(minimize=lambda runs: runs["task"].map({"t0": True, "t1": False}))
    stray = pd.DataFrame({"condition": "stray", "task": "elsewhere", "best": [1.0, 2.0]})
    with pytest.raises(fastqd.InputError, match="which way best is better on t2;"):
        fastqd.rank([runs, stray])
    assert list(fastqd.rank([runs.query("task != 't2'"), stray]).methods["mean_rank"]) == [1.5, 1.5]
    ranking = fastqd.rank([runs, stray], better="lower")
    assert list(ranking.tasks["rank"].dropna()) == [1, 2, 2, 1, 1, 2]
    assert "On t1 the objective is maximised" in capsys.readouterr().err
    assert "stray" in ranking.text()


def test_two_directions_on_one_task_are_refused():
    runs = runs_of([[[1, 2], [3, 4]]], "best").assign(minimize=[True, True, False, False])
    with pytest.raises(fastqd.InputError, match="m0 minimises and m1 maximises"):
        fastqd.compare(runs)
    curves = pd.concat([runs.assign(evaluations=10), runs.assign(evaluations=20)])
    with pytest.raises(fastqd.InputError, match="m0 minimises and m1 maximises"):
        fastqd.summary(curves, target="best=2")
