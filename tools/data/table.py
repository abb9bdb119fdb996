"""`Table`: a file, a DataFrame or a dict of arrays behind one interface."""

import difflib
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.categories import (
    MAX_LEVELS,
    MIN_CASELESS_LENGTH,
    encode_booleans,
    encode_indicator,
    infer_category_specs,
)
from lawsmith.tools.data.censoring import DetectionLimit
from lawsmith.tools.data.column_filters import is_compact_date_column
from lawsmith.tools.data.column_names import assign_column_names, extract_header_units, get_short_name, split_unit
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.column_units import convert_column, validate_typed_unit
from lawsmith.tools.data.elapsed_time import (
    compute_elapsed_time,
    expand_compact_dates,
    infer_time_spec,
    is_time_column,
)
from lawsmith.tools.data.header_units import interpret_header_unit
from lawsmith.tools.data.limits import MAX_FILE_MB as MAX_FILE_MB
from lawsmith.tools.data.limits import check_table_size
from lawsmith.tools.data.readers.cell_grid import RawTable, ReadOptions, Texts, trim_texts
from lawsmith.tools.data.readers.formats import read_file
from lawsmith.tools.data.readers.numerals import NonNumericColumnError as NonNumericColumnError
from lawsmith.tools.data.readers.numerals import classify_cells, parse_detection_limits, parse_numbers
from lawsmith.tools.errors import InputError

Labels = NDArray[np.str_]

STANDARD_INPUT = "-"
MAX_LISTED_HEADERS = 60

_POSITIONAL_NAME = re.compile(r"col([1-9]\d{0,3})")


