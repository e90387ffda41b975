"""Files from released versions, and files that must be refused."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import fastqd
from tests.support import ROOT, contents, small_elites, sweep

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("*.h5"))
each_fixture = pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)


def test_there_is_a_fixture_of_each_engine():
    assert {fastqd.load(path).engine for path in FIXTURES} == {"ant", "map-elites"}


@each_fixture
def test_old_files_open_extend_and_merge(fixture, cli):
    old = contents(fixture)
    assert len(cli("export", fixture).out.splitlines()) == 1 + len(old)
    shutil.copy(fixture, "a.h5")
    cli("extend a.h5 --seeds 3")
    cli("merge a.h5 -o b.h5", fixture)
    assert old.items() < contents("a.h5").items() == contents("b.h5").items()
    assert fastqd.load("a.h5").labels == fastqd.load(fixture).labels


@pytest.mark.kernels
@each_fixture
def test_a_seed_gives_what_it_gave(fixture):
    """A change that fails this must raise the engine's revision, and add a fixture beside the old one."""
    assert fastqd.replay(fastqd.load(fixture), progress=False) == []


@pytest.fixture
def file():
    sweep(small_elites(), 3, "a.h5")
    return Path("a.h5")


def test_a_truncated_file(file, cli):
    whole = file.read_bytes()
    for size in (0, 5, 100, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:size])
        assert ("truncated" if size > 8 else "not a fastqd") in cli("summary a.h5", status=2).err


def test_a_flipped_bit_is_refused_or_harmless(file):
    whole, wanted, refused = file.read_bytes(), contents(file), 0
    for place in np.random.default_rng(0).integers(len(whole), size=120):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            assert contents(file) == wanted
        except fastqd.InputError:
            refused += 1
    assert refused > 40


def test_a_newer_file(file, cli):
    with h5py.File(file, "r+") as opened:
        opened.attrs["format_version"] = 99
    assert "too new" in cli("summary a.h5", status=2).err


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_a_file_that_points_to_other_files(kind, file, cli):
    shutil.copy(file, "other.h5")
    with h5py.File(file, "r+") as opened:
        if kind == "link":
            opened["extra"] = h5py.ExternalLink("other.h5", "runs")
        elif kind == "storage":
            opened.create_dataset("runs/extra", (3,), "u1", external=[("other.h5", 0, 3)])
        else:
            layout = h5py.VirtualLayout((3,), "i8")
            layout[:] = h5py.VirtualSource("other.h5", "runs/seed", (3,))
            opened.create_virtual_dataset("runs/extra", layout)
    assert "links to data elsewhere" in cli("merge a.h5 -o b.h5", status=2).err


def test_a_stored_name_is_never_run(file, cli):
    Path("trap.py").write_text("open('sprung', 'w')")
    with h5py.File(file, "r+") as opened:
        text = opened["conditions"].pop("description")[0]
        opened["conditions/description"] = np.array([text.replace(b'"rastrigin"', b'"trap.py:f"')])
    cli("replay a.h5", status=2)
    assert not Path("sprung").exists()
