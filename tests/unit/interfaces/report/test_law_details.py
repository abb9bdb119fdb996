"""Form probabilities, names, proposals, quantities and comparisons in every layout."""

import html
import json
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

import lawsmith
from lawsmith.agent.result.law import AlternativeEquation
from lawsmith.agent.result.law_details import ComparedEquation, DerivedQuantity, LawDetails, ProposalFate
from lawsmith.agent.storage.result_format import dump_thread_result, load_thread_result
from lawsmith.report.formatting import describe_forms
from lawsmith.report.html import render_html_report
from lawsmith.report.terminal import format_for_llm, format_for_terminal
from lawsmith.result import create_view
from lawsmith.tools.data.table import read_table
from lawsmith.ui.result_views import build_result_view

X = np.tile(np.linspace(1, 9, 12), 2)
TABLE = read_table({"x": X, "site": np.repeat(["a", "b"], 12), "y": np.random.default_rng(0).normal(2.13 * X, 0.1)})
DETAILS = LawDetails(
    form_probability=0.42,
    law_name="Hooke <law>",
    proposals=[ProposalFate(text="a*x**3", source="hint", fate="refuted by the data", probability=1e-9)],
    quantities={
        "t_half": DerivedQuantity(value=12.3456, low=11.9012, high=12.8765, unit="min"),
        "EC90": DerivedQuantity(value=512.34, low=301.2, high=None),
    },
    comparison=[
        ComparedEquation(equation="k*x", aicc=-10.04, probability=0.77, parameter_count=1),
        ComparedEquation(equation="k*x + b", aicc=-7.61, probability=0.23, parameter_count=2, test="F = 0.1, p = 0.7"),
    ],
)


def store_and_load(result, **law_changes):
    changed = replace(result, laws=[replace(result.law, **law_changes)])
    return create_view(load_thread_result(json.loads(json.dumps(dump_thread_result(changed), default=str))))


@pytest.mark.parametrize(
    "options",
    [{"equation": "k*x"}, {"rounds": 0, "named_laws": False}, {"rounds": 0, "named_laws": False, "group": "site"}],
)
def test_details_are_stored_and_shown_everywhere(options):
    result = (lawsmith.fit if "equation" in options else lawsmith.discover)(TABLE, "y", **options)
    result = store_and_load(result, details=DETAILS)
    fields = result.to_dict()
    assert result.law.details == DETAILS == LawDetails(**fields)
    assert (result.form_probability, result.quantities["t_half"].low) == (0.42, fields["quantities"]["t_half"]["low"])

    console = Console(width=200, markup=False)
    with console.capture() as terminal:
        console.print(format_for_terminal(result))
    report = render_html_report(result, TABLE).decode()
    assert "Hooke <law>" not in report
    page = json.dumps(build_result_view(result, TABLE))
    expected = ["Hooke <law>", "not settled", "0.42", "refuted by the data", "< 0.01", "12.35", "11.90 to 12.88"]
    expected += ["300 to inf", "k*x + b", "2.4", "F = 0.1, p = 0.7"]
    for text in (terminal.get(), "\n".join(format_for_llm(result)), html.unescape(report), page):
        assert [part for part in expected if part not in text] == []


def test_alternatives_keep_their_probability_and_name():
    result = lawsmith.discover(TABLE, "y", rounds=0, named_laws=False)
    result = store_and_load(
        result, alternatives=[AlternativeEquation(result.front[0], "10.6", 2, 0.5, 0.21, "Constant")]
    )
    (fields,) = result.to_dict()["alternatives"]
    assert (fields["equation"], fields["probability"], fields["law_name"]) == (str(result.front[0]), 0.21, "Constant")
    assert "  0.21 | 10.6 | Constant" in format_for_llm(result)


@pytest.mark.parametrize(
    ("verdict", "probability", "expected"),
    [("supported", 0.95, [True]), ("supported", 0.6, [False]), ("approximate", 0.99, [False]), ("none", 0.99, [])],
)
def test_a_form_is_settled_only_if_it_is_probable_and_fits(verdict, probability, expected):
    result = lawsmith.fit(TABLE, "y", "k*x")
    law = replace(result.law, verdict=verdict, details=LawDetails(form_probability=probability))
    assert [status.is_settled for status in describe_forms(replace(result, laws=[law]))] == expected
