"""Columns that only some runs have, names that are not ASCII, and the sign of NaN."""

import dataclasses
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray

import fastqd
from fastqd.core.records import Block, Description, Record
from fastqd.store.contents import Batch, Finished
from fastqd.store.journal import writing_to
from fastqd.store.union import Union, existing_sources
from fastqd.store.values import identical
from fastqd.sweeps.replay import differences
from tests.support import ROOT

FIRST, SECOND = (Description(name, "map-elites", 1, "", {"problem": name}) for name in ("first", "second"))
ALPHA = "\N{GREEK SMALL LETTER ALPHA}"


def saved(*parts):
    """What a file holds once these lists of runs have been its parts."""
    with writing_to(Path("a.h5")) as journal:
        for runs in parts:
            journal.add([Batch("map-elites", {"id": "sweep"}, runs)])
        journal.merge()
    return Union(existing_sources(Path("a.h5")))


@pytest.mark.parametrize("parts", [1, 2, 4])
@pytest.mark.parametrize("value", [2.5, 7, True])
def test_a_metric_of_the_second_condition_alone_is_nan_elsewhere(value, parts):
    runs = [
        Finished(FIRST, 0, Record({"count": 1}, {})),
        Finished(SECOND, 0, Record({"count": 2, "cost": value}, {})),
        Finished(SECOND, 1, Record.failure("no")),
        Finished(SECOND, 2, Record({"count": 3}, {})),
    ]
    stored = saved(*(runs[first::parts] for first in range(parts)))
    np.testing.assert_array_equal(stored.runs["cost"], [np.nan, value, np.nan, np.nan], strict=True)
    np.testing.assert_array_equal(stored.runs["count"], [1, 2, -1, 3], strict=True)
    assert [differences(old, new.record) for old, new in zip(stored.records(np.arange(4)), runs, strict=True)] == [
        []
    ] * 4


def test_a_metric_is_not_cut_to_the_type_of_its_first_value():
    runs = [Finished(FIRST, seed, Record({"cost": cost}, {})) for seed, cost in enumerate([1, 2.5])]
    assert saved(runs).runs["cost"].tolist() == [1, 2.5]


def test_a_whole_number_that_a_float_would_round_stays_exact():
    runs = [Finished(FIRST, 0, Record({"hash": 2**62 + 1}, {})), Finished(FIRST, 1, Record({"best": 0.0}, {}))]
    assert saved(runs).runs["hash"].tolist() == [2**62 + 1, -1]


@pytest.mark.parametrize("name", [ALPHA, "coût", "重さ"])
def test_names_that_are_not_ascii(name):
    condition = dataclasses.replace(FIRST, settings={"problem": name, name: 0.5})
    curves = Block.along(f"{name}_step", {name: np.arange(3.0)})
    record = Record({name: 1.5, f"mean {name}": 2.5}, {"curves": curves})
    (again,) = saved([Finished(condition, 0, record)]).records(np.arange(1))
    assert (again.numbers, differences(again, record)) == (record.numbers, [])
    assert xarray.load_dataset("a.h5", group="conditions", engine="h5netcdf")[name].values.tolist() == [0.5]


def test_settings_that_do_not_fit_a_column_of_their_name_or_type():
    condition = dataclasses.replace(FIRST, settings={"description": "mine", "modulus": 10**30})
    assert saved([Finished(condition, 0, Record({"best": 0.0}, {}))]).conditions == [condition]


def test_only_nans_may_differ_in_their_bits():
    assert identical(np.array([np.nan, 1.0]), np.array([-np.nan, 1.0]))
    for other in ([np.nan, -0.0], [np.nan, 5e-324], [np.inf, 0.0], [np.nan]):
        assert not identical(np.array([np.nan, 0.0]), np.array(other))


def test_a_file_from_a_processor_with_the_other_nan_replays_and_merges(cli):
    fixture, flipped = ROOT / "tests" / "fixtures" / "map-elites-v1.h5", []

    def flip_nans(name, item):
        if isinstance(item, h5py.Dataset) and item.dtype == float and np.isnan(item[...]).any():
            item[...] = np.where(np.isnan(item[...]), -item[...], item[...])
            flipped.append(name)

    def reliability(path):
        return fastqd.load(path).column("reliability").tobytes()

    shutil.copy(fixture, "arm.h5")
    with h5py.File("arm.h5", "r+") as file:
        file.visititems(flip_nans)
    assert {name.split("/")[0] for name in flipped} >= {"runs", "arrays"}
    assert "12 of 12 runs match" in cli("replay arm.h5").out
    assert "12 runs" in cli("merge -o both.h5", fixture, "arm.h5").out
    assert reliability("both.h5") == reliability(fixture) != reliability("arm.h5")
