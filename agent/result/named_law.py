"""Add to a law what the catalogue says of it."""

from collections.abc import Sequence
from dataclasses import replace

from lawsmith.agent.result.law import Law
from lawsmith.tools.selection.proposal import Proposal, ProposalOutcome


def add_law_notes(law: Law, proposal: Proposal | None) -> Law:
    """Return `law` with the name, meanings and units of `proposal`, if that is a named law."""
    if proposal is None or (notes := proposal.law_notes) is None:
        return law
    details = law.details.model_copy(update={"law_name": proposal.law_name, "parameter_meanings": dict(notes.meanings)})
    parameters = [replace(item, unit=notes.units.get(item.name, item.unit)) for item in law.parameters]
    statement = law.statement and replace(law.statement, units={**law.statement.units, **notes.units})
    return replace(law, details=details, parameters=parameters, statement=statement)


def get_law_quantities(proposal: Proposal | None) -> dict[str, str]:
    """Return the usual derived quantities of `proposal`, if that is a named law."""
    return dict(proposal.law_notes.quantities) if proposal and proposal.law_notes else {}


def format_refutations(outcomes: Sequence[ProposalOutcome]) -> list[str]:
    """Return a remark for each of `outcomes` that is the usual law for the columns, and is refuted."""
    return [
        f"The data refutes the usual law for these columns, {proposal.law_name}: {proposal.text}."
        for proposal, fate, *_ in outcomes
        if fate == "refuted" and proposal.law_notes and proposal.law_notes.is_expected
    ]
