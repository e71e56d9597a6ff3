"""Where a CSV file's data begins, and which row, if any, names its columns.

    Export of 3 May          titles: narrower than the data, and skipped
    rate,100
    time,a,b,label           the header: the first row with a name above each column. It may be absent
    0,1.5,2,cat              data: every row below the header, however damaged
    10,NA,3,dog

Without a header, a title is one cell of text, so that a damaged first row is refused and never skipped.
"""

from dataclasses import dataclass

from packager.errors import InputError
from packager.samples.csv_rows import HEAD_LINES, SPACES, CsvRow, CsvText, is_missing, is_number

# No class is called so, and a row that has one of these is a header even where the other names are numbers.
SURE_LABEL_NAMES = ("label", "labels", "class")
LABEL_NAMES = (*SURE_LABEL_NAMES, "target", "y")


@dataclass(frozen=True)
class CsvHead:
    header: CsvRow | None
    titles: list[CsvRow]
    data: list[CsvRow]  # the first rows; at least one
    width: int  # the number of columns


def read_head(text: CsvText) -> CsvHead:
    head = text.head()
    rows = [row for row in head if not text.is_comment(row)]
    with_values = [row for row in rows if _has_values(row)]
    if not with_values:
        raise InputError(
            f"{text.path} holds no samples: its first {HEAD_LINES} lines have no row of numbers. "
            "Give CSV with one sample a row, or a .npy or .npz file."
        )
    width = max(row.width for row in with_values)
    widest = [row for row in with_values if row.width == width]
    # The first column needs no name: pandas gives its index none.
    to_be_named = [column for column in range(1, width) if any(row.cells[column] for row in widest)]

    def is_header(row: CsvRow) -> bool:
        return _holds_names(row) and all(row.cell(column) for column in to_be_named)

    for index, row in enumerate(rows[:-1]):
        if is_header(row):
            return CsvHead(row, rows[:index], rows[index + 1 :], row.width)
        if row is widest[0]:
            break

    start = next(index for index, row in enumerate(rows) if not _is_title(row, text.separator))
    titles = rows[:start]
    data = rows[start:]
    # numpy.savetxt writes its header as a comment.
    above = [row for row in head if row.line < data[0].line]
    if above and text.is_comment(above[-1]):
        names = _uncommented(above[-1], text.separator)
        if names and names.width == width and is_header(names):
            return CsvHead(names, titles, data, width)
    if len(data) > 1 and _counts_from_zero(data[0].cells[:width]):
        raise InputError(
            f"Line {data[0].line} of {text.path} counts from 0, so it may be a sample or the header that pandas "
            "writes. If it is a header, remove it or name the columns. If it is a sample, put a row of names above it."
        )
    return CsvHead(None, titles, data, width)


def _has_values(row: CsvRow) -> bool:
    filled = [cell for cell in row.cells if cell]
    missing = [cell for cell in filled if is_missing(cell)]
    return any(map(is_number, filled)) or 2 * len(missing) >= len(filled)


def _holds_names(row: CsvRow) -> bool:
    if not _has_values(row):
        return True
    cells = [cell.casefold() for cell in row.cells[: row.width]]
    if any(cell in SURE_LABEL_NAMES for cell in cells):
        return True
    # pandas calls unnamed columns 0, 1, 2 and so on. Its unnamed index or a label's name shows that these are names.
    named = cells if cells[0] else cells[1:]
    counted = [cell for cell in named if cell not in LABEL_NAMES]
    return len(counted) < len(cells) and _counts_from_zero(counted)


def _counts_from_zero(cells: list[str]) -> bool:
    return bool(cells) and cells == [str(number) for number in range(len(cells))]


def _is_title(row: CsvRow, separator: str) -> bool:
    return not _has_values(row) and (row.width == 1 or separator == SPACES)


def _uncommented(row: CsvRow, separator: str) -> CsvRow | None:
    cells = [row.cells[0].lstrip("# "), *row.cells[1:]]
    if separator == SPACES and not cells[0]:
        del cells[0]
    return CsvRow(row.line, cells) if any(cells) else None