@dataclass(frozen=True, eq=False)
class Table:
    """A table with its headers, units and provenance.

    Attributes:
        cells: The values. Its column labels are the headers.
        names: Header -> the column's name in an equation.
        units: Header -> the unit as the source has it, for the columns that have one. `get_unit` interprets it.
        row_numbers: The line of a text file, the row of a sheet, or else a count from 1.
        notes: What was read and what was left out, as sentences.
        column_indices: Header -> the 0-based column of the source. Absent if that cell does not hold the number
            itself, as in `4.2 mV` or in a transposed table.
        label_texts: Header -> the cells as written, for numeric columns that could be labels (1.10 is not 1.1).
        detection_limits: Header -> row number -> limit, for cells such as `<0.01` that `cells` holds as NaN.
        typed_units: Header -> the unit that the user gave as an option, which overrides that of the source.
    """

    cells: pd.DataFrame
    names: Mapping[str, str]
    units: Mapping[str, str]
    row_numbers: Indices
    notes: tuple[str, ...] = ()
    column_indices: Mapping[str, int] = field(default_factory=dict)
    label_texts: Mapping[str, Texts] = field(default_factory=dict)
    detection_limits: Mapping[str, Mapping[int, DetectionLimit]] = field(default_factory=dict)
    typed_units: Mapping[str, str] = field(default_factory=dict)

    def find_header(self, column: str) -> str:
        """Return the header that `column` refers to: a header, a name, a header without its unit, or col1, col2, ..."""
        if column in self.names:
            return column
        key = _normalise_header(column)
        matches = (
            [header for header, name in self.names.items() if key in (name, _normalise_header(header))]
            or [header for header in self.names if _normalise_header(split_unit(header)[0]) == key]
            or self._find_other_spellings(column)
            or [header for header in self.names if get_short_name(header) == key]
            or [header for name, header in self.positional_names.items() if name == key]
        )
        if len(matches) == 1:
            return matches[0]
        casefolded = {form.casefold(): header for header in self.names for form in (split_unit(header)[0], header)}
        nearest = difflib.get_close_matches(column.casefold(), casefolded, n=1, cutoff=0.5)
        hint = f" Did you mean {casefolded[nearest[0]]!r}?" if nearest else ""
        listed = ", ".join(map(repr, list(self.names)[:MAX_LISTED_HEADERS]))
        listed += ", .." * (len(self.names) > MAX_LISTED_HEADERS)
        # The notes tell whether the column could be in another sheet, or in a row that was not read as the header.
        notes = [] if nearest else self.notes
        raise InputError(" ".join([f"There is no column {column!r}.{hint} The columns are {listed}.", *notes]))

    @cached_property
    def positional_names(self) -> dict[str, str]:
        """col1, col2, ... -> header. Empty if the table's own names are of that form."""
        if any(map(_POSITIONAL_NAME.fullmatch, self.names.values())):
            return {}
        return {f"col{position}": header for position, header in enumerate(self.names, 1)}

    @cached_property
    def indicators(self) -> dict[str, ColumnSpec]:
        """Name -> spec, for each level of each text column with few levels: `soil_clay` is 1 where soil is clay."""
        specs = {
            f"{self.names[header]} {spec.level}": spec
            for header in self.names
            for spec in self._infer_category_specs(header)
            if spec.kind == "indicator"
        }
        names = assign_column_names([*self.names.values(), *specs])
        return {names[key]: spec for key, spec in specs.items()}

    @property
    def variable_names(self) -> list[str]:
        """The names that an equation may use: those of the columns, then those of the indicators."""
        return [*self.names.values(), *self.indicators]

    def find_variables(self, column: str) -> dict[str, ColumnSpec]:
        """Return name -> spec of the variables that `column` stands for.

        Args:
            column: What `find_header` accepts, or an indicator's name. A text column stands for its indicators.

        Raises:
            NonNumericColumnError: If the column is text that has no numeric encoding.
            InputError: If there is no such column, or a cell is malformed.
        """
        if column not in self.names and column in self.indicators:
            return {column: self.indicators[column]}
        header = self.find_header(column)
        name, unit = self.names[header], self.get_unit(header)
        if self.is_time_column(header):
            return {name: infer_time_spec(header, self._get_time_texts(header), self.row_numbers, unit)}
        try:
            self.get_numbers(header)
        except NonNumericColumnError as error:
            if indicators := {key: spec for key, spec in self.indicators.items() if spec.header == header}:
                return indicators
            if boolean_specs := self._infer_category_specs(header):
                return {name: boolean_specs[0]}
            raise NonNumericColumnError(
                f"{error} Text can be used if it is dates, times, yes/no, or 2 to {MAX_LEVELS} labels that repeat."
            ) from None
        return {name: ColumnSpec(header=header, unit=unit)}

    def find_variable(self, column: str) -> tuple[str, ColumnSpec]:
        """Return the name and the spec of the single variable that `column` stands for; see `find_variables`."""
        variables = self.find_variables(column)
        if len(variables) > 1:
            raise NonNumericColumnError(
                f"Column {column!r} holds text, not numbers. Name one of its indicators, each of which is 1 or 0: "
                f"{', '.join(map(repr, variables))}."
            )
        return next(iter(variables.items()))

    def find_column(self, column: str) -> ColumnSpec:
        """Return the spec of the single variable that `column` stands for; see `find_variables`."""
        return self.find_variable(column)[1]

    def read_column(self, spec: ColumnSpec) -> Array:
        """Return one value per row for `spec`, which may stem from another table. NaN is a missing or unknown cell."""
        header = self.find_source_header(spec.header)
        unit = self.get_unit(header)
        if spec.kind == "indicator":
            return encode_indicator(spec, self._get_texts(header))
        if spec.kind == "boolean":
            return encode_booleans(header, self._get_texts(header), self.row_numbers)
        # Numbers in place of times are accepted only with a unit, since 45322 could be a spreadsheet's date.
        if spec.kind == "time" and (not unit or not spec.unit or self.is_time_column(header)):
            return compute_elapsed_time(spec, header, self._get_time_texts(header), self.row_numbers, unit)
        values = self.get_numbers(header)
        return convert_column(values, header, unit, spec) if unit and spec.unit and unit != spec.unit else values

    def find_source_header(self, stored_header: str) -> str:
        """Return the header that matches `stored_header` of another table, in any unit: `t (s)` for `t (min)`."""
        try:
            return self.find_header(stored_header)
        except InputError:
            with suppress(InputError):
                return self.find_header(split_unit(stored_header)[0])
            raise

    def get_unit(self, header: str) -> str | None:
        """Return the unit of the column `header` as `parse_unit` must read it, or None if it has none."""
        if header in self.typed_units or header not in self.units:
            return self.typed_units.get(header)
        return interpret_header_unit(split_unit(header)[0], self.units[header])

    def get_units_by_name(self) -> dict[str, str]:
        """Return name -> `get_unit`, for the columns that have a unit."""
        return {name: unit for header, name in self.names.items() if (unit := self.get_unit(header))}

    def is_time_column(self, header: str) -> bool:
        """Return True if the column `header` holds dates, times of day or durations."""
        if self._has_numeric_dtype(header):
            return is_compact_date_column(header, self.get_numbers(header))
        return is_time_column(self._get_texts(header))

    def get_numbers(self, header: str) -> Array:
        """Return the column `header` as floats, with NaN for a missing cell. Dates and text raise InputError."""
        cells = self.cells[header]
        if cells.dtype.kind in "cmM":
            raise NonNumericColumnError(f"Column {header!r} holds {cells.dtype} values, not real numbers.")
        if self._has_numeric_dtype(header):
            return cells.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
        texts = self._get_texts(header)
        return parse_numbers(header, texts, classify_cells(texts), self.row_numbers)

    def get_detection_limits(self, header: str) -> Mapping[int, DetectionLimit]:
        """Return row number -> limit, for the cells of the column `header` that are like `<0.01` or `>100`."""
        if self._has_numeric_dtype(header):
            return self.detection_limits.get(header, {})
        return parse_detection_limits(self._get_texts(header), self.row_numbers, self.units.get(header, ""))

    def get_labels(self, header: str) -> Labels:
        """Return the column `header` as written, with "" for a missing cell. The numbers 1 and 1.0 are one label."""
        texts = self.label_texts[header] if header in self.label_texts else self._get_texts(header)
        codes, labels = pd.factorize(texts.to_pandas())
        is_float = self.cells[header].dtype.kind == "f"
        distinct_labels = np.array([label.removesuffix(".0") if is_float else label for label in labels], dtype=str)
        return np.asarray(distinct_labels[codes])

    def match_labels(self, header: str, known_labels: Collection[str]) -> Labels:
        """Return `get_labels(header)`, with a new label replaced by the only one of `known_labels` that it equals as
        a number. A spreadsheet saves 0.50 as 0.5."""
        labels, codes = np.unique(self.get_labels(header), return_inverse=True)
        known_by_value: dict[float, list[str]] = {}
        for known_label in known_labels:
            with suppress(ValueError):
                known_by_value.setdefault(float(known_label), []).append(known_label)
        matched = labels.tolist()
        for index, label in enumerate(matched):
            with suppress(ValueError, KeyError):
                if abs(float(label)) < 2**53:  # longer integers differ in digits that a float lacks
                    (matched[index],) = known_by_value[float(label)]
        return np.array(matched, dtype=str)[codes]

    def select_rows(self, mask: Mask) -> "Table":
        """Return the table of the rows that `mask` selects."""
        return replace(
            self,
            cells=self.cells[mask].reset_index(drop=True),
            row_numbers=self.row_numbers[mask],
            label_texts={header: texts.filter(mask) for header, texts in self.label_texts.items()},
        )

    def with_column(self, header: str, values: Array) -> "Table":
        """Return a copy in which the column `header` is added or replaced by `values`."""
        extended = read_table(self.cells.assign(**{header: values}))
        return replace(
            self,
            cells=extended.cells,
            names=extended.names,
            units={**extended.units, **self.units},
            column_indices={key: index for key, index in self.column_indices.items() if key != header},
            label_texts={key: texts for key, texts in self.label_texts.items() if key != header},
        )

    def with_units(self, units: Mapping[str, str]) -> "Table":
        """Return a copy in which `units` (column -> unit) override those of the source; an unknown unit raises."""
        by_header = {self.find_header(column): unit for column, unit in units.items()}
        validated = {header: validate_typed_unit(split_unit(header)[0], unit) for header, unit in by_header.items()}
        return replace(self, typed_units={**self.typed_units, **validated})

    def to_layout(self) -> dict[str, Any]:
        """Return everything except the cells, as JSON values."""
        return {
            "units": dict(self.units),
            "row_numbers": self.row_numbers.tolist(),
            "notes": list(self.notes),
            "column_indices": dict(self.column_indices),
            "label_texts": {header: texts.to_pylist() for header, texts in self.label_texts.items()},
            "detection_limits": {header: list(limits.items()) for header, limits in self.detection_limits.items()},
        }

    def with_layout(self, layout: Mapping[str, Any]) -> "Table":
        """Return a copy with the `layout` that `to_layout` gave. Older layouts have only the first three keys."""
        return replace(
            self,
            units=layout["units"],
            row_numbers=np.array(layout["row_numbers"]),
            notes=tuple(layout["notes"]),
            column_indices=layout.get("column_indices", self.column_indices),
            label_texts={header: pa.array(texts) for header, texts in layout.get("label_texts", {}).items()},
            detection_limits={
                header: {row_number: DetectionLimit(*limit) for row_number, limit in limits}
                for header, limits in layout.get("detection_limits", {}).items()
            },
        )

    def _find_other_spellings(self, column: str) -> list[str]:
        """`T [K]` also matches `T_K`, `T (K)` and `T`, but not `T [°C]`."""
        name, (stem, unit) = assign_column_names([column])[column], split_unit(column)
        fold_case = str.casefold if len(stem) >= MIN_CASELESS_LENGTH else str
        return [
            header
            for header in self.names
            if header == name
            or (fold_case(split_unit(header)[0]) == fold_case(stem) and unit in ("", self.units.get(header, unit)))
        ]

    def _has_numeric_dtype(self, header: str) -> bool:
        cells = self.cells[header]
        return cells.dtype.kind in "biuf" or pd.api.types.infer_dtype(cells) == "boolean"

    def _infer_category_specs(self, header: str) -> list[ColumnSpec]:
        if self._has_numeric_dtype(header) or self.cells[header].dtype.kind == "c" or self.is_time_column(header):
            return []
        try:
            self.get_numbers(header)
        except NonNumericColumnError:
            return infer_category_specs(header, self._get_texts(header))
        except InputError:
            pass  # numbers with a malformed cell are not categories
        return []

    def _get_time_texts(self, header: str) -> Texts:
        if self._has_numeric_dtype(header):
            return expand_compact_dates(pa.array(self.get_labels(header), pa.string()))
        return self._get_texts(header)

    def _get_texts(self, header: str) -> Texts:
        cells = self.cells[header]
        if cells.dtype == object:
            cells = cells.map(lambda cell: cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell)
        column = pa.Table.from_pandas(cells.astype("string").to_frame("cells")).column(0)
        return trim_texts(column.combine_chunks())


