"""Merging the files of many jobs, of which one was killed and has left only its parts."""

import glob
from pathlib import Path

import pytest

import fastqd
from tests.support import contents, small_ant, small_elites, sweep

SHARED, OTHER = small_elites(), small_elites(variation="gaussian")


def killed(condition, seeds, name):
    sweep(condition, seeds, name)
    Path(f"{name}.parts").mkdir()
    Path(name).rename(f"{name}.parts/000000001.h5")


@pytest.mark.parametrize(
    ("finished", "lost", "condition", "pattern"),
    [
        (["pieces/0.h5", "pieces/2.h5"], "pieces/1.h5", SHARED, "pieces/*.h5"),
        (["pieces/a.h5", "pieces/b.h5"], "pieces/c.h5", OTHER, "pieces/*.h5"),
        (["job-0.h5", "job-2.h5", "other.h5"], "job-11.h5", OTHER, "job-*.h5"),
        (["job-a.h5", "job-b.h5", "other.h5"], "job-c.h5", SHARED, "job-*.h5"),
        (["jobs/a/out.h5", "jobs/b/out.h5"], "jobs/c/out.h5", SHARED, "jobs/*/out.h5"),
    ],
)
def test_a_killed_job_is_named_and_can_be_added(finished, lost, condition, pattern, cli):
    for seed, name in enumerate(finished):
        sweep(SHARED, [seed], name)
    killed(condition, "5-7", lost)
    error = cli("merge -o all.h5", *glob.glob(pattern), status=2).err
    assert f"without the 3 runs of killed or running jobs in {Path(lost)}.parts;" in error
    assert len(fastqd.load("all.h5")) == 2
    with pytest.raises(fastqd.InputError, match="without the 3 runs"):
        fastqd.merge(glob.glob(pattern), "all.h5")
    cli("merge -o all.h5", error.split(" merge ")[1].removesuffix(" too.\n"))
    assert "holds 5 runs" in cli("merge -o all.h5", *glob.glob(pattern)).out


def test_the_documented_pattern_takes_files_and_parts(cli):
    sweep(SHARED, "0-1", "pieces/0.h5")
    killed(SHARED, "2-3", "pieces/1.h5")
    killed(SHARED, "4-4", "pieces/2.h5")
    sweep(SHARED, "5-5", "later.h5")
    Path("later.h5").rename("pieces/2.h5")
    cli("merge -o expanded.h5", *glob.glob("pieces/*"))
    cli("merge -o as-on-windows.h5 pieces/*")
    assert contents("expanded.h5") == contents("as-on-windows.h5") == contents(sweep(SHARED, 6))


def test_an_unrelated_sweep_is_not_pulled_in(cli):
    for name in ("a.h5", "b.h5"):
        sweep(SHARED, 2, name)
    killed(OTHER, 3, "mine.h5")
    killed(small_ant(), 1, "ants.h5")
    assert cli("merge a.h5 -o c.h5").err == "mine.h5.parts holds 3 runs of other conditions, which were not merged.\n"
    assert contents("c.h5") == contents("a.h5")
