"""A law: everything that is known about the equation for one target."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lawsmith.agent.result.law_details import LawDetails
from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.constraints.column_transform import ColumnTransform
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.implicit import ImplicitTarget, find_implicit_target, predict_target
from lawsmith.tools.preparation.statement import Statement
from lawsmith.tools.statistics.assessment import Estimate, Outlier, SuggestedMeasurement, Uncertainty, ValidationCheck


@dataclass(frozen=True)
class Parameter:
    """A named constant of a law's template, with its estimate."""

    name: str
    group: str | None  # the label of its group, or None if all rows share it
    estimate: Estimate
    unit: str = ""

    @property
    def full_name(self) -> str:
        """The name, followed by the label of its group if it has one, as in `K[wild]`."""
        return self.name if self.group is None else f"{self.name}[{self.group}]"


@dataclass(frozen=True)
class FittedEquation:
    """A law's template with the parameter values of one group, or of all rows."""

    equation: Equation
    rounded: str  # for display, with the fewest digits that preserve the error
    uncertainty: Uncertainty | None = None  # results of version 0.1 have none
    group: str | None = None


@dataclass(frozen=True)
class FrontEntry:
    """The best equation of one complexity on the Pareto front."""

    equation: Equation
    rounded: str
    complexity: int
    nmse: float
    inlier_nmse: float | None = None  # None if there are no outliers


@dataclass(frozen=True)
class AlternativeEquation:
    """Another form that the data cannot rule out."""

    equation: Equation
    rounded: str
    complexity: int
    odds: float  # relative to the selected form: 0.2 is a fifth as likely
    probability: float | None = None  # posterior
    law_name: str | None = None


@dataclass(frozen=True)
class Law:
    """The selected form for one target, its fitted equations, and the evidence for it."""

    target: str
    equations: Sequence[FittedEquation]  # one, or one per group
    template: str  # the form, with a name for each parameter
    parameters: Sequence[Parameter]
    verdict: str
    reason: str
    nmse: float  # for an ODE, of the integrated values
    velocity: str | None = None  # for an ODE of the second order, the name of the target's first derivative

    # With groups, these equations have the first group's parameters. For an ODE, they fit the smoothed derivatives.
    front: Sequence[FrontEntry] = ()
    alternatives: Sequence[AlternativeEquation] = ()

    details: LawDetails = field(default_factory=LawDetails)
    remarks: Sequence[str] = ()
    outliers: Sequence[Outlier] = ()
    checks: Sequence[ValidationCheck] = ()
    next_measurement: SuggestedMeasurement | None = None

    # Only `fit` sets these.
    fixed_parameters: Sequence[Parameter] = ()
    rss: float | None = None

    # The template and the uncertainty are over the transformed columns, and the equations over the user's own.
    transform: ColumnTransform = field(default_factory=ColumnTransform)
    statement: Statement | None = None

    @property
    def equation(self) -> Equation:
        """The only equation, or that of the first group."""
        return self.equations[0].equation

    @property
    def rounded(self) -> str:
        return self.equations[0].rounded

    @property
    def written_template(self) -> str:
        """The template in the spelling that it came with, if it has one."""
        return self.details.spelling or self.template

    @property
    def uncertainty(self) -> Uncertainty | None:
        return self.equations[0].uncertainty

    @property
    def order(self) -> int:
        """For an ODE, of the derivative that the equations give."""
        return 1 if self.velocity is None else 2

    @property
    def varies_by_group(self) -> bool:
        return self.equations[0].group is not None

    @property
    def input_names(self) -> list[str]:
        """The variables that occur in any of the equations. Only a rate or an implicit equation holds its target."""
        names = dict.fromkeys(name for fitted in self.equations for name in fitted.equation.used_variables)
        return [name for name in names if not (self.is_implicit and name == self.target)]

    @property
    def is_implicit(self) -> bool:
        """Whether the target is on both sides of the equation, which is then solved for it."""
        return self.details.is_implicit

    @property
    def implicit_target(self) -> ImplicitTarget | None:
        return (
            find_implicit_target(self.target, self.uncertainty.ranges)
            if self.is_implicit and self.uncertainty
            else None
        )

    def evaluate_equation(self, fitted: FittedEquation, columns: Mapping[str, Array]) -> Array:
        """Return the value of `fitted`, one of the equations, at the inputs `columns`. An implicit one is solved."""
        return predict_target(fitted.equation, columns, self.implicit_target)

    @property
    def selected_index(self) -> int | None:
        """The index of `equation` on the front, or None if it is not there."""
        return next((index for index, entry in enumerate(self.front) if entry.equation == self.equation), None)

    @property
    def complexity(self) -> int:
        """As the search counted it, which is over the transformed columns."""
        index = self.selected_index
        return self.equation.complexity if index is None else self.front[index].complexity

    def find_outliers(self, y: Array, row_numbers: Indices) -> Mask:
        """Return which of the target values `y` are the outliers.

        `row_numbers` only breaks ties, since a file and a DataFrame of the same rows are numbered differently.
        """
        mask = np.zeros(len(y), bool)
        for outlier in self.outliers:
            indices = np.flatnonzero(np.isclose(y, outlier.value, rtol=1e-9, atol=0) & ~mask)
            if len(indices):
                mask[indices[np.abs(row_numbers[indices] - outlier.row).argmin()]] = True
        return mask

    def list_candidates(self) -> list[Equation]:
        """Return the equations of the front and the alternatives, shortest first, with their numbers fixed."""
        entries: list[FrontEntry | AlternativeEquation] = [*self.front, *self.alternatives]
        return [entry.equation.fix_numbers() for entry in sorted(entries, key=lambda entry: entry.complexity)]


def create_unassessed_law(target: str, entry: FrontEntry, reason: str) -> Law:
    """Return the front's `entry` for `target` as a law that has no diagnostics, for the given `reason`."""
    equations = [FittedEquation(entry.equation, entry.rounded)]
    return Law(target, equations, entry.equation.text(), (), "unassessed", reason, entry.nmse)


def list_parameters(
    equations: Sequence[FittedEquation], per_group_names: Collection[str] = (), units: Mapping[str, str] | None = None
) -> list[Parameter]:
    """Return the parameters of one law's `equations`, with `units`: shared ones once, `per_group_names` per group."""
    estimates = [(fitted.group, fitted.uncertainty.constants) for fitted in equations if fitted.uncertainty]
    return [
        Parameter(name, group if name in per_group_names else None, constants[name], (units or {}).get(name, ""))
        for name in (estimates[0][1] if estimates else ())
        for group, constants in (estimates if name in per_group_names else estimates[:1])
    ]
