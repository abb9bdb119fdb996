"""Seeded fuzzing of table detection. LAWSMITH_FUZZ=100 runs a hundred times as many trials."""

import csv
import io
import os
import random

import numpy as np
import pytest

from lawsmith import InputError
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.table import read_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TRIAL_FACTOR = int(os.environ.get("LAWSMITH_FUZZ", 1))

NAMES = ["x", "T", "m", "s", "n", "mean", "flow rate", "p [kPa]", "µ", "V (mV)", "E", "max", "a,b", "1/T", "%RH"]
CORRUPTIONS = [
    *"\"',;\t|#%\n\r .-e<0[]{}()/^:\0é",
    "\n\n",
    "NA",
    "inf",
    "1e999",
    "mean",
    "Total",
    "m**9**9**9",
    "±",
    "9" * 30,
]


def generate_table(rng):
    """Return the text of a random table in a random dialect, and its columns of numbers."""
    separator, mark = rng.choice([",.", ";,", ";.", "\t.", "\t,", " .", " ,", "|.", ",,"])
    row_count, scale = rng.randint(3, 12), 10.0 ** rng.randint(-1, 6)
    style = rng.choice(["{:.2f}", "{:.4f}", "{:.5e}", "{!r}", "{:.0f}"])
    names = rng.sample(NAMES, rng.randint(2, 4))
    cells = {name: [style.format(rng.uniform(-1, 3) * scale) for _ in range(row_count)] for name in names}
    if rng.random() < 0.3:
        cells[rng.choice(names)][rng.randrange(row_count)] = "NaN"
    columns = [[name, *(cell.replace(".", mark) for cell in column)] for name, column in cells.items()]
    if rng.random() < 0.4:
        labels = [rng.choice(["a", "Run 7", "2024-01-02", "12:30", "B2", "yes"]) for _ in range(row_count)]
        columns.insert(rng.randint(0, len(columns)), ["label", *labels])
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(zip(*columns, strict=True))
    lines = text.getvalue().splitlines()
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randint(2, len(lines)), rng.choice(["", "# refilled at 12, by hand", "   "]))
    preamble = rng.choice(
        [[], [], ["Results of the third run, 2024"], [f"Gain{separator}10", ""], ["# one", "# 1 2 3"]]
    )
    footer = rng.choice([[], [], ["", "Measured twice, in May."], ["END"]])
    return rng.choice(["\n", "\r\n"]).join([*preamble, *lines, *footer]), cells


def test_a_table_in_any_dialect_is_read_correctly(tmp_path):
    for seed in range(100 * TRIAL_FACTOR):
        text, cells = generate_table(random.Random(seed))
        (tmp_path / "table").write_bytes(text.encode())
        table = read_table(tmp_path / "table")
        for name, column in cells.items():
            assert name in table.names, text
            np.testing.assert_array_equal(table.get_numbers(name), np.array(column, float), text)


def test_a_corrupted_file_gives_a_problem_or_an_input_error(tmp_path):
    outcomes = set()
    for seed in range(100 * TRIAL_FACTOR):
        rng = random.Random(seed)
        text = generate_table(rng)[0][: rng.choice([15, 50, None])]
        for _ in range(rng.choice([1, 3, 20])):
            index = rng.randint(0, len(text))
            text = text[:index] + rng.choice(CORRUPTIONS) + text[index + rng.randrange(8) :]
        (tmp_path / "table").write_bytes(text.encode())
        try:
            table = read_table(tmp_path / "table")
            problem = load_dataset(table, [*table.names, "y"][-2 if table.names else -1]).problem
        except InputError:
            outcomes.add("rejected")
            continue
        assert np.isfinite([problem.y, *problem.inputs.values()]).all(), text
        assert (np.diff(problem.source_rows) > 0).all(), text
        outcomes.add("read")
    assert outcomes == {"read", "rejected"}
