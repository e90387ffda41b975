"""Columns in which some runs have no value, and what it means for two results to be the same."""

from typing import Any

import numpy as np

from fastqd.core.records import Array

TEXT = np.dtype(object)  # in memory, a column of text holds Python's strings
_EXACT_IN_A_FLOAT = 2**53


def missing(dtype: Any) -> Any:
    """Return what a failed run has in a column of this type."""
    return {"f": np.nan, "i": -1, "O": ""}.get(np.dtype(dtype).kind, 0)


def is_missing(values: Array) -> Array:
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == missing(values.dtype))


def with_gaps(values: Array, rows: Array, failed: Array) -> Array:
    """Make a column with these values in these rows. `failed` has a flag for each row of the table.

    If a run that did not fail has no value, then whole numbers and flags become floats, because -1 or false
    would pass for a result and NaN does not. Numbers that a float would round keep their type.
    """
    dtype, lacking = values.dtype, ~failed
    lacking[rows] = False
    if dtype.kind in "biu" and lacking.any() and (np.abs(values.astype(float)) < _EXACT_IN_A_FLOAT).all():
        dtype = np.dtype(float)
    column = np.full(len(failed), missing(dtype), dtype)
    column[rows] = values
    return column


def identical(one: Array, other: Array) -> bool:
    """Tell whether two arrays have the same bits. All NaNs count as one: x86 and Arm give 0/0 different signs."""
    if one.shape != other.shape or one.dtype != other.dtype:
        return False
    if one.tobytes() == other.tobytes():
        return True
    if one.dtype.kind != "f":
        return False
    return np.where(np.isnan(one), np.nan, one).tobytes() == np.where(np.isnan(other), np.nan, other).tobytes()
