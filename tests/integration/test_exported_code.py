"""Exported code computes what `predict` does, as judged by Python, a C compiler, LibreOffice and TeX."""

import csv
import ctypes
import html
import re
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest

import lawsmith
from lawsmith.agent.result.prediction import evaluate_equation
from lawsmith.report.exports import export_result
from lawsmith.tools.data.table import read_table
from lawsmith.tools.equation import parse
from lawsmith.tools.equation.export.markup import format_latex
from lawsmith.tools.equation.export.source_code import (
    ExportedFunction,
    format_c,
    format_python,
    format_spreadsheet_formula,
)
from lawsmith.tools.equation.operators import OPERATORS

# One call of every operator, so that a new one is tested in every language.
OPERATOR_TEXTS = [
    f"{op.name}({'2 + atan(a)' if op.is_optional else 'a/9'}{'' if op.bound is None else ', 0.5'})"
    for op in OPERATORS.values()
    if op.arity == 1 and op.c_code is not None
]
PYTHON_ONLY_TEXTS = ["lambertw(a/9)", "voigt(a, 2, 0.5)"]
TEXTS = [
    *OPERATOR_TEXTS,
    "where(a < 3, 2*a, sqrt(a))",
    "2.97e-19*a**3",
    "-a**2 + a**(1/3)",
    "a**(-2)",
    "exp(-1/a)",
    "a**a",
    "1/(1 + 2/a)",
]
INTEGERS = np.array([-8, 0, 3, 57_909_050])


def require_program(name):
    return pytest.mark.skipif(shutil.which(name) is None, reason=f"{name} is not installed")


def compute_expected(text, values):
    return evaluate_equation(parse(text, ("a",)), {"a": values}, len(values))


def load_python_function(equation, descriptions=None):
    namespace = {}
    exec(format_python(ExportedFunction("predict", equation, descriptions or {})), namespace)
    return namespace["predict"]


@pytest.mark.parametrize("text", TEXTS + PYTHON_ONLY_TEXTS)
def test_python_equals_predict_on_integer_arrays_lists_and_scalars(text):
    predict, expected = load_python_function(parse(text, ("a",))), compute_expected(text, INTEGERS)
    np.testing.assert_array_equal(predict(INTEGERS), expected)
    np.testing.assert_array_equal(predict(INTEGERS.tolist()), expected)
    np.testing.assert_allclose([predict(value) for value in INTEGERS.tolist()], expected, rtol=1e-14)


def test_python_tolerates_any_column_name_and_header():
    predict = load_python_function(parse("np*value + float", ("np", "value", "float")), {"np": "line\nraise"})
    assert predict(2, 3, 4) == 10 and isinstance(predict(2, 3, 4), float)


def test_python_calls_a_function_that_has_the_name_of_an_input():
    assert load_python_function(parse("gamma(gamma) + special", ("gamma", "special")))(4, 1) == pytest.approx(7)


@pytest.mark.parametrize("text", PYTHON_ONLY_TEXTS)
def test_a_language_that_lacks_a_function_is_refused_and_omitted_from_the_report(text):
    table = {"a": np.arange(1.0, 9), "y": 2 * compute_expected(text, np.arange(1.0, 9))}
    result = lawsmith.fit(table, "y", f"k*{text}")
    with pytest.raises(lawsmith.InputError, match=text.partition("(")[0]):
        export_result(result, read_table(table), ".c")
    page = export_result(result, read_table(table), ".html").decode()
    assert "scipy.special" in page and "math.h" not in page


@require_program("cc")
def test_c_equals_predict(tmp_path):
    functions = [
        ExportedFunction(f"f{index}", parse(re.sub(r"\ba\b", "int", text), ("int",)), {"int": "ends in \\"})
        for index, text in enumerate(TEXTS)
    ]
    (tmp_path / "law.c").write_text(format_c(*functions))
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "law.so", "law.c", "-lm"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "law.so"))
    for function, text in zip(functions, TEXTS, strict=True):
        compiled = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((function.name, library))
        actual = [compiled(value) for value in INTEGERS.tolist()]
        np.testing.assert_allclose(actual, compute_expected(text, INTEGERS), rtol=1e-13, err_msg=text)


