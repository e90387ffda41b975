"""Tables as text, in which users' names stay text."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fastqd.analysis.statistics import ALPHA
from fastqd.core.parsing import choose

_LATEX = str.maketrans(
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)
_SAME_SCALE = ("mean", "ci_low", "ci_high", "sd", "q1", "median", "q3", "difference", "ours", "paper", "independent")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def _decimals(row: dict[Any, Any]) -> int:
    """Four figures for the row's largest value, and more if its interval needs them to show."""
    values = [abs(row[name]) for name in _SAME_SCALE if _is_number(row.get(name)) and 0 < abs(row[name]) < math.inf]
    decimals = 3 - math.floor(math.log10(max(values, default=1)))
    width = row.get("ci_high", 0) - row.get("ci_low", 0)
    return max(
        0, min(decimals + 3, max(decimals, -math.floor(math.log10(width)))) if 0 < width < math.inf else decimals
    )


def p_text(p: float) -> str:
    """Two figures, and more if it takes them to show on which side of ALPHA it lies."""
    if p <= 1e-300:
        return "<1e-300"
    texts = (f"{p:.{figures}g}" for figures in range(2, 18))
    return next(text for text in texts if (float(text) < ALPHA) == (p < ALPHA))


def _cell(name: str, value: Any, decimals: int) -> str:
    if pd.isna(value):
        return "-"
    if not isinstance(value, float):
        return " ".join(str(value).split())
    if name in _SAME_SCALE:
        return f"{value:z.{decimals}f}" if decimals < 10 and abs(value) < 1e15 else f"{value:.4g}"
    if name in ("p", "p_adjusted", "omnibus_p"):
        return p_text(value)
    return f"{value:.3f}" if name == "effect" else f"{value:.6g}"


def readable(table: pd.DataFrame) -> tuple[list[str], list[list[str]], list[bool]]:
    """The headings, the cells rounded for people, and whether each column holds numbers."""
    table = table[[name for name in table if name != "note" or (table[name] != "").any()]]
    rows = []
    for row in table.to_dict("records"):
        decimals = _decimals(row)
        rows.append([_cell(str(name), value, decimals) for name, value in row.items()])
    return list(map(str, table.columns)), rows, [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]


def _aligned(rows: list[list[str]], numeric: list[bool]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if right else str.ljust for right in numeric]
    return [[pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)] for row in rows]


def _terminal(table: pd.DataFrame) -> str:
    headings, rows, numeric = readable(table)
    return "".join("  ".join(row).rstrip() + "\n" for row in _aligned([headings, *rows], numeric))


def _markdown(table: pd.DataFrame) -> str:
    headings, rows, numeric = readable(table)
    special = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])")
    entities = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
    top, *rest = [[special.sub(r"\\\g<0>", cell).translate(entities) for cell in row] for row in [headings, *rows]]
    rule = ["--:" if right else "---" for right in numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in _aligned([top, rule, *rest], numeric))


def _latex(table: pd.DataFrame) -> str:
    headings, rows, numeric = readable(table)
    top, *rest = [" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in [headings, *rows]]
    begin = r"\begin{tabular}{" + "".join("r" if right else "l" for right in numeric) + "}"
    return "\n".join([begin, r"\hline", top, r"\hline", *rest, r"\hline", r"\end{tabular}", ""])


def _no_formula(value: Any) -> Any:
    return "'" + value if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def csv(table: pd.DataFrame, header: bool = True) -> str:
    """Floats read back exactly. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    table = table.rename(columns=_no_formula)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if any(_no_formula(value) is not value for value in table[name].unique()):
            table[name] = table[name].map(_no_formula)
    return table.to_csv(index=False, header=header, lineterminator="\n")


def _json(table: pd.DataFrame) -> str:
    def value(cell: Any) -> Any:
        return None if pd.isna(cell) or cell in (math.inf, -math.inf) else cell

    return (
        json.dumps([{key: value(cell) for key, cell in row.items()} for row in table.to_dict("records")], indent=1)
        + "\n"
    )


FORMATS: dict[str, Callable[[pd.DataFrame], str]] = {
    "table": _terminal,
    "csv": csv,
    "json": _json,
    "markdown": _markdown,
    "latex": _latex,
}


def writer(format: str) -> Callable[[pd.DataFrame], str]:
    return FORMATS[choose("format", format, tuple(FORMATS))]
