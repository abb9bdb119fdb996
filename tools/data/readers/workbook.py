"""The workbook reader (xlsx, xls, ods): each sheet as a `CellGrid`."""

import io
import zipfile
import zlib
from dataclasses import replace

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lawsmith.tools.data.limits import HEADER_ROW_ALLOWANCE, MAX_OBJECT_CELLS, check_table_size
from lawsmith.tools.data.readers.cell_grid import CellGrid, NumberedRows, ReadOptions, batch_rows, build_grid
from lawsmith.tools.data.readers.workbook_limits import check_archive
from lawsmith.tools.errors import InputError

CellRange = tuple[tuple[int, int], tuple[int, int]]  # the 0-based (row, column) of the first and the last cell


class Workbook:
    """An open workbook, from the bytes `data` of its file."""

    def __init__(self, data: bytes) -> None:
        self._supports_merged_cells = True
        try:
            if data.startswith(b"PK"):
                with zipfile.ZipFile(io.BytesIO(data)) as archive:
                    check_archive(archive)
                    self._supports_merged_cells = "mimetype" not in archive.namelist()  # calamine has none for ods
            self._workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise _create_read_error(error) from None
        sheets = [sheet for sheet in self._workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [sheet.name for sheet in sheets]
        self.visible_sheets = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]

    def find_sheet(self, sheet: str) -> str:
        """Return the name of the sheet that `sheet` refers to: a name in any letter case, or a number from 1."""
        names = {str(number): name for number, name in enumerate(self.sheets, 1)}
        names |= {name.strip().casefold(): name for name in self.sheets}
        if sheet.strip().casefold() not in names:
            raise InputError(f"There is no sheet {sheet!r}. The sheets are {', '.join(map(repr, self.sheets))}.")
        return names[sheet.strip().casefold()]

    def read_grid(self, name: str, options: ReadOptions) -> CellGrid:
        """Return the cells of the sheet `name`, without the rows that `options` skips."""
        try:
            sheet = self._workbook.get_sheet_by_name(name, load_merged_cells=self._supports_merged_cells)
        except CalamineError as error:
            raise _create_read_error(error) from None
        check_table_size(sheet.height - HEADER_ROW_ALLOWANCE, sheet.width, MAX_OBJECT_CELLS)
        rows = _iter_rows(sheet, sheet.merged_cell_ranges if self._supports_merged_cells else [])
        grid = build_grid(batch_rows((number, cells) for number, cells in rows if not options.is_skipped(number)))
        return replace(grid, column_offset=sheet.start[1] if sheet.start else 0)


def _create_read_error(error: Exception) -> InputError:
    return InputError(f"It is not a workbook that can be read ({str(error).rstrip('.')}). Save the table as CSV.")


def _iter_rows(sheet: CalamineSheet, merged_ranges: list[CellRange]) -> NumberedRows:
    if sheet.start is None:
        return
    (top, left), rows = sheet.start, sheet.to_python()
    # A cell that is merged downwards applies to each row of numbers that it spans.
    for (first_row, column), (last_row, _) in merged_ranges:
        if top <= first_row < top + len(rows) and left <= column < left + sheet.width:
            for row in rows[first_row - top + 1 : last_row - top + 1]:
                if any(isinstance(cell, float) for cell in row):
                    row[column - left] = rows[first_row - top][column - left]
    for row_number, row in enumerate(rows, top + 1):
        yield row_number, [repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
