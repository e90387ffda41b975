"""Which settings and revisions make up a condition's identity."""

import pytest

from fastqd import AntGP
from fastqd.ant.parts.novelties import FixedArchive
from fastqd.ant.parts.selections import Tournament

BRED = "mutation_rate crossover_rate mutation_depth function_rate"


def score(food, novelty, size, generation):
    return food


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"method": "random", "selection": "tournament"}, ""),
        ({"method": "map-elites", "selection": "tournament"}, f"{BRED} measures bins size_range"),
        ({"selection": "tournament"}, f"{BRED} selection tournament_size"),
        ({"method": "combined"}, f"{BRED} selection archive_size rescore_copies novelty_weight"),
        ({"method": "infinite-archive"}, f"{BRED} selection min_distance rescore_copies"),
        ({"method": "knn-novelty"}, f"{BRED} selection neighbors archive_rate"),
        ({"score": score, "novelty": "none"}, f"{BRED} selection score novelty rescore_copies"),
    ],
)
def test_only_the_settings_of_the_parts_in_use_apply(settings, expected):
    assert AntGP(**settings).applicable().keys() & AntGP.settings_of_parts == set(expected.split())


@pytest.mark.parametrize(("part", "changed"), [(Tournament, [1]), (FixedArchive, [2, 3])])
def test_a_parts_revision_changes_only_the_conditions_that_use_it(part, changed, monkeypatch):
    conditions = [AntGP(), AntGP(selection="tournament"), AntGP(method="fixed-archive"), AntGP(method="combined")]
    before = [each.describe().id for each in conditions]
    monkeypatch.setattr(part, "revision", 2)
    assert [i for i, each in enumerate(conditions) if each.describe().id != before[i]] == changed
