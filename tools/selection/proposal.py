"""Forms that come from knowledge, and not from the search: hints, an LLM's hypotheses and named laws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.fit import Bounds

Source: TypeAlias = Literal["hint", "llm", "named_law"]
Fate: TypeAlias = Literal["selected", "equivalent", "alternative", "less_probable", "refuted", "invalid"]


class LawNotes(NamedTuple):
    """What the catalogue says of a named law, by the names of its constants. It has no part in the selection."""

    meanings: Mapping[str, str]
    units: Mapping[str, str]
    quantities: Mapping[str, str]  # name -> an expression in the constants
    is_expected: bool  # the headers or the description point to this law


@dataclass(frozen=True, eq=False)
class Proposal:
    """If it is selected, it keeps its written form and the names of its constants."""

    template: Equation  # with named constants, over the variables of the problem
    text: str  # as it was written
    source: Source
    prior_cost: float  # -2 log p(form | source), such as twice the log of the number of hints
    start: Mapping[str, float] = field(default_factory=dict)  # constants without a start get one from the data
    bounds: Bounds = field(default_factory=dict)
    law_name: str | None = None
    law_notes: LawNotes | None = None
    copied_fraction: float = 0.0  # of an LLM's hypothesis, that repeats equations which it was shown


class ProposalOutcome(NamedTuple):
    """`refuted` means that another form fits significantly better; `invalid`, undefined or against a constraint."""

    proposal: Proposal
    fate: Fate
    probability: float = 0.0  # of its form
    equation: Equation | None = None  # with its fitted constants; None if it is invalid

    @property
    def is_plausible(self) -> bool:
        """Whether it deserves a trial on all groups, or on a system's solution. A hint always does."""
        return self.proposal.source == "hint" or self.fate in ("selected", "equivalent", "alternative")

    @staticmethod
    def from_comparison(
        proposal: Proposal,
        equation: Equation,
        probability: float,
        *,
        is_refuted: bool,
        is_selected: bool,
        is_equivalent: bool = False,
        is_alternative: bool,
    ) -> "ProposalOutcome":
        """Return the outcome of a valid proposal. The first condition that holds decides its fate.

        Args:
            proposal: which was compared with the other forms.
            equation: its template with the fitted constants.
            probability: of its form. It is reported as 0 if the proposal is refuted.
            is_refuted: another form fits significantly better.
            is_selected: it is the selected equation.
            is_equivalent: it is the selected form, whichever spelling of that was selected.
            is_alternative: its form is among the reported alternatives.
        """
        if is_refuted:
            return ProposalOutcome(proposal, "refuted", 0.0, equation)
        fate: Fate = "less_probable"
        if is_selected:
            fate = "selected"
        elif is_equivalent:
            fate = "equivalent"
        elif is_alternative:
            fate = "alternative"
        return ProposalOutcome(proposal, fate, probability, equation)
