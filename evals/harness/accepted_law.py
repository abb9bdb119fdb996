"""A field's accepted law with free constants: fitted independently of the engine, and compared with an answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import leastsq

from lawsmith.evals.datasets.formula import Formula, parse_formula
from lawsmith.evals.datasets.real_tables import RealTable
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError

PROBE_COUNT = 200
START_COUNT = 8
MAX_EVALUATIONS = 1500
SAME_CURVE_NMSE = 1e-14
MAX_CONSTANT_RATIO = 1e3  # beyond this multiple of its value on the table, a constant only approaches a limit


@dataclass(frozen=True)
class AcceptedLaw:
    formula: Formula
    constants: Mapping[str, float]  # their values on the whole table
    is_fitted_on_log: bool

    @classmethod
    def from_table(cls, table: RealTable) -> Self:
        """Parse the law of `table`."""
        if not isinstance(table.law, str):
            raise InputError(f"{table.name} has no accepted law.")
        formula = parse_formula(table.law, [*table.inputs, *table.constants])
        return cls(formula, table.constants, table.fitted_on.startswith("log"))

    def predict(self, inputs: Mapping[str, Array], values: Array | None = None) -> Array:
        """Evaluate the law on `inputs`, with the constants `values` or else those of the whole table."""
        constants = self.constants if values is None else dict(zip(self.constants, values, strict=True))
        return self.formula({**inputs, **constants})

    def fit_constants(self, problem: Problem, use_log: bool) -> tuple[Array, float]:
        """Return the least-squares constants for `problem`, of the target's log if `use_log`, and their NMSE."""
        transform = np.log if use_log else np.asarray
        reference, y = np.array(list(self.constants.values())), transform(problem.y)
        scale = y.std() * (1 if problem.sigma is None else problem.sigma / problem.sigma.mean())

        def compute_residuals(ratios: Array) -> Array:
            residuals = (transform(self.predict(problem.inputs, ratios * reference)) - y) / scale
            return np.asarray(np.clip(np.nan_to_num(residuals, nan=1e3), -1e3, 1e3))

        rng, best = np.random.default_rng(0), (reference, np.inf)
        with np.errstate(all="ignore"):
            for attempt in range(START_COUNT):
                start = rng.lognormal(0, 0.5 * (attempt > 0), len(reference))
                ratios = leastsq(compute_residuals, start, full_output=True, xtol=1e-14, maxfev=MAX_EVALUATIONS)[0]
                nmse = float(np.mean(compute_residuals(ratios) ** 2))
                best = (ratios * reference, nmse) if nmse < best[1] else best
                if nmse <= SAME_CURVE_NMSE:
                    break
        return best

    def contains_equation(self, text: str, problem: Problem) -> bool:
        """Return True if the equation `text` is this law, or a special case of it, between the rows of `problem`.

        A constant is not counted as a special case, and nor is a limit, such as the line that K -> inf gives.
        """
        probes = draw_probes(problem)
        try:
            curve = parse_formula(text, problem.variables)(probes)
        except InputError:
            return False
        if not np.isfinite(curve).all() or np.ptp(curve) == 0:
            return False
        values, nmse = self.fit_constants(Problem(probes, curve), use_log=False)
        is_bounded = (np.abs(values) <= MAX_CONSTANT_RATIO * np.abs(list(self.constants.values()))).all()
        return bool(nmse <= SAME_CURVE_NMSE and is_bounded)


def draw_probes(problem: Problem) -> dict[str, Array]:
    """Return PROBE_COUNT points on the segments between random pairs of the rows of `problem`."""
    rng = np.random.default_rng(0)
    (first, second), fractions = rng.integers(problem.rows, size=(2, PROBE_COUNT)), rng.random(PROBE_COUNT)
    return {name: x[first] + fractions * (x[second] - x[first]) for name, x in problem.inputs.items()}
