"""Diagnostics as sentences. They may be sent to an LLM, so they give row numbers and never a row's values."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics.assessment import SuggestedMeasurement, ValidationCheck
from lawsmith.tools.statistics.noise_model import NoiseModel
from lawsmith.tools.statistics.residual_tests import BiasedRange
from lawsmith.tools.statistics.thresholds import Workflow

MAX_LISTED_ROWS = 12


class Reasons(NamedTuple):
    """One workflow's wording of the reasons for a verdict."""

    none: str
    exact: str
    lack_of_fit: str  # without the full stop, since details may follow
    supported: str  # likewise
    negligible_noise: str = "The residual is the rounding of the last digit."


REASONS: dict[Workflow, Reasons] = {
    "single": Reasons(
        none="No equation explains the target clearly better than a constant with noise, or with a random drift.",
        exact="It matches every row to the precision of the numbers.",
        lack_of_fit="The residual is more than noise, so it is not the whole law",
        supported="The residual looks like noise",
    ),
    "grouped": Reasons(
        none="No form that was tried is clearly better than a constant for each group.",
        exact="It matches every row of every group to the precision of the numbers.",
        lack_of_fit="The residual is more than noise, so it is not the whole law",
        supported="The residual looks like noise, within the groups and across them",
    ),
    "dynamics": Reasons(
        none="No equation that was tried explains half of how it changes.",
        exact="Integrated, it matches every row to six digits or more.",
        lack_of_fit="Integrated, it misses the measurements by more than their noise, so it is not the whole law",
        supported="Integrated, it follows the measurements within their noise",
        negligible_noise="Integrated, it follows the measurements to three digits or more.",
    ),
}

SNAP_REMARK_PREFIX = "Snapped within the error bars:"


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun`, in the singular or plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_words(words: Sequence[str]) -> str:
    """Return `words` as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def format_biased_range(biased_range: BiasedRange) -> str:
    """Return a clause that locates `biased_range`, with enough digits to tell its ends apart."""
    column, low, high, is_underestimate = biased_range
    start = f"it is too {'low' if is_underestimate else 'high'} where {column} is"
    if low == high:
        return f"{start} {low:.6g}"
    digits = 2 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
    return f"{start} from {float(f'{low:.{digits}g}'):.12g} to {float(f'{high:.{digits}g}'):.12g}"


def format_failed_check(check: ValidationCheck) -> str:
    """Return the reason for the verdict on an equation that fails `check`."""
    rows = {
        "unseen": "the rows that were withheld from the search",
        "one out": "a row that is left out of the fit",
        "levels": f"a level of {check.input} that is left out of the fit",
    }[check.kind]
    return f"It fits, but misses {rows} by {check.ratio:.1f} times the noise."


def format_passed_check(check: ValidationCheck) -> str:
    """Return a clause that says on which rows `check` was passed."""
    treatment = "withheld from the search" if check.kind == "unseen" else "left out in turn"
    return f", and it holds on rows that were {treatment}"


def format_disagreement(point: Mapping[str, float]) -> str:
    """Return the reason for the verdict on an equation from which probable others differ at `point`."""
    location = _format_point(point)
    return f"It fits, but the rows do not settle it: other equations that fit differ from it near {location}."


def format_noise_message(noise_model: NoiseModel, sigma_ratio: float | None, check: ValidationCheck | None) -> str:
    """Return the size of the noise, by `sigma_ratio` or else by `noise_model`, and the error ratio of `check`."""
    if sigma_ratio is None:
        size = f"The noise is {noise_model.describe_size()}."
    else:
        size = f"The errors are {sigma_ratio:.1f} times the given uncertainties."
    if noise_model.autocorrelation:
        size += f" The error bars allow for a correlation of {noise_model.autocorrelation:.2f} between successive rows."
    if check is None or check.ratio is None:
        return size
    held_out = f"{format_count(check.rows, 'row')} that were withheld from the search"
    rows = held_out if check.kind == "unseen" else "rows left out in turn"
    return f"{size} On {rows}, the error is {check.ratio:.1f} times the noise."


def format_outlier_message(rows: Sequence[int], treatment: str = "left out of the fit") -> str:
    """Return a sentence that names the outlier `rows` and their `treatment`."""
    if len(rows) == 1:
        return f"Row {rows[0]} is an outlier, and was {treatment}."
    remainder = [f"{len(rows) - MAX_LISTED_ROWS:,} more"] if len(rows) > MAX_LISTED_ROWS else []
    return f"Rows {join_words([*map(str, rows[:MAX_LISTED_ROWS]), *remainder])} are outliers, and were {treatment}."


def format_measurement_message(measurement: SuggestedMeasurement) -> str:
    """Return a sentence that suggests `measurement`."""
    location = _format_point(measurement.inputs) + (", outside the data's range" if measurement.outside else "")
    distance = "over 100" if measurement.deviations > 100 else f"up to {measurement.deviations:.1f}"
    return f"To tell it from its alternatives, measure at {location}: they differ there by {distance} deviations."


def format_sharing_message(model: ParametricModel, group_column: str) -> str:
    """Return a sentence that says which constants of `model` differ by `group_column`, and which are shared."""
    per_group = model.per_group_names
    if not per_group:
        return f"No constant differs by {group_column}: one equation fits all."
    shared = [name for name in model.values if name not in per_group]
    differing = f"{', '.join(per_group)} {'differs' if len(per_group) == 1 else 'differ'} by {group_column}"
    return f"{differing}; {', '.join(shared) or 'no constant'} {'are' if len(shared) > 1 else 'is'} shared."


def _format_point(point: Mapping[str, float]) -> str:
    return join_words([f"{name} = {value:.12g}" for name, value in point.items()])
