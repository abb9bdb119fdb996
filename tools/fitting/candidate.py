"""A fitted equation with its scores."""

from dataclasses import dataclass

from lawsmith.tools.equation import Equation


@dataclass(frozen=True)
class Scored:
    """What a solver returns for each equation.

    Attributes:
        equation: the equation, with its constants fitted.
        loss: the weighted sum of squared residuals, scaled so that the best constant has 1. It is never below the
            precision of the data.
        complexity: the size of the equation's form.
    """

    equation: Equation
    loss: float
    complexity: int


@dataclass(frozen=True)
class Candidate(Scored):
    """An equation of the search, with what model selection ranks it by.

    Attributes:
        constant_count: the number of fitted constants.
        prior_cost: minus twice the log prior of its form.
        description_length: the prior cost plus the cost of the residuals, on the rows and weights of `loss`.
    """

    constant_count: int
    prior_cost: float
    description_length: float
