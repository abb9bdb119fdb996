"""Facts about a law that hold no equation to evaluate. Every field is a key of each stored layout and of `--json`."""

from typing import Self

from pydantic import BaseModel

from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics.fit_tests import HypothesisTest
from lawsmith.tools.statistics.input_effects import AccuracyGap, InputEffect

FATE_PHRASES = {
    "selected": "selected",
    "equivalent": "equivalent to the selected form",
    "alternative": "an alternative",
    "less_probable": "less probable",
    "refuted": "refuted by the data",
    "invalid": "undefined on the data, or against a constraint",
}


class ProposalFate(BaseModel, frozen=True):
    """The outcome in model selection of a hint, an LLM's hypothesis or a named law."""

    text: str  # as it was proposed
    source: str  # "hint", "llm" or "named_law"
    fate: str  # a short phrase, such as "selected" or "refuted by the data"
    probability: float | None = None
    law_name: str | None = None


class DerivedQuantity(BaseModel, frozen=True):
    """A function of the constants, with its 95% interval. None is a number that the data does not determine."""

    value: float | None
    low: float | None
    high: float | None
    stderr: float | None = None
    unit: str = ""
    expression: str = ""


class ComparedEquation(BaseModel, frozen=True):
    """One of several equations that were fitted to the same rows."""

    equation: str
    aicc: float | None  # None if there are too few rows for its constants
    probability: float  # the Akaike weight
    parameter_count: int
    rss: float | None = None
    law_name: str | None = None
    test: str = ""  # against the largest of the others that is a special case of it
    p_value: float | None = None  # of that test


class LawDetails(BaseModel, frozen=True):
    form_probability: float | None = None  # None if the user chose the form, and in results of version 0.2
    law_name: str | None = None
    spelling: str | None = None  # the template as the user, an LLM or the catalogue wrote it
    parameter_meanings: dict[str, str] = {}  # of a named law's constants
    proposals: list[ProposalFate] = []
    quantities: dict[str, DerivedQuantity] = {}
    comparison: list[ComparedEquation] = []  # best first
    residual_tests: dict[str, HypothesisTest] = {}  # of a fit: "lack_of_fit", "autocorrelation" and "chi_square"
    group_tests: dict[str, HypothesisTest] = {}  # of a global fit: whether each constant differs between the groups
    input_effects: list[InputEffect] = []  # where no short law explains the table; the most important first
    accuracy_gap: AccuracyGap | None = None  # likewise
    is_implicit: bool = False  # whether the target is on both sides of a fitted equation

    @classmethod
    def from_selection(cls, selection: ModelSelection) -> Self:
        """Return the probability, the name and the proposals' fates that `selection` gives."""
        proposals = [
            ProposalFate(
                text=proposal.text,
                source=proposal.source,
                fate=FATE_PHRASES[fate],
                probability=probability,
                law_name=proposal.law_name,
            )
            for proposal, fate, probability, _ in selection.proposal_outcomes
        ]
        law_name, spelling = (
            (selection.proposal.law_name, selection.proposal.text) if selection.proposal else (None, None)
        )
        return cls(
            form_probability=selection.form_probability, law_name=law_name, spelling=spelling, proposals=proposals
        )

    @classmethod
    def from_record(cls, record: "LawDetails") -> Self:
        """Return the details alone of `record`, which inherits them."""
        return cls(**{name: getattr(record, name) for name in cls.model_fields})
