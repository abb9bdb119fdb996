"""Figures for a paper."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lawsmith
from lawsmith.cli import main
from lawsmith.report.panels import Axis

HILL_EQUATION = "top/(1 + dose/ic50)"


@pytest.fixture
def doses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dose = np.repeat([0, *np.geomspace(0.01, 100, 9)], 2)
    response = np.random.default_rng(0).normal(100 / (1 + dose / 1.5), 2)
    pd.DataFrame({"dose [µM]": dose, "response [%]": response, "sd": 2}).to_csv("doses.csv", index=False)
    return "doses.csv"


def test_an_svg_has_editable_text_with_units_a_legend_and_a_tick_for_the_zero_dose(doses):
    assert main(["fit", doses, "--target=response", f"--equation={HILL_EQUATION}", "--sigma=sd", "--figure=a.svg"]) == 0
    svg = Path("a.svg").read_text(encoding="utf-8")
    texts = {"dose [µM]", "response [%]", "residual", "measured ± SD", "95% confidence", "95% prediction"}
    assert {*texts, "0.01", "0.1"} <= set(drawn := re.findall(r">([^<>]+)</text>", svg))
    assert drawn[drawn.index("0.01") - 1] == "0"


def test_a_pdf_embeds_truetype_fonts_and_a_bad_name_is_rejected(doses):
    fitted = lawsmith.fit(doses, "response", HILL_EQUATION)
    pdf = lawsmith.write_figure(fitted, doses, "a.pdf", x_scale="linear", residuals=False).read_bytes()
    assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Type3" not in pdf
    for name, message in [("a.pdf", "never overwrites"), ("a.jpg", ".svg, .pdf, .png")]:
        with pytest.raises(lawsmith.InputError, match=message):
            lawsmith.write_figure(fitted, doses, name)


@pytest.mark.parametrize(
    ("values", "is_logarithmic", "threshold"),
    [
        ([0, 0.03, 0.1, 0.3, 1, 3, 10, 30], True, 0.01),
        ([0.03, 0.1, 0.3, 1, 3, 10, 30], True, None),
        ([0, 0.25, 0.5, 1, 2, 4, 8, 12, 24], False, None),
        (range(1000), False, None),
        ([-1, 0.01, 0.1, 1, 10, 100], False, None),
    ],
)
def test_only_a_dilution_series_with_a_zero_gets_a_logarithmic_axis_with_room_for_it(values, is_logarithmic, threshold):
    axis = Axis("x", np.array(values, float))
    assert (axis.is_logarithmic, axis.linear_threshold) == (is_logarithmic, pytest.approx(threshold))
    assert axis.create_grid()[[0, -1]] == pytest.approx([min(values), max(values)])
