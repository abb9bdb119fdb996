"""Size limits of a table. Each is checked before the memory that it guards is allocated."""

from lawsmith.tools.errors import InputError

MAX_ROWS = 2_000_000
MAX_COLUMNS = 1000
MAX_FILE_MB = 400
MAX_TEXT_CELLS = 20_000_000
MAX_PARQUET_CELLS = 50_000_000  # MAX_FILE_MB of float64 values
MAX_LINE_LENGTH = 100_000  # characters
HEADER_ROW_ALLOWANCE = 100  # rows of titles and headers, which do not count towards MAX_ROWS

# Each cell of a workbook or of JSON passes through a Python object, which takes several times the memory.
MAX_UNPACKED_MB = 200
MAX_OBJECT_CELLS = 5_000_000


def check_table_size(row_count: int, column_count: int, max_cells: float = MAX_TEXT_CELLS) -> None:
    """Raise InputError if `row_count` or `column_count` exceeds its limit, or their product exceeds `max_cells`."""
    if column_count > MAX_COLUMNS:
        raise InputError(f"The table is over the limit of {MAX_COLUMNS:,} columns. Give some of them.")
    if row_count > MAX_ROWS:
        raise InputError(f"The table is over the limit of {MAX_ROWS:,} rows. Give a sample.")
    if row_count * column_count > max_cells:
        raise InputError(f"The table is over the limit of {max_cells:,} cells. Give fewer rows or columns.")


def check_byte_count(byte_count: int, max_mb: int, subject: str) -> None:
    """Raise InputError, with a message that starts with `subject`, if `byte_count` exceeds `max_mb` megabytes."""
    if byte_count > max_mb * 1e6:
        raise InputError(f"{subject} is over the limit of {max_mb} MB. Give a sample of its rows.")