TableSource = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Table


def read_table(
    source: TableSource,
    sheet: str | None = None,
    *,
    header_row: int | None = None,
    skip_rows: int = 0,
    keep_all_rows: bool = False,
) -> Table:
    """Read a table.

    Args:
        source: A path, "-" for standard input, a DataFrame or a dict of arrays. A `Table` is returned as it is.
        sheet: The name of a workbook's sheet, or its number from 1.
        header_row: The row that holds the headers, counted from 1, or 0 for none. By default it is detected.
        skip_rows: The number of rows at the top that hold no data. `header_row` may be one of them.
        keep_all_rows: Keep summary rows and rows without numbers, so that predictions align with the source's rows.

    Raises:
        InputError: If the source is unreadable, ambiguous or over a size limit.
    """
    if isinstance(source, Table):
        return source
    for option, value in (("--header-row", header_row or 0), ("--skip-rows", skip_rows)):
        if not isinstance(value, Integral) or value < 0:
            raise InputError(f"{option} must be a non-negative integer, got {value!r}.")
    if isinstance(source, str | os.PathLike):
        options = ReadOptions(None if sheet is None else str(sheet), header_row, skip_rows, keep_all_rows)
        raw = read_file(None if source == STANDARD_INPUT else Path(source), options)
    elif not isinstance(source, pd.DataFrame | Mapping):
        raise InputError(f"A table is a path, a DataFrame or a dict of arrays, not a {type(source).__name__}.")
    elif header_row is not None or skip_rows:
        raise InputError("header_row and skip_rows apply to a text file or a workbook, not to a table in memory.")
    else:
        try:
            raw = RawTable(pd.DataFrame(source))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The columns must be one-dimensional and of one length: {error}") from None
    check_table_size(*raw.cells.shape, max_cells=math.inf)
    headers = [str(header).strip() for header in raw.cells.columns]
    for header, count in Counter(headers).items():
        if count > 1:
            cause = f"are headed {header!r}" if header else "have no header"
            raise InputError(f"{count} columns {cause}. Give each column a header of its own.")
    default_indices = {header: index for index, header in enumerate(headers)}
    return Table(
        cells=raw.cells.set_axis(headers, axis="columns").reset_index(drop=True),
        names=assign_column_names(headers),
        units=extract_header_units(headers) | raw.units,
        row_numbers=np.arange(1, len(raw.cells) + 1) if raw.row_numbers is None else raw.row_numbers,
        notes=raw.notes,
        column_indices=default_indices if raw.column_indices is None else raw.column_indices,
        label_texts=raw.label_texts,
        detection_limits=raw.detection_limits,
    )


def _normalise_header(text: str) -> str:
    """Unify the encodings of characters such as µ and é, and replace line breaks by spaces."""
    return unicodedata.normalize("NFKC", " ".join(text.split()))
