"""CSV files of runs or of curves, read as DataFrames. Rows that are not runs are refused by their line."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastqd.analysis.foreign import NAMING, STEPS, TEXT
from fastqd.core.errors import InputError
from fastqd.core.metrics import FINAL
from fastqd.core.spreadsheets import NUMERAL, TOTAL, Sheet, column_key, read_sheet

SUFFIXES = (".csv", ".tsv", ".txt")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_NUMBERING = ("seed", "run", "run_id", "trial", "rep", "repeat", "repetition", "replicate")
# Excel's subtotals are "A Total" or "A Average", and the margin of pandas is "All".
_STATISTIC = re.compile(rf"(?i:(.+ )?({TOTAL.pattern}|average)|(sum|mean|avg|median|overall|sd|std|stdev)[:.]?)|All")
_TRUTH = {"true": True, "false": False, "yes": True, "no": False}


def _values(sheet: Sheet, column: int, cells: dict[str, int]) -> Any:
    """These cells, each with a row that has it, as numbers, truth values or text.

    The columns that must hold numbers name any cell that does not.
    """
    key, texts = column_key(sheet.header[column]), list(cells)
    if key not in TEXT:
        missing = _MISSING | {"none"} if key == "error" else _MISSING  # elsewhere it may be a setting's value
        texts = ["" if cell.lower() in missing else cell for cell in cells]
        if any(texts) and all(text.lower() in _TRUTH for text in texts if text):
            return pd.array([_TRUTH.get(text.lower()) for text in texts], "boolean")
        if key in FINAL or key in STEPS or all(NUMERAL.fullmatch(text) for text in texts if text):
            numbers = [sheet.number(cells[text], column) if text else np.nan for text in texts]
            whole = (key == "seed" or key in STEPS) and all(x.is_integer() and abs(x) < 2**53 for x in numbers)
            return np.array(numbers, int if whole else float)
    return [re.sub(r"^'(?=\s*[=+@-])", "", text) or None for text in texts]  # the guard against formulas in an export


def _column(sheet: Sheet, column: int) -> pd.Series[Any]:
    """Each different cell is read once, since curves repeat most of theirs."""
    codes, cells = pd.factorize(np.array([row[column] for row in sheet.rows], object))
    first_rows = np.unique(codes, return_index=True)[1].tolist()
    values = pd.Series(_values(sheet, column, dict(zip(cells, first_rows, strict=True))))
    return values.iloc[codes].reset_index(drop=True)


def _refuse_statistics(sheet: Sheet, column: int, holds_names: bool) -> None:
    """Total is nobody's name. Mean and the like may be, unless they stand among numbers or in a single row."""
    cells = [row[column] for row in sheet.rows]
    uses = Counter(cells)
    for cell in filter(_STATISTIC.fullmatch, uses):
        if any(map(NUMERAL.fullmatch, uses)) or (holds_names and (uses[cell] == 1 or TOTAL.fullmatch(cell))):
            raise sheet.total_at(cells.index(cell), column)


def _refuse_unnumbered(sheet: Sheet, column: int, labels: list[str]) -> None:
    """In any language, a row that sums up a method's runs lacks the seed or the number that those have."""
    cells = [row[column] for row in sheet.rows]
    numbers = set(filter(NUMERAL.fullmatch, set(cells)))
    numbered = {label for label, cell in zip(labels, cells, strict=True) if cell in numbers}
    for line, label, cell in zip(sheet.lines, labels, cells, strict=True):
        if numbers and cell not in numbers and (label in numbered or _STATISTIC.fullmatch(label)):
            raise InputError(
                f"{sheet.name}, line {line}, has no number as its {sheet.header[column]}, unlike others; "
                "give it one, or delete it if it sums up other rows."
            )


def _refuse_remarks(sheet: Sheet, error_columns: list[int]) -> None:
    """A heading between the rows, or a footnote, has no number, and begins with text that no other row does."""
    uses = Counter(row[0] for row in sheet.rows)
    for line, row in zip(sheet.lines, sheet.rows, strict=True):
        may_be = uses[row[0]] == 1 and len(row) > 1 and not any(row[column] for column in error_columns)
        if may_be and not any(NUMERAL.fullmatch(cell) or cell.lower() in _TRUTH for cell in row):
            advice = "delete it" + ", or the lines above if it is the header" * (line == sheet.lines[0])
            raise InputError(f"{sheet.name}, line {line}, {row[0][:40]!r}, has no number and is no run; {advice}.")


def _refuse_other_rows(sheet: Sheet) -> None:
    """Totals, means and remarks would count as runs. An export has none."""
    keys = list(map(column_key, sheet.header))
    if "condition_id" in keys and all(row[keys.index("condition_id")] for row in sheet.rows):
        return
    naming = next((keys.index(name) for name in NAMING if name in keys), None)
    labels = ["" if naming is None else row[naming] for row in sheet.rows]
    for column, key in enumerate(keys):
        if column == 0 or key not in FINAL:
            _refuse_statistics(sheet, column, holds_names=column == 0 or key in TEXT)
        if key in _NUMBERING:
            _refuse_unnumbered(sheet, column, labels)
    _refuse_remarks(sheet, [column for column, key in enumerate(keys) if key == "error"])


def _refuse_exit_codes(table: pd.DataFrame, name: str) -> None:
    """Numbers under `error` are results, but whole ones with zeros among them may as well mark failed runs."""
    for column, values in table.select_dtypes("number").items():
        known = values.dropna()
        if column_key(column) == "error" and (known % 1 == 0).all() and 0 < (known == 0).sum() < len(known):
            raise InputError(
                f"In {name}, the column {column} may mark failed runs or hold a result; "
                "rename it to failed if any number but 0 marks one, and otherwise to another word."
            )


def read_table(path: Path) -> pd.DataFrame:
    """A CSV file of runs or curves. If no column says whose its rows are, the file's name does."""
    sheet = read_sheet(path, "table")
    _refuse_other_rows(sheet)
    table = pd.DataFrame({name: _column(sheet, column) for column, name in enumerate(sheet.header) if name})
    keys = set(map(column_key, table))
    if all(map(NUMERAL.fullmatch, keys)):
        raise InputError(f"The first line of {path.name} must name its columns, as in condition,seed,qd_score.")
    if table.empty:
        raise InputError(f"{path.name} has no rows under its header.")
    if table.select_dtypes(["number", "boolean"]).empty:
        names = ", ".join(table.columns)[:200]
        raise InputError(f"No column of {path.name} holds only numbers; is its first line ({names}) its only header?")
    _refuse_exit_codes(table, path.name)
    return table if keys.intersection(NAMING) else table.assign(condition=path.stem)
