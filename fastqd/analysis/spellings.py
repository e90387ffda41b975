"""Names that people spell in several ways, such as Sphere and sphere, in the rows of other tools' tables."""

import unicodedata
from collections.abc import Sequence

import pandas as pd

from fastqd.core.errors import InputError
from fastqd.core.notes import note
from fastqd.core.parsing import keyword


def _key(name: str) -> str:
    """Equal for names that differ only in letter case, the form of their characters, spaces or a final full stop."""
    return " ".join(keyword(unicodedata.normalize("NFKC", name)).casefold().split()).removesuffix(".")


def _alike(names: pd.Series[str]) -> list[list[str]]:
    """Each group of spellings of one name, with the most common first."""
    groups: dict[str, list[str]] = {}
    for name in names.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        if isinstance(name, str):
            groups.setdefault(_key(name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def _share_a_seed(runs: pd.DataFrame, places: Sequence[str]) -> bool:
    """Whether two of these labels have the same seed in the same place, which shows that they are two methods."""
    if "seed" not in runs or runs["seed"].isna().any():
        first, second, *_ = runs["condition"].unique()
        raise InputError(
            f"The labels {first!r} and {second!r} may be one method or two; spell them alike, or less alike."
        )
    return bool((runs.groupby(["seed", *places], dropna=False)["condition"].nunique() > 1).any())


def spelled_alike(table: pd.DataFrame, settings: Sequence[str], places: Sequence[str]) -> pd.DataFrame:
    """The table with one spelling for each label, and for each value of these settings, except in our own rows.

    `places` are the columns that tell apart a method's rows of one seed: those of the task, and the steps of a curve.
    """
    table = table.copy()
    is_theirs = table.get("condition_id", pd.Series(None, table.index)).isna()
    for column in [*settings, "condition"]:
        for usual, *others in _alike(table.loc[is_theirs, column]):
            rows = is_theirs & table[column].isin([usual, *others])
            if column != "condition" or not _share_a_seed(table[rows], places):
                table.loc[rows, column] = usual
                note(f"Reading {' and '.join(map(repr, others))} as {usual!r} in the column {column}.")
    return table
