"""What every workflow concludes about one target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lawsmith.tools.array_types import Mask
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.fitting.metrics import DISPLAY_DIGITS_ROW_COUNT, count_display_digits
from lawsmith.tools.selection.alternatives import AlternativeModel
from lawsmith.tools.selection.diagnostics import Diagnostics
from lawsmith.tools.selection.proposal import Proposal, ProposalOutcome
from lawsmith.tools.selection.verdict import assign_verdict
from lawsmith.tools.statistics.assessment import Alternative, Assessment, SuggestedMeasurement, Verdict
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.noise_model import NoiseModel


@dataclass(frozen=True, eq=False)
class ModelSelection:
    """For groups and ODEs, each `Scored` has the first group's constants, and its loss is an NMSE."""

    model: FittedModel
    diagnostics: Diagnostics
    selected: Scored
    pareto_front: Sequence[Scored] = ()  # shortest first
    alternatives: Sequence[AlternativeModel] = ()
    next_measurement: SuggestedMeasurement | None = None
    remarks: Sequence[str] = ()
    form_probability: float | None = None  # the posterior probability of the selected form
    proposal: Proposal | None = None  # from which the selected form came
    proposal_outcomes: Sequence[ProposalOutcome] = ()
    other_noise_models: Mapping[NoiseModel, float] = field(default_factory=dict)  # with their probabilities
    lacks_short_law: bool = False  # whether the equation is one of many approximations; see predictors/
    nmse: float | None = None  # of the predictions of a grouped or ODE model
    display_digits: int | None = None  # for all of its equations; None if each is rounded by its own error

    @property
    def verdict(self) -> Verdict:
        return assign_verdict(self.diagnostics)[0]

    @property
    def reason(self) -> str:
        return assign_verdict(self.diagnostics)[1]

    @property
    def outlier_mask(self) -> Mask:
        return ~self.model.inlier_mask

    @cached_property
    def assessment(self) -> Assessment:
        """The statistics of a single equation, as they are stored."""
        problem, diagnostics, alternatives = self.model.problem, self.diagnostics, []
        inliers = problem.select_rows(self.model.inlier_mask) if self.alternatives and diagnostics.outliers else problem
        for equation, complexity, odds, probability, proposal in self.alternatives:
            digits = count_display_digits(equation, inliers.sample_rows(DISPLAY_DIGITS_ROW_COUNT, 0))
            law_name = proposal.law_name if proposal else None
            alternatives.append(
                Alternative(equation.text(), equation.text(digits), complexity, odds, probability, law_name)
            )
        return Assessment(
            uncertainty=self.model.compute_uncertainty(),
            outliers=diagnostics.outliers,
            checks=list(diagnostics.checks),
            rivals=alternatives,
            next_measurement=self.next_measurement,
            remarks=list(self.remarks),
        )
