"""Detection of rows that aggregate other rows: totals, means and the like."""

from collections.abc import Sequence

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.readers.cell_grid import Texts, match_cells

MEAN_TOLERANCE = 5e-3  # relative; a mean is often typed with three digits
SUM_TOLERANCE = 1e-6  # relative, for a sum that has no label
MIN_SUMMED_ROWS = 5  # in 1, 2, 3 the last row is the sum of the others by chance
MAX_FOOTER_ROWS = 20
MAX_UNLABELLED_FOOTER_ROWS = 4

_CERTAIN_LABEL = (
    r"(?:(?:grand|sub|overall)[- ]?)?(?:total[es]?|sum|s[ou]mm?[ae]|gesamt|Σ|итого|сумма|合计|合計"
    r"|mean|average|avg|ave|median|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|gemiddelde|среднее|平均"
    r"|std?[. ]*dev(?:iation)?|std|standard (?:deviation|error)|standardabweichung|[ée]cart[- ]type|variance)"
)
# Max and SD could as well be a person and a state.
_AMBIGUOUS_LABEL = r"min(?:imum)?|max(?:imum)?|s\.?[de]|sem|var|cv|rsd|n|count|range|error|slope|intercept|r\^?[2²]"
_LABEL_PREFIX = "(?:[<←]-* ?)?"
_LABEL_SUFFIX = r"\.?(?: ?\(.*\)| values?| of .*)? ?[:=]?"


def match_aggregate_labels(texts: Texts) -> Mask:
    """Return the mask of `texts` that could label an aggregate row."""
    return match_cells(texts, f"{_LABEL_PREFIX}(?:{_CERTAIN_LABEL}|{_AMBIGUOUS_LABEL}){_LABEL_SUFFIX}")


def find_aggregate_rows(label_columns: Sequence[Texts], numeric_columns: Sequence[Array], row_numbers: Indices) -> Mask:
    """Return the mask of aggregate rows.

    Args:
        label_columns: The table's text columns.
        numeric_columns: Its numeric columns.
        row_numbers: The row number of each row. A gap in them is a blank line.
    """
    is_aggregate = np.zeros(len(row_numbers), bool)
    if not numeric_columns:
        return is_aggregate
    for texts in label_columns:
        if (is_labelled := match_aggregate_labels(texts)).any():
            is_certain = match_cells(texts, _LABEL_PREFIX + _CERTAIN_LABEL + _LABEL_SUFFIX)
            is_aggregate |= _match_footer(texts, is_labelled, is_certain, row_numbers)
            is_aggregate |= _match_subtotals(is_labelled, is_certain, numeric_columns)
    # Without a label, an aggregate is the last row, or a few rows after a blank line.
    gaps = np.flatnonzero(np.diff(row_numbers) > 1) + 1
    is_separated = len(gaps) > 0 and len(row_numbers) - gaps[-1] <= MAX_UNLABELLED_FOOTER_ROWS
    start = gaps[-1] if is_separated else len(row_numbers) - 1
    if not is_aggregate.any() and start >= MIN_SUMMED_ROWS and not any(texts[start].as_py() for texts in label_columns):
        is_aggregate[start:] = _is_last_row_aggregate([column[: start + 1] for column in numeric_columns], is_separated)
    return is_aggregate


def _match_footer(texts: Texts, is_labelled: Mask, is_certain: Mask, row_numbers: Indices) -> Mask:
    """Match the labelled rows that end the table, unless earlier rows have the same labels as categories."""
    is_footer = np.zeros(len(is_labelled), bool)
    start = 0 if is_labelled.all() else int(np.flatnonzero(~is_labelled)[-1]) + 1
    if 0 < start < len(is_labelled) <= start + MAX_FOOTER_ROWS:
        earlier_labels = set(texts.take(np.flatnonzero(is_labelled[:start])).unique().to_pylist())
        is_new = np.array([label not in earlier_labels for label in texts[start:].to_pylist()])
        is_separated = row_numbers[start] > row_numbers[start - 1] + 1
        is_footer[start:] = is_new & (is_separated or is_certain[start:].any())
    return is_footer


def _match_subtotals(is_labelled: Mask, is_certain: Mask, numeric_columns: Sequence[Array]) -> Mask:
    """Match each run of labelled rows in which one row is the sum or the mean of the rows since the previous run."""
    run_ids = np.cumsum(is_labelled & ~np.r_[False, is_labelled[:-1]])
    group_ids = run_ids - is_labelled  # shared by a run and the rows above it
    match_counts, value_counts = np.zeros((2, len(is_labelled)), int)
    for column in numeric_columns:
        is_term = ~is_labelled & np.isfinite(column)
        sums = np.bincount(group_ids, np.where(is_term, column, 0))[group_ids]
        term_counts = np.bincount(group_ids, is_term)[group_ids]
        with np.errstate(all="ignore"):
            match_counts += (term_counts > 1) & (_is_close(column, sums) | _is_close(column, sums / term_counts))
        value_counts += np.isfinite(column)
    verified_ids = np.unique(run_ids[is_certain & (value_counts > 0) & (match_counts == value_counts)])
    # One match among many such labels is chance: `average` is also a grade between low and high.
    is_subtotal: Mask = is_labelled & np.isin(run_ids, verified_ids) & (2 * len(verified_ids) >= run_ids[-1])
    return is_subtotal


def _is_last_row_aggregate(columns: Sequence[Array], is_separated: bool) -> bool:
    """A mean counts only if `is_separated` by a blank line, since the centre point of a design is a mean too."""
    with np.errstate(all="ignore"):
        last_row = np.array([column[-1] for column in columns])
        sums = np.array([np.nansum(column[:-1]) for column in columns])
        means = sums / np.array([np.isfinite(column[:-1]).sum() for column in columns])
        ranges = np.array([np.ptp(np.where(np.isfinite(column), column, column[-1])) for column in columns])
        is_mean = _is_close(last_row, means) & (np.abs(last_row - means) <= MEAN_TOLERANCE * ranges)
        is_match = _is_close(last_row, sums, SUM_TOLERANCE) | (is_separated & is_mean)
    nonzero_match_count = (is_match & (last_row != 0)).sum()
    evidence_count = nonzero_match_count + is_separated + np.isnan(last_row).any()  # one alone may be chance
    return bool(is_match[np.isfinite(last_row)].all() and nonzero_match_count and evidence_count > 1)


def _is_close(values: Array, expected: Array, tolerance: float = MEAN_TOLERANCE) -> Mask:
    return np.abs(values - expected) <= tolerance * np.abs(expected)