def extract_spreadsheet_listing(result, path):
    """Return the formula of the report on the table at `path`, and the text that precedes it."""
    page = html.unescape(export_result(result, read_table(path), ".html").decode())
    remark, formula = re.search(r"Spreadsheet(.*?)>(=[^<]*)<", page, re.DOTALL).groups()
    return formula.strip(), remark


@require_program("soffice")
def test_spreadsheet_formulas_equal_predict_in_libreoffice(tmp_path):
    workbook, x, z = openpyxl.Workbook(), np.arange(1.0, 9), np.arange(8.0) % 3 + 2
    sheet = workbook.active
    for row_number, row in enumerate([("x", "z", "y"), *zip(x, z, 3 * x**2 / z, strict=True)], 2):
        for letter, value in zip("BDE", row, strict=True):  # the table begins at B2, and C is a spacer
            sheet[f"{letter}{row_number}"] = value
    workbook.save(tmp_path / "table.xlsx")
    result = lawsmith.fit(tmp_path / "table.xlsx", "y", "a*x**2/z")
    sheet["G1"] = extract_spreadsheet_listing(result, tmp_path / "table.xlsx")[0]
    for row_number, text in enumerate(TEXTS, 2):
        formula = format_spreadsheet_formula(parse(text, ("a",)), {"a": "B5"})
        sheet[f"G{row_number}"] = formula.replace("GAMMA(", "_xlfn.GAMMA(")  # how a file stores what is typed
    workbook.save(tmp_path / "formulas.xlsx")

    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(["soffice", profile, "--headless", "--convert-to", "csv", "formulas.xlsx"], cwd=tmp_path, check=True)
    actual = [float(row[6]) for row in csv.reader((tmp_path / "formulas.csv").read_text().splitlines())]
    assert actual == pytest.approx([1.5, *(compute_expected(text, x[2:3])[0] for text in TEXTS)], rel=1e-9)


def test_spreadsheet_formula_does_not_refer_to_a_cell_that_is_not_the_number(tmp_path):
    (tmp_path / "table.csv").write_text(
        "x,U,y\n" + "".join(f"{n},{n % 3 + 1} mV,{n * (n % 3 + 1)}\n" for n in range(9))
    )
    result = lawsmith.fit(tmp_path / "table.csv", "y", "x*U + c", fixed={"c": 1})
    formula, remark = extract_spreadsheet_listing(result, tmp_path / "table.csv")
    assert formula == "=1 + A2*E2" and "Put U in E2" in remark


def test_latex_of_every_front_entry_has_the_digits_shown():
    x = np.linspace(1000, 1001, 40)
    table = read_table({"x": x, "y": np.cos(3 * (x - 1000)) + np.random.default_rng(0).normal(0, 0.01, 40)})
    result = lawsmith.discover(table, "y", rounds=1, jobs=1, named_laws=False)
    assert any(re.search(r"[\d.]{8}", entry.rounded) for entry in result.record.front)
    for index, entry in enumerate(result.record.front):
        exported = export_result(result.select_front_entry(index), table, ".tex").decode()
        assert exported == f"\\[ {format_latex(entry.rounded, 'y')} \\]\n"


@require_program("latex")
def test_latex_compiles_without_packages(tmp_path):
    names = ("T_K", "Δp_kPa", "lambda_", "μ0", "température", "Å", "Omicron_upsilon", "x_1_2", "_", "ħ", "Ω_m")
    texts = [parse(text, ("a",)).text(4) for text in TEXTS] + [f"1.5e-07*{name}**2/{name}**{name}" for name in names]
    lines = [
        format_latex(text, names[index % len(names)], "t" if index % 2 else None) for index, text in enumerate(texts)
    ]
    body = "".join(f"\\[ {line} \\]\n" for line in lines)
    (tmp_path / "laws.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}\n")
    run = subprocess.run(["latex", "-halt-on-error", "laws.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert run.returncode == 0, run.stdout.decode(errors="replace")
    assert b"Missing character" not in (tmp_path / "laws.log").read_bytes()
