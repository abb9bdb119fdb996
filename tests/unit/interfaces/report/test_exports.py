"""Exported files, and what a failure leaves behind."""

import codecs
import re
import signal

import numpy as np
import pytest

import lawsmith
from lawsmith.report.exports import export_result
from lawsmith.report.output_files import write_new_file
from lawsmith.tools.data.table import read_table


@pytest.fixture
def table():
    x = np.linspace(1, 5, 12)
    return read_table({"c [µM]": x, "label": ["=1+1"] * 12, "y": 3.21987654 * np.exp(-0.43215678 * x) + 0.1234567})


def test_csv_has_a_byte_order_mark_and_no_formulas(table):
    contents = export_result(lawsmith.fit(table, "y", "a*c"), table, ".csv")
    assert contents.startswith(codecs.BOM_UTF8 + "c [µM],label,y,y_predicted,y_residual".encode())
    assert b",'=1+1," in contents


def test_the_latex_of_each_front_entry_has_the_digits_that_are_shown(table):
    result = lawsmith.discover(table, "y", rounds=0, named_laws=False)
    for index, entry in enumerate(result.record.front):
        latex = export_result(result.select_front_entry(index), table, ".tex").decode()
        assert all(digits in latex for digits in re.findall(r"\d+\.\d+", entry.rounded))


def test_a_report_that_cannot_be_rendered_leaves_no_file(table, tmp_path):
    with pytest.raises(lawsmith.InputError, match="no column"):
        lawsmith.write_report(lawsmith.fit(table, "y", "a*c"), {"y": [1, 2, 3]}, tmp_path / "new" / "law.html")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", [100, 100_000])  # within the write buffer, and beyond it
def test_a_write_that_fails_leaves_neither_file_nor_directory(tmp_path, size):
    resource = pytest.importorskip("resource")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(lawsmith.InputError, match=r"Cannot write law\.csv"):
            write_new_file(tmp_path / "new" / "deeper" / "law.csv", bytes(size))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not list(tmp_path.iterdir())
