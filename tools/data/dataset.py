"""`Dataset`: the problem that a table poses, with a record of everything that was left out or renamed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.censoring import CensoredRows
from lawsmith.tools.data.column_filters import get_input_warning
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.column_units import convert_sigma
from lawsmith.tools.data.duplicates import find_copied_rows
from lawsmith.tools.data.elapsed_time import check_midnight
from lawsmith.tools.data.input_selection import (
    find_default_inputs,
    find_malformed_columns,
    find_named_inputs,
    format_exclusions,
)
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.readers.cell_grid import format_row_numbers
from lawsmith.tools.data.table import Labels, Table
from lawsmith.tools.errors import InputError

MIN_ROWS = 3  # a line passes through any two points
MAX_UNCOUNTED_ROWS = 5  # a note about more rows also gives their count


@dataclass(frozen=True, eq=False)
class Dataset:
    """The complete rows of the columns that a search or a fit uses.

    Attributes:
        problem: The inputs and the target.
        weights: The weight of each row, if a column gives them.
        notes: What was read, left out, encoded or renamed, as sentences.
        columns: Name -> spec, for the inputs, the target and the extra numeric columns.
        units: Name -> unit, for the variables that have one.
        excluded_columns: Header -> reason, for every column of the table that has no role.
        numeric_columns: The extra numeric columns, under the keys by which they were requested.
        label_columns: The extra label columns, likewise.
        censored_rows: The rows that have a detection limit for the target. They are not in `problem`.
    """

    problem: Problem
    weights: Array | None
    notes: tuple[str, ...]
    columns: Mapping[str, ColumnSpec]
    units: Mapping[str, str]
    excluded_columns: Mapping[str, str]
    numeric_columns: Mapping[str, Array]
    label_columns: Mapping[str, Labels]
    censored_rows: CensoredRows | None = None

    def select_rows(self, mask: Mask | Indices) -> "Dataset":
        """Return the dataset of the rows in `mask`."""
        return replace(
            self,
            problem=self.problem.select_rows(mask),
            weights=None if self.weights is None else self.weights[mask],
            numeric_columns={name: column[mask] for name, column in self.numeric_columns.items()},
            label_columns={name: column[mask] for name, column in self.label_columns.items()},
        )


def load_dataset(
    table: Table,
    target: str,
    inputs: Sequence[str] | None = None,
    weights: str | None = None,
    *,
    sigma: str | None = None,
    ignore: Sequence[str] = (),
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Dataset:
    """Select the columns and the complete rows for predicting `target`.

    Args:
        table: The table. The other parameters refer to its columns as `Table.find_variables` does.
        target: The column to predict.
        inputs: The columns to predict from, which are never filtered. By default, every plausible one.
        weights: A column of positive row weights.
        sigma: A column with the target's known standard deviations, in any convertible unit or in percent.
        ignore: Columns that are not inputs.
        numbers: Extra numeric columns. They are not default inputs, and a row is complete only with them.
        labels: Extra label columns, likewise.

    Raises:
        InputError: If a column is missing or malformed, or the complete rows pose no problem.
    """
    target_name, target_spec = table.find_variable(target)
    target, y = target_spec.header, table.read_column(target_spec)
    extra_variables = {column: table.find_variable(column) for column in (*numbers, sigma) if column is not None}
    extra_values = {column: table.read_column(spec) for column, (_, spec) in extra_variables.items()}
    label_values = {column: table.get_labels(table.find_header(column)) for column in labels}
    weight_values = None if weights is None else table.get_numbers(table.find_header(weights))
    reserved = {target, *(spec.header for _, spec in extra_variables.values())}
    reserved |= {table.find_header(column) for column in (*labels, weights) if column is not None}
    ignored = set(map(table.find_header, ignore))

    if inputs is None:
        input_specs, rejected = find_default_inputs(table, reserved | ignored, target, y)
    else:
        input_specs, rejected = find_named_inputs(table, inputs, ignored), {}
    input_headers = list(dict.fromkeys(spec.header for spec in input_specs.values()))
    if target in input_headers:
        raise InputError(f"The target {target!r} cannot also be an input.")
    unused = [header for header in table.names if header not in reserved and header not in input_headers]
    rejected |= find_malformed_columns(table, [header for header in unused if header not in rejected])
    notes = [*table.notes, *format_exclusions(rejected)]

    input_values = {name: table.read_column(spec) for name, spec in input_specs.items()}
    required = {target: y, **{input_specs[name].header: x for name, x in input_values.items()}, **extra_values}
    required |= {} if weight_values is None else {str(weights): weight_values}
    missing_masks = {column: ~np.isfinite(values) for column, values in required.items()}
    missing_masks |= {column: values == "" for column, values in label_values.items()}
    is_complete = ~np.any(list(missing_masks.values()), axis=0)
    censored_rows = _find_censored_rows(table, target, input_values, list(label_values.values()))
    is_censored = np.isin(table.row_numbers, censored_rows.row_numbers if censored_rows else [])
    missing_masks = {column: mask & ~is_censored for column, mask in missing_masks.items()}
    notes += [_format_missing_rows(table, column, mask) for column, mask in missing_masks.items() if mask.any()]

    # Rows that differ in a column that is not used are replicates, and not copies.
    if (copies := np.flatnonzero(is_complete)[find_copied_rows(y[is_complete], table.cells[is_complete])]).size:
        notes.append(f"Left out {format_row_numbers(table.row_numbers[copies])}: exact copies of earlier rows.")
        is_complete[copies] = False

    if is_complete.sum() < MIN_ROWS:
        shortage = f"Too few rows: {is_complete.sum()} of {len(y)} are complete, and {MIN_ROWS} are needed."
        raise InputError(" ".join([shortage, *notes]))
    _check_times_of_day(table, {target_name: target_spec, **input_specs})
    y, input_values = y[is_complete], {name: x[is_complete] for name, x in input_values.items()}
    if y.min() == y.max():
        raise InputError(f"The target {target!r} is constant: it is {y[0]:g} in every row, so there is no law to find.")
    if inputs is None and not input_specs:
        raise InputError(" ".join([f"No column besides the target {target!r} can serve as an input.", *notes]))
    weight_values = None if weight_values is None else weight_values[is_complete]
    if weight_values is not None and weight_values.min() <= 0:
        raise InputError(f"Weights must be positive, but column {weights!r} holds {weight_values.min():g}.")
    extra_values = {column: values[is_complete] for column, values in extra_values.items()}
    if sigma is not None:
        extra_values[sigma], note = convert_sigma(extra_values[sigma], extra_variables[sigma][1], y, target_spec)
        notes += [note] if note else []
        if extra_values[sigma].min() <= 0:
            raise InputError(f"Uncertainties must be positive, but {sigma!r} holds {extra_values[sigma].min():g}.")

    if inputs is None:
        notes += _get_input_warnings(input_specs, input_values, target, y)
    specs = {**input_specs, target_name: target_spec}
    notes += _describe_variables(specs)
    problem = Problem(
        inputs=input_values,
        y=y,
        target=target_name,
        headers={name: spec.header for name, spec in specs.items()},
        sigma=None if sigma is None else extra_values[sigma],
        row_numbers=table.row_numbers[is_complete],
    )
    specs |= dict(extra_variables.values())
    for name, values in {**input_values, target_name: y}.items():
        if specs[name].kind in ("number", "time"):
            specs[name] = specs[name].model_copy(update={"fitted_range": (float(values.min()), float(values.max()))})
    return Dataset(
        problem=problem,
        weights=weight_values,
        notes=tuple(notes),
        columns=specs,
        units={name: spec.unit for name, spec in specs.items() if spec.unit is not None},
        excluded_columns={
            header: rejected.get(header, "ignored" if header in ignored else "not among the inputs")
            for header in unused
        },
        numeric_columns=extra_values,
        label_columns={column: values[is_complete] for column, values in label_values.items()},
        censored_rows=censored_rows,
    )


def _find_censored_rows(
    table: Table, target: str, inputs: Mapping[str, Array], label_columns: Sequence[Labels]
) -> CensoredRows | None:
    """Return the rows that have a limit in the column `target`, all `inputs`, and any group label."""
    limits = table.get_detection_limits(target)
    mask = np.isin(table.row_numbers, list(limits))
    if limits:
        mask &= np.all([*map(np.isfinite, inputs.values()), *(labels != "" for labels in label_columns)], axis=0)
    if not mask.any():
        return None
    values, is_below = map(np.array, zip(*map(limits.__getitem__, table.row_numbers[mask].tolist()), strict=True))
    labels = label_columns[0][mask] if label_columns else None
    return CensoredRows(
        {name: x[mask] for name, x in inputs.items()}, values, is_below, table.row_numbers[mask], labels
    )


def _format_missing_rows(table: Table, column: str, is_missing: Mask) -> str:
    count = f" ({is_missing.sum():,} of {len(is_missing):,})" * bool(is_missing.sum() > MAX_UNCOUNTED_ROWS)
    return f"Left out {format_row_numbers(table.row_numbers[is_missing])}{count}: no value in {column!r}."


def _check_times_of_day(table: Table, specs: Mapping[str, ColumnSpec]) -> None:
    """Times may pass midnight only if the date is a variable too."""
    if not any(spec.time_origin for spec in specs.values()):
        for spec in (spec for spec in specs.values() if spec.kind == "time"):
            check_midnight(spec.header, table.read_column(spec), spec.unit, table.row_numbers)


def _get_input_warnings(
    specs: Mapping[str, ColumnSpec], values: Mapping[str, Array], target: str, y: Array
) -> list[str]:
    warnings = (
        get_input_warning(spec.header, values[name], target, y, [specs[key].header for key in specs if key != name])
        for name, spec in specs.items()
        if spec.kind == "number"
    )
    return list(filter(None, warnings))


def _describe_variables(specs: Mapping[str, ColumnSpec]) -> list[str]:
    renamed = [
        f"{spec.header!r} is {name}" for name, spec in specs.items() if name != spec.header and spec.kind != "indicator"
    ]
    encodings = filter(None, (spec.describe_encoding(name) for name, spec in specs.items()))
    return [*([f"In equations, {', '.join(renamed)}."] if renamed else []), *encodings]
