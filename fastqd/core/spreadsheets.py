"""CSV files as spreadsheets save them."""

import codecs
import contextlib
import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from fastqd.core.errors import InputError
from fastqd.core.settings import read_text

MAX_BYTES = 1 << 28
_SEPARATORS = ",;\t"
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # a fraction, or else a whole number with its thousands marked
_DIGITS = re.compile(r"[+-]?\d[\d.,'\s]*")
NUMERAL = re.compile(r"[+-]?([\d.,' \xa0]+(e[+-]?\d+)?%?|inf(inity)?)", re.IGNORECASE)
TOTAL = re.compile(r"((grand|sub) ?)?totals?[:.]?", re.IGNORECASE)
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f]")  # a terminal's colours, or padding
_MAX_TITLE_LINES = 20

type _Lines = list[tuple[int, list[str]]]  # the number of each line that is not blank, and its cells


def column_key(name: object) -> str:
    """Equal for headers that differ only in letter case, or in spaces, hyphens and underscores.

    The apostrophe with which an export marks text that looks like a formula does not count either.
    """
    text = unicodedata.normalize("NFC", str(name).strip())
    return re.sub(r"[\s_-]+", "_", re.sub(r"\A'(?=[=+@-])", "", text).casefold())


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not blank, with their cells stripped."""

    name: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]  # by row: its line in the file, from 1
    decimal_mark: str  # a point or a comma; empty if the file does not show which

    def number(self, row: int, column: int) -> float:
        """A cell as a number, or NaN if it is empty. 12.5% is 0.125."""
        cell = self.rows[row][column]
        text = cell.removesuffix("%").rstrip()
        if not self.decimal_mark and _GROUPED.fullmatch(text):
            reason = f"{cell} may be a fraction or mark thousands; save numbers without grouping"
        elif self.decimal_mark == "," and "." in text:
            reason = f"{cell[:40]!r} is not a number with a decimal comma, as others in the file have"
        else:
            text = text if self.decimal_mark == "." else text.replace(",", ".")
            try:
                return float(Decimal(text).scaleb(-2) if cell.endswith("%") else text or "nan")
            except ValueError, ArithmeticError:
                advice = "; save numbers with a decimal point, and without grouping" * bool(_DIGITS.fullmatch(text))
                reason = f"{cell[:40]!r} is not a number{advice}"
        raise InputError(f"{self.name}, line {self.lines[row]}, column {self.header[column]!r}: {reason}.")

    def total_at(self, row: int, column: int) -> InputError:
        """The error for a row that sums up others, as this cell of it shows."""
        place = f"{self.name}, line {self.lines[row]}, {self.rows[row][column][:40]!r}"
        return InputError(f"{place}, seems to sum up other rows; delete it, or rename it.")


def _decimal_mark(separator: str, rows: list[list[str]]) -> str:
    """Where commas part the cells it is a point. Elsewhere a number that cannot be grouped thousands shows it."""
    if separator == ",":
        return "."
    fractions = (
        re.fullmatch(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?", cell.rstrip("% \xa0")) for row in rows for cell in row
    )
    marks = {match[1] for match in fractions if match and not _GROUPED.fullmatch(match[0])}
    return "," if "," in marks else "".join(marks)


def _text(path: Path, what: str) -> str:
    """UTF-8, or UTF-16 with its mark, which is how Excel saves "Unicode text"."""
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"):
        raise InputError(f"The {what} {path.name} is a workbook; save its sheet as CSV.")
    if path.is_file() and path.stat().st_size <= MAX_BYTES:
        with path.open("rb") as file:
            is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        with contextlib.suppress(UnicodeError):
            if is_wide:
                return path.read_text(encoding="utf-16")
    return read_text(path, what, MAX_BYTES)


def _separator(text: str) -> str:
    """The one that the most of the first lines have, outside quotes and numbers. So a title does not decide it."""
    head = "".join(itertools.islice(filter(str.strip, io.StringIO(text)), _MAX_TITLE_LINES))
    lines = re.sub(r'"[^"]*"|(?<=\d),(?=\d)', "", head).splitlines()
    return max(_SEPARATORS, key=lambda each: sum(each in line for line in lines))


def _from_header(name: str, found: _Lines) -> _Lines:
    """The lines without any title. The header fills more cells than a title does, and comes before any number."""
    filled = [[cell for cell in cells if cell] for _, cells in found[:_MAX_TITLE_LINES]]
    for place, cells in enumerate(filled):
        if any(map(NUMERAL.fullmatch, cells)):
            break
        if place and len(cells) > max(map(len, filled[:place])):
            if any(any(above[1:]) for _, above in found[:place]):  # they may say what the columns mean
                raise InputError(f"{name}, line {found[place][0]}, seems to be the header; delete the lines above it.")
            return found[place:]
    return found


def read_sheet(path: Path, what: str) -> Sheet:
    """A file with a header, whose cells are parted by commas, semicolons or tabs. `what` names it in errors."""
    text = unicodedata.normalize("NFC", _CONTROLS.sub("", _text(path, what)))
    text = re.sub(r"\Asep=.\n", "\n", text)  # a hint to Excel
    separator = _separator(text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        found = [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
    except csv.Error as error:
        raise InputError(f"{path.name}, line {reader.line_num}, is not CSV: {error}.") from None
    if not found:
        raise InputError(f"The {what} {path.name} is empty.")
    (_, header), *found = _from_header(path.name, found)
    for line, cells in found:
        if any(cells[len(header) :]):
            raise InputError(f"{path.name}, line {line}, has {len(cells)} cells, but its header has {len(header)}.")
        cells += [""] * (len(header) - len(cells))
    used = [column for column, name in enumerate(header) if name or any(cells[column] for _, cells in found)]
    rows = [cells if len(cells) == len(used) else [cells[column] for column in used] for _, cells in found]
    header = [header[column] for column in used]
    for key, count in Counter(map(column_key, header)).items():
        if key and count > 1:
            raise InputError(f"{path.name} has {count} columns named {key!r}; its first line must name each once.")
    return Sheet(path.name, header, rows, [line for line, _ in found], _decimal_mark(separator, rows))
