"""Read CSV as spreadsheets save it, and write CSV that is safe to open in one."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from spanwatch.errors import UnreadableError
from spanwatch.files import read_text, replacing

MAX_TABLE_BYTES = 64 << 20
_HEADER_WITHIN = 20  # rows; a title may stand above the header


def read_table(path: Path, columns: Mapping[str, Sequence[str]]) -> list[tuple[int, list[str]]]:
    """(line number, cells) of each filled row. `columns` gives each column's accepted headings."""
    text = read_text(path, MAX_TABLE_BYTES)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise UnreadableError(f"line {reader.line_num}: {error}") from None
        rows = [(line, cells) for line, cells in rows if any(cells)]
        for start, (_, header) in enumerate(rows[:_HEADER_WITHIN]):
            if (places := _places(header, columns)) is not None:
                body = [(line, cells) for line, cells in rows[start + 1 :] if cells != header]
                for line, cells in body:
                    if any(cells[len(header) :]):
                        raise UnreadableError(f"line {line} has more cells than the header")
                return [(n, [(cells + [""] * len(header))[i] for i in places]) for n, cells in body]
    raise UnreadableError(f"no header row with the columns {', '.join(columns)}")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """The byte-order mark makes Excel read UTF-8; a leading quote keeps text from running."""
    with replacing(path, encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _places(header: list[str], columns: Mapping[str, Sequence[str]]) -> list[int] | None:
    """Where each column is. Case, punctuation and units in brackets do not matter."""
    keys = [re.sub(r"[(\[\uff08].*|[\W_]", "", cell).casefold() for cell in header]
    places = [next((keys.index(n) for n in names if n in keys), -1) for names in columns.values()]
    return None if -1 in places else places


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # Where the list separator is a semicolon, Excel starts a new cell after each one.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell)
