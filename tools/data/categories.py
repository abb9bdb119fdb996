"""Encoding of text columns as numbers: yes/no as 1/0, and a few levels as indicator variables."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.readers.cell_grid import Texts, match_cells
from lawsmith.tools.data.readers.numerals import SPREADSHEET_ERROR, format_first_cell
from lawsmith.tools.errors import InputError

MIN_CASELESS_LENGTH = 4  # Clay is clay, but case is significant in a symbol such as Aa or Vgs
MAX_LEVELS = 12  # each level adds an input to the search

_TRUE = r"y|yes|t|true|ja|wahr|oui|vrai|s[ií]"
_FALSE = r"n|no|f|false|nein|falsch|non|faux"
# Fewer markers than in a numeric column: `none` and `-` are common levels of a treatment.
_MISSING_LABEL = rf"|nan|n/?a|n\.a\.|<na>|null|\?|{SPREADSHEET_ERROR}"


def infer_category_specs(header: str, texts: Texts) -> list[ColumnSpec]:
    """Describe the column `header`, whose cells are `texts`, as one boolean or as one indicator per level.

    Returns:
        The specs, with levels in order of appearance. Empty unless the column has 2 to MAX_LEVELS levels that repeat.
    """
    labels = texts.filter(~match_cells(texts, _MISSING_LABEL))
    spellings = labels.unique()
    _, first_indices = np.unique(pc.dictionary_encode(_normalise_labels(spellings)).indices, return_index=True)
    levels = spellings.take(first_indices)
    is_true, is_false = match_cells(levels, _TRUE), match_cells(levels, _FALSE)
    if is_true.any() and is_false.any() and (is_true | is_false).all():
        examples = (levels[is_false.argmax()].as_py(), levels[is_true.argmax()].as_py())
        return [ColumnSpec(header=header, kind="boolean", levels=examples)]
    if not 2 <= len(levels) <= min(MAX_LEVELS, len(labels) / 2):
        return []
    all_levels = tuple(levels.to_pylist())
    return [ColumnSpec(header=header, kind="indicator", level=level, levels=all_levels) for level in all_levels]


def encode_indicator(spec: ColumnSpec, texts: Texts) -> Array:
    """Return 1 where `texts` is `spec.level`, 0 where it is another of `spec.levels`, and NaN elsewhere."""
    level_indices = np.asarray(pc.index_in(_normalise_labels(texts), _normalise_labels(pa.array(spec.levels))), float)
    return np.where(np.isnan(level_indices), np.nan, level_indices == spec.levels.index(spec.level or ""))


def encode_booleans(header: str, texts: Texts, row_numbers: Indices) -> Array:
    """Return 1 for yes, 0 for no and NaN for a missing cell of `texts`. `header` and `row_numbers` are for messages."""
    is_true, is_false = match_cells(texts, rf"{_TRUE}|1(?:\.0)?"), match_cells(texts, rf"{_FALSE}|0(?:\.0)?")
    is_invalid = ~(is_true | is_false | match_cells(texts, _MISSING_LABEL))
    if is_invalid.any():
        raise InputError(f"Column {header!r} has {format_first_cell(texts, is_invalid, row_numbers)}, not yes or no.")
    return np.where(is_true | is_false, is_true, np.nan)


def _normalise_labels(texts: Texts) -> Texts:
    """Unify the spellings of one label: Unicode forms, spacing, a final full stop, and the case of a word."""
    texts = pc.replace_substring_regex(pc.utf8_normalize(texts.cast(pa.string()), "NFKD"), r"[\s\pC]+", " ")
    texts = pc.utf8_rtrim(texts, ". ")
    return pc.if_else(pc.greater_equal(pc.utf8_length(texts), MIN_CASELESS_LENGTH), pc.utf8_lower(texts), texts)


def factorize_labels(labels: np.ndarray) -> tuple[tuple[str, ...], Indices]:
    """Return the distinct `labels` in order of first occurrence, and each row's index among them."""
    names, first_rows, inverse = np.unique(labels, return_index=True, return_inverse=True)
    order = first_rows.argsort()
    return tuple(names[order].tolist()), order.argsort()[inverse]
