"""The constraints as the user gave them, before they are parsed and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ConstraintSpec:
    """Each field is the option of the same name. Columns are identified by their names in equations."""

    units: Mapping[str, str] = field(default_factory=dict)
    dimensionless_constants: bool = False
    constants: Mapping[str, str | float] = field(default_factory=dict)  # each a number, with or without a unit
    derived: Mapping[str, str] = field(default_factory=dict)
    functions: Mapping[str, str] = field(default_factory=dict)  # signature -> body
    operators: Sequence[str] | None = None
    max_complexity: int | None = None
    template: str | None = None
    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)
    positive: bool = False
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    points: Sequence[Mapping[str, float]] = ()

    def describe_constraints(self) -> list[str]:
        """Return a clause for each constraint that is set, for a prompt or an error message."""
        clauses = {
            "its units balance with constants that are pure numbers": self.dimensionless_constants,
            f"its operators are {' '.join(self.operators or ())}": self.operators is not None,
            f"its complexity is at most {self.max_complexity}": self.max_complexity,
            f"it has the form {self.template}": self.template,
            "it is never negative": self.positive,
            f"it never falls with {', '.join(self.increasing)}": self.increasing,
            f"it never rises with {', '.join(self.decreasing)}": self.decreasing,
        }
        points = (", ".join(f"{name} = {value:g}" for name, value in point.items()) for point in self.points)
        return [
            *(clause for clause, is_set in clauses.items() if is_set),
            *(f"it passes through {point}" for point in points),
        ]
