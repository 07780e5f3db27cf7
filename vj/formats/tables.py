"""CSV files as people save them: any usual separator or letter case, a title above the header, empty rows."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from vj.errors import VjError
from vj.formats.files import PathLike

MAX_NUMBER = 1e12
IMAGE_ALIASES = dict.fromkeys(
    ("file", "filename", "file_name", "path", "file_path", "filepath", "image_path", "image_name", "img"), "image"
)

Forms = Sequence[Sequence[str]]
"""The sets of columns of which a table must have one. Each begins with the column that names the row's subject."""

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", " ")
_SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "average")


def number(word: object, where: str, what: str = "") -> float:
    """A finite number, or an error that names the place."""
    text = str(word)
    try:
        value = float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) <= MAX_NUMBER:
        raise VjError(f"{where}: {what + ' ' if what else ''}'{text[:40]}' is not a number that vj can use")
    return value


class Row(NamedTuple):
    """One row's cells, by their columns' names in lower case."""

    where: str
    """File and line."""
    cells: dict[str, str]
    has_decimal_comma: bool

    def number(self, column: str) -> float:
        """A cell's number, with either decimal mark."""
        word = self.cells[column]
        if "," in word and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", word) and not self.has_decimal_comma:
            raise VjError(f"{self.where}: {column} '{word}' could be thousands or a decimal; write it without a comma")
        return number(word.replace(",", "."), self.where, column)


class Header(NamedTuple):
    """Where a table starts."""

    line: int
    separator: str


def column_name(cell: str) -> str:
    """In lower case, with _ between its words."""
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def _column_name(cell: str, aliases: Mapping[str, str]) -> str:
    name = column_name(cell)
    return aliases.get(name, name)


def find_header(text: str, forms: Forms, aliases: Mapping[str, str]) -> Header | None:
    """The first line that has every column of one of the forms."""
    for line_number, line in enumerate(text[:65536].splitlines()[:_LINES_ABOVE_HEADER], 1):
        for separator in _SEPARATORS:
            if separator in line:
                names = {_column_name(cell.strip().strip('"'), aliases) for cell in line.split(separator)}
                if any(names.issuperset(form) for form in forms):
                    return Header(line_number, separator)
    return None


def read_rows(
    text: str, path: PathLike, forms: Forms, aliases: Mapping[str, str], missing_header: str = ""
) -> Iterator[Row]:
    """The rows below the header, less empty ones, totals, and the header again where two files were joined."""
    text = missing_header + text
    header = find_header(text, forms, aliases)
    expected = f"expected a header with the columns {','.join(forms[0])}"
    if header is None:
        raise VjError(f"{path}:1: {expected}")
    lines = io.StringIO(text, newline="")
    for _ in range(header.line - 1):
        lines.readline()
    lines_above = header.line - 1 - missing_header.count("\n")
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    try:
        names = [_column_name(cell, aliases) for cell in next(reader, [])]
        form = next((form for form in forms if set(names).issuperset(form)), None)
        if form is None:
            raise VjError(f"{path}:{header.line}: {expected}")
        if twice := [name for columns in forms for name in columns if names.count(name) > 1]:
            raise VjError(f"{path}:{header.line}: two columns stand for '{twice[0]}'")
        for spaced in reader:
            where = f"{path}:{lines_above + reader.line_num}"
            cells = [cell.strip() for cell in spaced]
            by_name = dict(zip(names, cells + [""] * len(names), strict=False))
            if not any(cells) or _is_summary(cells[0], by_name[form[0]]) or _is_header(by_name, form, aliases):
                continue
            if any(cells[len(names) :]):
                raise VjError(
                    f"{where}: {len(cells)} cells under {len(names)} columns; quote any that hold '{header.separator}'"
                )
            yield Row(where, by_name, has_decimal_comma=header.separator == ";")
    except csv.Error as error:
        raise VjError(f"{path}:{lines_above + reader.line_num}: {error}") from None


def _is_summary(first_cell: str, subject: str) -> bool:
    """A class may be called "total" too, but its row names a picture."""
    return first_cell.lower().rstrip(":") in _SUMMARY_WORDS and subject in ("", first_cell)


def _is_header(cells: dict[str, str], form: Sequence[str], aliases: Mapping[str, str]) -> bool:
    if cells[form[-1]][:1].isdigit():  # This spares nearly every row the slower test.
        return False
    return all(_column_name(cells[name].lstrip("\ufeff"), aliases) == name for name in form)


def as_text(path: str) -> str:
    """The same file, in a form that no spreadsheet takes for a formula."""
    return f"./{path}" if path.startswith(_FORMULA_STARTS) else path


def label_as_text(label: str) -> str:
    """A class's name, behind the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return f"'{label}" if label.lstrip("'").startswith(_FORMULA_STARTS) else label


def label_from_text(cell: str) -> str:
    """The reverse of `label_as_text`."""
    return cell.removeprefix("'") if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


class TableWriter:
    """Writes CSV, starting with the header."""

    def __init__(self, file: IO[str], columns: Sequence[str]) -> None:
        self._plain = csv.writer(file, lineterminator="\n")
        self._quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        self.write(columns)

    def write(self, cells: Sequence[Any]) -> None:
        """Write one row."""
        # Spreadsheets in many countries split at these too.
        would_split = any(isinstance(cell, str) and set(cell) & set(";\t\r") for cell in cells)
        writer = self._quoted if would_split else self._plain
        writer.writerow(cells)


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """For the terminal: names on the left, and the other columns aligned on the right."""
    from tabulate import tabulate

    alignments = ["left", *["right"] * (len(header) - 1)] if rows else None
    return tabulate(rows, header, "plain", colalign=alignments, disable_numparse=True)
