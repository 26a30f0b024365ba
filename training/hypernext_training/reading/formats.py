"""Opens a file of any supported format as a `Table`. The first bytes tell the format, whatever the file's name."""

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, Final, TextIO

import fastexcel
import polars as pl

from hypernext_engine.errors import InputError
from hypernext_training.reading.columns import Layout
from hypernext_training.reading.delimited import BLOCK_LINES, read_delimited
from hypernext_training.reading.grid import HEAD_ROWS, from_grid, head_rows
from hypernext_training.reading.table import LINE, Account, Table, quoted

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZIP: Final = b"PK\x03\x04"
PARQUET: Final = b"PAR1"
OLD_WORKBOOK: Final = b"\xd0\xcf\x11\xe0"
DECOMPRESSORS: Final[dict[bytes, Callable[..., Any]]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
DAMAGE: Final = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zstd.ZstdError,
    fastexcel.FastExcelError,
    pl.exceptions.PolarsError,
)
# Numbers keep their digits, so that a long id is never rounded.
JSON: Final = json.JSONDecoder(parse_int=str, parse_float=lambda n: n.removesuffix(".0"), parse_constant=lambda _: None)


def open_table(path: Path, layout: Layout) -> Table:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Give one file, not a folder or a pipe.")
        with _open_bytes(path) as file:
            start = file.read(4)
        if start == PARQUET:
            return _read_parquet(path, layout)
        if start in (ZIP, OLD_WORKBOOK):
            return _read_workbook(path, layout)
        return _read_text(path, layout)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from error


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(ZIP):
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", name)]
            if "[Content_Types].xml" not in names and "mimetype" not in names:
                if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
                    raise InputError(f"{path} must hold one file with no password, and has: {quoted(names)}. Unzip it.")
                return archive.open(names[0])
    opener = next((opener for magic, opener in DECOMPRESSORS.items() if start.startswith(magic)), open)
    opened: IO[bytes] = opener(path, "rb")
    return opened


def _read_text(path: Path, layout: Layout) -> Table:
    encoding = layout.options.encoding
    open_text = partial(_open_text, path, encoding)
    try:
        with open_text() as file:
            start = file.read(4096).lstrip()
        if start.count("\0") > len(start) / 4:
            raise UnicodeError
        if re.match(r"""((```|#|//).*\s+)*(\{\s*["']|\[\s*\{)""", start):
            with open_text() as file:
                return _read_json(path, file, layout, array=start.startswith("["))
        return read_delimited(path, open_text, layout)
    except UnicodeEncodeError as error:
        raise InputError(f"{path}: {quoted([error.object])} holds half of a character, as a cut emoji does.") from error
    except UnicodeError as error:
        with _open_text(path, encoding, errors="replace") as file:
            line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), 1)
        raise InputError(
            f"{path}, line {line}: the text is not {encoding}. Name its encoding with --encoding, "
            "such as cp1252 (Excel on Windows), latin-1 or utf-16."
        ) from error


def _open_text(path: Path, encoding: str, errors: str = "strict") -> TextIO:
    try:
        codec = "utf-8-sig" if "é".encode(encoding, "replace") == "é".encode() else encoding
    except LookupError as error:
        raise InputError(f"--encoding {encoding!r} is not an encoding. Try utf-8, cp1252 or latin-1.") from error
    return io.TextIOWrapper(_open_bytes(path), codec, errors, newline="")


def _read_json(path: Path, file: TextIO, layout: Layout, *, array: bool) -> Table:
    records = _json_records(path, file, array=array)
    batches = [pl.DataFrame(schema={LINE: pl.UInt32})]
    places: dict[str, int] = {}
    while batch := list(islice(records, BLOCK_LINES)):
        for name in {name: None for _, record in batch for name in record}:
            places.setdefault(name, len(places))
        names = list(places)
        columns = [
            pl.Series(str(place), [record.get(names[place]) for _, record in batch], pl.String)
            for place in layout.wanted(names)
        ]
        batches.append(pl.DataFrame([pl.Series(LINE, [line for line, _ in batch], pl.UInt32), *columns]))
    account = Account(path, "record" if array else "line")
    return Table(account, list(places), pl.concat(batches, how="diagonal"), exact=True)


def _json_records(path: Path, file: TextIO, *, array: bool) -> Iterator[tuple[int, dict[str, str]]]:
    line = 1
    try:
        if array:
            yield from enumerate(map(_flatten, JSON.decode(file.read())), 1)
        for line, text in enumerate(file, 1):
            if not text.isspace():
                yield line, _flatten(JSON.decode(text))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno if array else line}"
        raise InputError(f"{path}, {where}: not valid JSON ({error.msg}). Give one whole object a line.") from error
    except (AttributeError, RecursionError) as error:
        raise InputError(f"{path}, line {line}: each record must be a JSON object of plain fields.") from error


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Text cells, with nested fields named like `user.id`."""
    cells = {}
    for name, value in record.items():
        if isinstance(value, str):
            cells[prefix + name] = value
        elif isinstance(value, dict):
            cells |= _flatten(value, f"{prefix}{name}.")
        else:
            cells[prefix + name] = "" if value is None else json.dumps(value)
    return cells


def _read_parquet(path: Path, layout: Layout) -> Table:
    with _open_bytes(path) as file:
        frame = pl.scan_parquet(file if isinstance(file, io.BufferedReader) else file.read())
        header = frame.collect_schema().names()
        columns = [pl.nth(place).alias(str(place)) for place in layout.wanted(header)]
        rows = frame.select(columns).with_row_index(LINE, 1).collect()
    return Table(Account(path, "row"), header, rows, exact=True)


def _read_workbook(path: Path, layout: Layout) -> Table:
    with _open_bytes(path) as file:
        book = fastexcel.read_excel(file.read())

    def grid(sheet: str, most: int | None = None) -> pl.DataFrame:
        cells = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=most, dtypes="string").to_polars()
        return cells.fill_null("").rename({name: str(place) for place, name in enumerate(cells.columns)})

    # The option may be meant for the other file of the two, so a lone sheet is read whatever its name.
    sheets, given = book.sheet_names, layout.options.sheet
    if given in sheets:
        sheets = [given]
    elif len(sheets) > 1:
        likeness = {name: max(map(layout.likeness, head_rows(grid(name, HEAD_ROWS))), default=-1) for name in sheets}
        sheets = [name for name in sheets if likeness[name] == max(likeness.values())]
        if given or len(sheets) > 1:
            raise InputError(f"{path} has the sheets {quoted(book.sheet_names)}. Choose one with --sheet.")
    notes = [f"Read the sheet {sheets[0]!r}."] if len(book.sheet_names) > 1 else []
    return from_grid(Account(path, "row", notes=notes), iter([grid(sheets[0]).with_row_index(LINE, 1)]), layout)
