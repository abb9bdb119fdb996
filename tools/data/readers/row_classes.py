"""Classification of each row of a grid by its contents: data, text, comment, summary or blank."""

from dataclasses import dataclass

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.data.readers.aggregate_rows import match_aggregate_labels
from lawsmith.tools.data.readers.cell_grid import COMMENT_MARK, CellGrid, match_cells
from lawsmith.tools.data.readers.headers import TextRow
from lawsmith.tools.data.readers.numerals import PLACEHOLDER, SPREADSHEET_ERROR, CellKind, CellKinds

PATTERN_SAMPLE_SIZE = 5000  # rows from which the numeric columns are determined
# A long preamble of settings, each a name and a number or two, must not outweigh a short table.
SINGLE_NUMBER_WEIGHT = 0.01
LABELLED_ROW_WEIGHT = 0.2


@dataclass(frozen=True, eq=False)
class RowClasses:
    """Masks over the rows of `grid`. Whether a row has numbers or text is determined from the numeric columns only."""

    grid: CellGrid
    kinds: CellKinds  # shape (column, row)
    numeric_indices: list[int]  # the columns that hold numbers in a typical row
    is_filled: Mask  # neither empty nor a rule such as `-----`
    is_comment: Mask
    is_data: Mask  # has numbers, and no more text than numbers
    is_summary: Mask  # has a label such as `mean` in place of a number
    is_text: Mask  # has text, and is none of the above
    has_text: Mask
    is_full: Mask  # has no empty cell

    def get_text_row(self, index: int) -> TextRow:
        """Return the row at the 0-based `index`."""
        return TextRow(int(self.grid.row_numbers[index]), self.grid.get_row(index), bool(self.is_comment[index]))


def classify_rows(grid: CellGrid, kinds: CellKinds, header_row: int | None) -> RowClasses:
    """Classify the rows of `grid`.

    Args:
        grid: The cells.
        kinds: Their kinds, with shape (column, row).
        header_row: The row number of the header, if the user gave it. That row is text whatever it holds.
    """
    is_number_cell, is_text_cell = kinds == CellKind.NUMBER, kinds == CellKind.TEXT
    is_header = grid.row_numbers == header_row
    number_counts = is_number_cell.sum(axis=0)
    is_filled = ~_match_blank_rows(grid, kinds) | is_header
    is_comment = _match_comments(grid, kinds, number_counts > 0) & ~is_header
    is_plain = is_filled & ~is_comment & ~is_header

    has_numbers = is_plain & (number_counts > 0)
    weights = has_numbers * np.where(number_counts > 1, 1, SINGLE_NUMBER_WEIGHT)
    weights *= np.where(is_text_cell[0], LABELLED_ROW_WEIGHT, 1)
    if header_row:  # only the rows directly under that header, since another table may follow
        weights *= np.cumsum(is_plain & ~has_numbers & (np.cumsum(has_numbers) > 0)) == 0
    numeric_indices = _find_numeric_columns(is_number_cell, weights) if weights.any() else list(range(len(kinds)))

    number_counts, text_counts = is_number_cell[numeric_indices].sum(axis=0), is_text_cell[numeric_indices].sum(axis=0)
    is_summary = _match_summary_rows(grid, kinds, numeric_indices) & is_plain
    is_data = is_plain & (number_counts > 0) & (number_counts >= text_counts) & ~is_summary
    if not is_data.any():  # every row is labelled like a summary
        is_data, is_summary = is_summary, is_data
    return RowClasses(
        grid=grid,
        kinds=kinds,
        numeric_indices=numeric_indices,
        is_filled=is_filled,
        is_comment=is_comment,
        is_data=is_data,
        is_summary=is_summary,
        is_text=is_header | (is_plain & ~is_data & ~is_summary & (text_counts > 0)),
        has_text=text_counts > 0,
        is_full=(kinds[numeric_indices] != CellKind.EMPTY).all(axis=0),
    )


def _match_blank_rows(grid: CellGrid, kinds: CellKinds) -> Mask:
    is_blank: Mask = ~((kinds == CellKind.NUMBER) | (kinds == CellKind.TEXT)).any(axis=0)
    indices = np.flatnonzero(is_blank)
    for column in grid.columns:
        is_blank[indices] &= match_cells(column.take(indices), f"|{PLACEHOLDER}")
    return is_blank


def _match_comments(grid: CellGrid, kinds: CellKinds, has_numbers: Mask) -> Mask:
    indices = np.flatnonzero(kinds[0] == CellKind.TEXT)
    first_cells = grid.columns[0].take(indices)
    is_marked, is_label = np.zeros((2, len(has_numbers)), bool)
    is_error = match_cells(first_cells, SPREADSHEET_ERROR)
    is_marked[indices] = match_cells(first_cells, rf"{COMMENT_MARK}(?s:.*)") & ~is_error
    is_label[indices] = match_cells(first_cells, r"#\w+")
    # If most rows start like `#12`, those cells are labels.
    is_comment: Mask = is_marked & ~is_label if 2 * (is_label & has_numbers).sum() > has_numbers.sum() else is_marked
    return is_comment


def _find_numeric_columns(is_number_cell: Mask, weights: Array) -> list[int]:
    """Return the columns that hold numbers in the row pattern with the largest total weight."""
    sample = np.flatnonzero(weights)
    sample = sample[:: len(sample) // PATTERN_SAMPLE_SIZE + 1]
    patterns, codes = np.unique(is_number_cell[:, sample], axis=1, return_inverse=True)
    return np.flatnonzero(patterns[:, np.bincount(codes.ravel(), weights[sample]).argmax()]).tolist()


def _match_summary_rows(grid: CellGrid, kinds: CellKinds, numeric_indices: list[int]) -> Mask:
    is_labelled = np.zeros(kinds.shape[1], bool)
    for column_index in numeric_indices:
        indices = np.flatnonzero(kinds[column_index] == CellKind.TEXT)
        is_labelled[indices] |= match_aggregate_labels(grid.columns[column_index].take(indices))
    # Above the first row of numbers, `mean` and `n` are headers.
    return is_labelled & (np.cumsum((kinds[numeric_indices] == CellKind.NUMBER).all(axis=0)) > 0)
