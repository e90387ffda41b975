"""Resuming, extending, replaying and merging."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import fastqd
from fastqd.store.journal import writing_to
from tests.support import ANT, ELITES, contents, small_ant, small_elites, sweep

ANTS = [small_ant(method=method) for method in ("quality", "combined", "infinite-archive", "map-elites")]
GRIDS = [small_elites(), small_elites(variation="cma-mae", emitters=5, dimension=4), small_elites(cells=20)]
both_engines = pytest.mark.parametrize("conditions", [ANTS, GRIDS], ids=["ant", "map-elites"])


@both_engines
def test_a_run_depends_on_its_condition_and_seed_alone(conditions):
    wanted = contents(sweep(conditions, 12, workers=1))
    assert len({str(run) for run in wanted.values()}) == len(wanted) == 12 * len(conditions)
    assert contents(sweep(conditions[::-1], 12, "two.h5", workers=2)) == wanted
    sweep(conditions[1], "3,7-9", "steps.h5")
    sweep(conditions, 5, "steps.h5")
    fastqd.extend("steps.h5", 12, progress=False)
    assert contents("steps.h5") == wanted
    assert sorted(path.name for path in Path().iterdir()) == ["steps.h5", "two.h5"]


def test_any_executor():
    wanted = contents(sweep(GRIDS[0], 6))
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))):
        with executor:
            assert contents(sweep(GRIDS[0], 6, executor=executor)) == wanted


def test_a_complete_file_is_left_untouched(cli):
    cli(f"{ANT} -o a.h5")
    before = Path("a.h5").stat()
    assert "already has all 10 runs" in cli(f"{ANT} -o a.h5").err
    assert (Path("a.h5").stat().st_mtime_ns, Path("a.h5").stat().st_ino) == (before.st_mtime_ns, before.st_ino)


def test_solutions_that_were_not_kept_are_recomputed():
    results = sweep(GRIDS[0], 12, "a.h5")
    assert [block is not None for block in results.blocks("elites")] == [True] * 10 + [False] * 2
    assert results.run(seed=11).elites.table().equals(fastqd.run(GRIDS[0], 11).elites.table())
    assert results.elites().equals(sweep(GRIDS[0], 12, keep="all").elites())


def test_results_stay_readable_after_their_file_is_extended():
    results = sweep(ANTS[0], [5, 6], "a.h5")
    table = results.table()
    sweep(ANTS[::-1], 9, "a.h5")
    assert results.table().equals(table)


@both_engines
def test_merging_a_job_array(conditions, cli):
    for name, seeds in (("a", "0-5"), ("b", "4-11")):
        sweep(conditions, seeds, f"{name}.h5")
    cli("merge b.h5 a.h5 -o c.h5")
    cli("merge a.h5 b.h5 -o a.h5")
    assert contents("c.h5") == contents("a.h5") == contents(sweep(conditions, 12))


@pytest.mark.parametrize("dataset", ["runs/best", "arrays/curves/0/coverage"])
def test_an_altered_result_fails_replay_and_merge(dataset, cli):
    cli(f"{ELITES} --seeds 4 -o a.h5")
    assert "4 of 4 runs match" in cli("replay a.h5").out
    shutil.copy("a.h5", "b.h5")
    with h5py.File("b.h5", "r+") as file:
        file[dataset][2] = np.nextafter(file[dataset][2], 9)
    assert "Seed 2 of rastrigin differs in" in cli("replay b.h5", status=1).out
    cli("replay b.h5 --seeds 0-1")
    assert "different results for seed 2" in cli("merge a.h5 b.h5 -o c.h5", status=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["a.h5", "b.h5"]


def test_replay_writes_what_the_sweep_did_not_keep(cli):
    sweep(ANTS, 2, "a.h5")
    cli("replay a.h5 --where combined --seeds 1-1 -o full.h5")
    (run,) = fastqd.load("full.h5")
    assert fastqd.load("full.h5").blocks("archives")[0] is not None
    assert run.population.equals(fastqd.run(ANTS[1], 1).population)


def test_an_edited_trail_or_a_new_revision_is_a_new_condition(cli, monkeypatch):
    for row in (".##.", ".#.#"):
        Path("my.trl").write_text(f"4 4\n{row}")
        cli(f"{ANT} --trail my.trl --seeds 2 -o a.h5")
    Path("my.trl").unlink()
    cli("extend a.h5 --seeds 3")
    monkeypatch.setattr(fastqd.AntGP, "revision", 99)
    assert "revision 1" in cli("replay a.h5", status=2).err
    cli(f"{ANT} --seeds 3 -o a.h5")
    counts = fastqd.load("a.h5").table()["condition"].value_counts()
    assert list(counts) == [3, 3, 3]
    assert sum(label.startswith("my.trl [") for label in counts.index) == 2


PROBLEM = """
import fastqd
SHIFT = 1

