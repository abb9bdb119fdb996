"""The result of a discovery, a study or a fit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from lawsmith.agent.result.law import Law, create_unassessed_law
from lawsmith.agent.result.legacy_columns import infer_legacy_spec
from lawsmith.agent.result.run_statistics import RunStatistics
from lawsmith.agent.storage.fingerprint import compute_fingerprint
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.column_units import convert_sigma
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.data.table import Labels, Table
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError

ResultKind = Literal["discovery", "study", "fit"]

FITTED_VERDICT = "fitted"  # the user chose the form, so it gets no verdict of its own
FIT_DIGITS = 10  # significant digits that are shown of a fit


class IntegrationStart(BaseModel, frozen=True):
    """The fitted initial state of one integration segment. A chaotic trajectory has several segments."""

    run: str  # the trajectory's label
    time: float
    until: float
    state: dict[str, float]


@dataclass(frozen=True, repr=False, kw_only=True)
class RunResult:
    """One law per target, the columns that they were fitted to, and the statistics of the run."""

    kind: ResultKind  # selects the stored layout and the public view
    laws: Sequence[Law]
    verdict: str
    reason: str
    variables: Mapping[str, str]  # name -> the header as the user wrote it
    row_count: int
    remarks: Sequence[str] = ()  # on the reliability of the laws
    notes: Sequence[str] = ()  # on how the table was read, and on failures

    column_specs: Mapping[str, ColumnSpec] = field(default_factory=dict)  # by name; version 0.2 stored none
    lost_table_fingerprint: str | None = None  # set if a run of version 0.2 had a row of units, and its table is gone
    excluded_columns: Mapping[str, str] = field(default_factory=dict)  # header -> why the column was not used
    time: str | None = None  # the time column of an ODE, whose laws give rates of change
    group: str | None = None
    sigma: str | None = None  # the column of known standard deviations
    input_sigma: Mapping[str, str | float] = field(default_factory=dict)  # input -> such a column, or one value
    starts: Sequence[IntegrationStart] = ()
    unmeasured: Sequence[str] = ()  # the states of an ODE that have no column, such as a velocity

    statistics: RunStatistics | None = None  # None for a fit
    searches: Sequence["RunResult"] = ()  # those that a study made

    # What a loaded result was read from. It is written back unchanged, since parsing normalises an equation's text.
    source_record: BaseModel | None = None

    @property
    def law(self) -> Law:
        """The only law, or that of the first target."""
        return self.laws[0]

    @property
    def equation(self) -> Equation:
        """The selected equation: of the first target and the first group, if there are several."""
        return self.law.equation.fix_numbers()  # so that it equals the one that is loaded from its text

    @property
    def targets(self) -> list[str]:
        return [law.target for law in self.laws]

    @property
    def measured_targets(self) -> list[str]:
        return [target for target in self.targets if target not in self.unmeasured]

    @property
    def output_names(self) -> list[str]:
        return [self.get_output_name(law) for law in self.laws]

    @property
    def group_labels(self) -> list[str]:
        """The labels of the groups, or none if all groups share every equation."""
        labels = (fitted.group for law in self.laws for fitted in law.equations)
        return list(dict.fromkeys(label for label in labels if label is not None))

    @property
    def all_searches(self) -> Sequence["RunResult"]:
        """Every search of the run: those of a study, a discovery itself, or none for a fit."""
        return self.searches or ([self] if self.statistics else [])

    @property
    def has_single_equation(self) -> bool:
        """Whether this is one target's equation, with no groups and no derivative."""
        return not self.searches and self.time is None and self.group is None

    @property
    def has_independent_laws(self) -> bool:
        """Whether this is a study of several targets, in which each law is the result of one search."""
        return bool(self.searches) and self.time is None and self.group is None

    def get_output_name(self, law: Law) -> str:
        """Return what `law` computes: its target, or for an ODE the derivative, as in `dx/dt` or `d2x/dt2`."""
        power = "" if law.order == 1 else law.order
        return law.target if self.time is None else f"d{power}{law.target}/d{self.time}{power}"

    def with_columns(self, dataset: Dataset) -> Self:
        """Return a copy that records how the columns of `dataset` were read, and which were left out."""
        return replace(self, column_specs=dataset.columns, excluded_columns=dataset.excluded_columns)

    def with_details(self, **details: object) -> Self:
        """Return a copy in which the first law has these `details`, which are fields of `LawDetails`."""
        law = replace(self.law, details=self.law.details.model_copy(update=details))
        return replace(self, laws=[law, *self.laws[1:]])

    def get_column_spec(self, table: Table, name: str) -> ColumnSpec:
        """Return how the variable `name` was read. A column that the result does not know is read as in `table`."""
        if name in self.column_specs:
            return self.column_specs[name]
        if name not in self.variables:
            return table.find_column(name)
        typed_units = self.statistics.settings.given.get("units", {}) if self.statistics else {}
        spec = infer_legacy_spec(name, self.variables[name], typed_units, self.notes)
        if spec.unit is None and self.lost_table_fingerprint:
            header = table.find_source_header(spec.header)
            if table.get_unit(header) and compute_fingerprint(table) != self.lost_table_fingerprint:
                raise InputError(
                    f"Column {header!r} has a unit, but this run of version 0.2 did not store its own, and its table "
                    "has moved or changed. Restore that table, or give the column in the run's unit and without one."
                )
        return spec

    def read_column(self, table: Table, name: str) -> Array:
        """Return the variable `name` for each row of `table`, in the unit that was fitted. NaN is a missing value."""
        return table.read_column(self.get_column_spec(table, name))

    def read_sigma(self, table: Table, name: str) -> Array | None:
        """Return the known standard deviations of the variable `name` in `table`, in its unit, or None."""
        sources = {table.find_variable(column)[0]: source for column, source in self.input_sigma.items()}
        source = self.sigma if name in self.targets else sources.get(name)
        if source is None:
            return None
        if name in sources:
            with suppress(ValueError):
                return np.full(len(table.cells), float(source))
        sigma_name, sigma_spec = table.find_variable(str(source))
        sigma_spec = self.column_specs.get(sigma_name, sigma_spec)  # with any unit that was typed
        spec = self.get_column_spec(table, name)
        return convert_sigma(table.read_column(sigma_spec), sigma_spec, table.read_column(spec), spec)[0]

    def read_group_labels(self, table: Table) -> Labels | None:
        """Return the group label of each row of `table`, or None if the result has no groups."""
        if self.group is None:
            return None
        return table.match_labels(table.find_source_header(self.variables[self.group]), self.group_labels)

    def get_equations(self, group: object = None) -> dict[str, Equation]:
        """Return each target's equation for the group with the label `group`."""
        equations = {
            law.target: fitted.equation.fix_numbers()
            for law in self.laws
            for fitted in law.equations
            if fitted.group in (None, str(group))
        }
        if len(equations) < len(self.laws):
            raise InputError(
                f"No constants are known for {self.group} {group!r}, only: {', '.join(self.group_labels)}."
            )
        return equations

    def select_front_entry(self, index: int) -> Self:
        """Return a copy whose law is entry `index` of the front, without the selected law's errors and verdict."""
        law = self.law
        if self.searches or not 0 <= index < len(law.front):
            raise InputError(f"This result has no front entry {index} to select.")
        if index == law.selected_index:
            return self
        entry = law.front[index]
        reason = f"This is the front's equation of complexity {entry.complexity}, not the one that the search selected."
        chosen = create_unassessed_law(law.target, entry, reason)
        chosen = replace(chosen, front=law.front, outliers=law.outliers)
        return replace(self, laws=[chosen], verdict=chosen.verdict, reason=reason, remarks=(), source_record=None)
