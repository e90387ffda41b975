"""Experiment files, settings and seeds."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastqd
from fastqd.core.seeds import parse_seeds
from fastqd.studies import STUDIES
from fastqd.sweeps.experiment import read_experiment
from tests.support import ROOT, contents, small_elites

EXPERIMENT = """engine = "ant"
seeds = "2-4"
out = "runs.h5"
trail = "my trail.txt"
population = [20, 30]
generations = 2
test_count = 3

[conditions.plain]
[conditions."with novelty"]
method = "combined"
population = 25
"""


def write_experiment(folder, save):
    Path(folder).mkdir()
    for name, text in (("e.toml", EXPERIMENT), ("my trail.txt", "9 9\n.###\n\n...##\n")):
        Path(folder, name).write_bytes(save(text).encode())


def test_an_experiment_file_however_it_is_saved(cli):
    write_experiment("clean", str)
    write_experiment(
        "r\u00e9sum\u00e9 2",
        lambda text: "\ufeff\r\n" + text.replace("\n", "  \r\n").replace("generations", "Generations"),
    )
    cli("run clean/e.toml")
    cli("run", "r\u00e9sum\u00e9 2/e.toml")
    assert contents("clean/runs.h5") == contents("r\u00e9sum\u00e9 2/runs.h5")
    results = fastqd.load("clean/runs.h5")
    assert results.labels == ["plain, population=20", "plain, population=30", "with novelty"]
    assert list(results.column("seed")) == [2, 3, 4] * 3


def test_options_override_the_file_and_a_dry_run_writes_nothing(cli):
    write_experiment("e", str)
    cli("run e/e.toml --population 12 --seeds 2 -o a.h5")
    assert list(fastqd.load("a.h5").table()["population"]) == [12] * 4
    before = sorted(Path().rglob("*"))
    plan = cli("run e/e.toml --population 12 --seeds 5 -o a.h5 --dry-run").out
    assert plan.splitlines()[1].split() == ["plain", "2", "3"]
    assert "6 runs to do" in plan
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('engine = "ant"\npoplation = 3', "Unknown key 'poplation'; did you mean 'population'"),
        ('engine = "ant"\n[conditions.a]\nsteeps = 3', "did you mean 'steps'"),
        ("steps = 3", "needs a line such as"),
        ('engine = "ant"\nsteps = ', "not valid TOML"),
        ('engine = "ant"\nsteps = []', "empty value"),
        ('engine = "ant"\nsteps = 3\nSteps = 4', "given twice"),
        ('engine = "ant"\nsteps = true', "whole number"),
        ('engine = "map-elites"\nbins = [8, 8]', "ambiguous"),
    ],
)
def test_bad_experiment_files(text, message, cli):
    Path("e.toml").write_text(text)
    assert message in cli("run e.toml", status=2).err


@pytest.mark.parametrize("study", STUDIES)
def test_a_template_is_an_experiment(study, cli):
    Path("e.toml").write_text(cli(f"template {study}").out)
    assert len(read_experiment(Path("e.toml")).conditions) >= 4


@pytest.mark.parametrize("path", sorted((ROOT / "data" / "experiments").glob("*.toml")), ids=lambda path: path.stem)
def test_the_example_experiments(path, cli):
    shorter = "--evaluations 1000" if path.stem == "arm" else "--generations 1"
    cli(f"run {shorter} --seeds 1 -o a.h5", path)
    assert len(fastqd.load("a.h5")) == len(read_experiment(path).conditions)


def test_a_list_may_be_longer_than_a_file_name(cli):
    cli("map-elites --evaluations 1 --bins 2x2 --seeds 1 -o a.h5 --eta", ",".join(map(str, range(120))))
    assert len(fastqd.load("a.h5")) == 120


def test_a_setting_that_does_not_apply_is_no_part_of_a_condition(cli):
    cli("map-elites --evaluations 10 --variation polynomial,gaussian --eta 5,10 --seeds 1 -o a.h5")
    assert fastqd.load("a.h5").labels == ["polynomial, eta=5", "polynomial, eta=10", "gaussian"]
    assert small_elites(evaluations="1e3").describe() == small_elites(evaluations="1_000", sigma=7).describe()


@pytest.mark.parametrize(
    ("text", "seeds"), [(3, [0, 1, 2]), ("3", [0, 1, 2]), ("5-7", [5, 6, 7]), ("9, 2-3,3", [2, 3, 9]), ([4], [4])]
)
def test_seeds(text, seeds):
    assert list(parse_seeds(text)) == seeds


@settings(max_examples=400)
@given(st.text("0123456789-,e_. ", max_size=6) | st.text(max_size=4) | st.lists(st.integers(), max_size=3))
def test_any_seeds_are_sorted_and_distinct_or_a_clear_error(text):
    with contextlib.suppress(fastqd.InputError):
        seeds = parse_seeds(text)
        assert seeds[0] >= 0
        assert (seeds[1:] > seeds[:-1]).all()


@pytest.mark.parametrize("engine", [fastqd.AntGP, fastqd.MapElites])
def test_every_number_has_limits(engine):
    for key, declared in engine.declared().items():
        if type(declared["default"]) in (int, float):
            low, high = (0, 1e12) if key == "sigma" else (declared["low"], declared["high"])
            for value in (low - 1, high + 1, "nan", "x"):
                with pytest.raises(fastqd.InputError, match=f"^{key} cannot be"):
                    engine(**{key: value})