@fastqd.problem(bounds=(0, 1), measures=[(0, 1)] * 2, compile=False)
def mine(x):
    return x[2] + SHIFT, x[:2]
"""


def test_a_file_with_two_versions_of_a_problem_extends_the_one_that_is_given(cli):
    def again(text):
        Path("mine.py").write_text(text)
        return cli(f"{ELITES} --problem mine.py:mine --seeds 2 --workers 1 -o a.h5").err

    again(PROBLEM)
    assert "already has" in again(PROBLEM.replace("    return", "    # a comment\n    return"))
    again(PROBLEM.replace("+ SHIFT", "- SHIFT"))
    assert len(set(fastqd.load("a.h5").labels)) == 2
    for command in ("replay a.h5", "extend a.h5 --seeds 3"):
        assert "--problem" in cli(command, status=2).err
    assert "Leaving out" in cli("extend a.h5 --seeds 3 --workers 1 --problem mine.py:mine").err
    assert len(fastqd.load("a.h5")) == 5


def test_a_second_writer_is_refused(cli):
    with writing_to(Path("a.h5")):
        assert "Another sweep is writing" in cli(f"{ANT} -o a.h5", status=2).err


@pytest.mark.parametrize("kind", ["text", "hdf5", "other engine"])
def test_a_file_of_another_kind_is_never_overwritten(kind, cli):
    if kind == "text":
        Path("a.h5").write_text("notes")
    elif kind == "hdf5":
        h5py.File("a.h5", "w").close()
    else:
        sweep(GRIDS[0], 1, "a.h5")
    before = Path("a.h5").read_bytes()
    sweep(ANTS[0], 1, "b.h5")
    for command in (f"{ANT} -o a.h5", "merge b.h5 -o a.h5", "replay b.h5 -o a.h5"):
        assert "a.h5" in cli(command, status=2).err
        assert Path("a.h5").read_bytes() == before
        assert not Path("a.h5.parts").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("map-elites --dimension 1e5 --batch 10000 --bins 3000x3000", "of memory and"),
        ("map-elites --bins 3000x3000 --seeds 1e6", "of disk and"),
    ],
)
def test_a_sweep_that_cannot_fit_is_refused(command, message, cli):
    assert message in cli(command, status=2).err
    assert not list(Path().iterdir())


def test_provenance_names_no_folder(cli):
    cli(f"{ANT} --seeds 1 -o", Path("a.h5").absolute())
    (sweep_,) = fastqd.load("a.h5").provenance
    assert sweep_["command"] == f"fastqd {ANT} --seeds 1 -o a.h5"


def test_a_users_additions_survive_an_extension():
    sweep(ANTS[0], 1, "a.h5")
    with h5py.File("a.h5", "r+") as file:
        file.attrs["note"], file["mine/values"] = "hello", [1, 2]
    sweep(ANTS[0], 2, "a.h5")
    with h5py.File("a.h5") as file:
        assert (file.attrs["note"], list(file["mine/values"]), len(file["runs/seed"])) == ("hello", [1, 2], 2)
