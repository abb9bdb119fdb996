"""The HTML report, and the code in it."""

import html
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import lawsmith
from lawsmith.cli import main

PRECEDENCE_EQUATION = (
    "-x^2 + a*abs(x - 9)^(1/3)/(2 - log(double)) + b*min(x, 2)*sign(x - 3) + cbrt(1 - x)/3e-1 - atan(x)/x/7"
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def render_report(result, table):
    return lawsmith.write_report(result, table, "law.html").read_text(encoding="utf-8")


def extract_code(page, language):
    return html.unescape(re.search(f'data-language="{language}">(.*?)</pre>', page, re.DOTALL)[1])


def list_headings(page):
    return re.findall("<h2>(.*?)</h2>", page)


@pytest.fixture
def precedence_report():
    """Return a report, the inputs of its table's first row, and the prediction for that row."""
    x, double, y = np.random.default_rng(0).uniform(1.5, 5, (3, 20))
    table = {"y": y, "x": x, "double": double}
    fitted = lawsmith.fit(table, "y", PRECEDENCE_EQUATION)
    return (
        render_report(fitted, table),
        (float(x[0]), float(double[0])),
        pytest.approx(fitted.predict(table)[0], rel=1e-12),
    )


def test_the_python_and_the_spreadsheet_formula_predict_as_the_result_does(precedence_report):
    page, (x, double), expected = precedence_report
    exec(extract_code(page, "Python"), names := {})
    assert names["predict"](x=x, double=double) == expected
    formula = extract_code(page, "Spreadsheet")
    assert formula.startswith("=") and not re.search(r"\^|\*\*", formula)
    sheet = {"POWER": pow, "ABS": abs, "MIN": min, "LN": np.log, "SIGN": np.sign, "ATAN": np.arctan}
    assert eval(formula[1:], {"B2": x, "C2": double, **sheet}) == expected


@pytest.mark.skipif(not shutil.which("cc"), reason="There is no C compiler")
def test_the_c_predicts_as_the_result_does(precedence_report, tmp_path):
    page, (x, double), expected = precedence_report
    call = f'#include <stdio.h>\nint main(void) {{ printf("%.17g", predict({x}, {double})); }}\n'
    (tmp_path / "law.c").write_text(extract_code(page, "C") + call, encoding="utf-8")
    subprocess.run(["cc", "-Wall", "-Werror", "law.c", "-lm", "-o", "law"], check=True)
    assert float(subprocess.check_output(tmp_path / "law")) == expected


def test_a_report_is_self_contained_escapes_headers_and_never_overwrites(capsys, tmp_path):
    rng = np.random.default_rng(0)
    x, header = np.linspace(1, 9, 40), "</title><script src=//elsewhere.example/a></script>"
    y = 2.7 * np.exp(-0.43 * x) + rng.normal(0, 0.01, 40)
    y[11] += 1
    pd.DataFrame({"x": x, header: y}).to_csv("table.csv", index=False)
    assert main(["discover", "table.csv", "--target", header, "--rounds", "1", "--no-named-laws", "--out", "run"]) == 0
    assert main(["report", "run"]) == 0
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert html.escape(header) in page
    assert not re.search(r'<(script|link)|src="(?!data:)|url\(|@import', page)
    assert {"Fit and residuals", "Constants", "Pareto front", "How it was found", "Code to paste"} <= set(
        list_headings(page)
    )
    assert page.count("measured, outlier") == page.count("95% prediction") == 2  # in the fit and in the residuals
    record = lawsmith.load("run").record
    selected = next(entry for entry in record.front if entry.equation == record.equation)
    assert selected.kept_nmse < selected.nmse / 50 and f"<td>{selected.kept_nmse:.2e}</td>" in page
    capsys.readouterr()
    assert main(["report", "run"]) == 2
    assert main(["discover", "table.csv", "--target", header, "--report", "run/report.html", "--out", "other"]) == 2
    assert capsys.readouterr().err.count("never overwrites") == 2
    assert (tmp_path / "run" / "report.html").read_text(encoding="utf-8") == page


def test_groups_get_a_function_and_a_colour_each():
    x, site = np.tile(np.linspace(1, 5, 15), 2), np.repeat(["north", "east"], 15)
    table = {"x": x, "site": site, "y": np.where(site == "north", 2.3, 4.1) * x**2}
    page = render_report(lawsmith.discover(table, "y", group="site", rounds=0, named_laws=False), table)
    exec(extract_code(page, "Python"), names := {})
    legend = re.search(r'alt="y against x: (.*?), equation', page)[1].split(", ")
    predictions = {label: names[f"predict_{number}"](2.0) for number, label in enumerate(legend, 1)}
    assert predictions == pytest.approx({"north": 9.2, "east": 16.4})


def test_a_system_is_written_as_rates():
    t = np.linspace(0, 6, 80)
    table = {"t [s]": t, "x [m]": np.cos(1.3 * t), "v [m/s]": -1.3 * np.sin(1.3 * t)}
    study = lawsmith.discover(table, ode="t", rounds=0, named_laws=False)
    assert [constant.unit for constant in study.record.forms[1].constants] == ["1/s**2"]
    page = render_report(study, table)
    exec(extract_code(page, "Python"), names := {})
    assert names["predict_v_m_s"](x_m=1.0) == pytest.approx(-1.69, rel=1e-3)
    assert "x in m, t in s, v in m/s" in page
    assert extract_code(page, "LaTeX").startswith(r"\frac{\mathrm{d} x}{\mathrm{d} t} =")
    assert "Pareto front for dv_m_s/dt_s" in list_headings(page)


@pytest.mark.parametrize(
    ("scale", "cells"),
    [
        (1, ["2.14", "0.12", "1.76 to 2.52"]),
        (1e4, ["21400", "1200", "17600 to 25200"]),
        (1e8, ["2.14e+08", "0.12e+08", "1.76e+08 to 2.52e+08"]),
        (1e-9, ["2.14e-09", "0.12e-09", "1.76e-09 to 2.52e-09"]),
    ],
)
def test_a_constant_and_its_error_end_on_the_same_digit(scale, cells):
    table = {"x": [-1, 1, -1, 1], "y": scale * (2.14 * np.array([-1, 1, -1, 1]) + 0.207)}
    page = render_report(lawsmith.fit(table, "y", "a*x"), table)
    assert "<td>{}</td><td>\N{PLUS-MINUS SIGN} {}</td><td>{}</td>".format(*cells) in page
