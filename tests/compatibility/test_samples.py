"""Files that earlier versions wrote. They are never regenerated."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import lawsmith
from lawsmith.chat import Thread
from lawsmith.cli import main
from lawsmith.memory.json_export import import_structures
from lawsmith.memory.shared_library import read_shared_library
from lawsmith.tools.data.table import read_table


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "samples", tmp_path / "samples"))


def test_stored_result_loads_and_predicts():
    result = lawsmith.load("run-1")
    assert result.record == lawsmith.resume("run-1").record
    assert result.predict("assay.csv") == pytest.approx(read_table("assay.csv").get_numbers("v"), rel=0.1)


def test_run_of_another_version_resumes_from_its_equations():
    before = lawsmith.load("resumable-1").record
    after = lawsmith.resume("resumable-1", rounds=1, table="assay.csv").record
    assert (after.rounds, after.history[0]) == (before.rounds + 1, before.history[0])
    assert min(entry.nmse for entry in after.front) < 1.05 * before.nmse


def test_stored_study_predicts_each_group():
    """The sample was fitted to 2*x**2 and 3*x**2, with 1% noise."""
    predicted = lawsmith.load("study-1").predict({"x": [2.0, 2.0], "sample": ["a", "b"]})
    assert predicted == pytest.approx([8, 12], rel=0.02)


def test_stored_library_equals_its_export():
    def summarise_structures(structures):
        return {
            structure.name: (structure.description, structure.score, {s.text() for s in structure.snippets})
            for structure in structures
        }

    exported = import_structures(Path("export-1.json").read_bytes())
    assert summarise_structures(read_shared_library(Path("library-1")).values()) == summarise_structures(exported) != {}


@pytest.mark.parametrize(
    ("change", "message"),
    [("UPDATE collections SET name = 'structures-2'", "has format 2"), ("DROP TABLE embedding_metadata", "damaged")],
)
def test_newer_or_damaged_library_is_rejected_and_unchanged(change, message, capsys):
    database = Path("library-1/chroma.sqlite3")
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute(change)
    before = database.read_bytes()
    assert main(["library", "import", "library-1", "export-1.json"]) == 2
    assert message in capsys.readouterr().err
    with pytest.raises(lawsmith.InputError, match=message):
        lawsmith.discover("assay.csv", "v", rounds=1, library="library-1")
    assert database.read_bytes() == before


def test_stored_thread_opens_with_every_kind_of_result():
    thread = Thread.resume(Path("thread-1"))
    thread.close()
    results = [stored.result for stored in thread.workspace.results.values()]
    assert [type(result).__name__ for result in results] == ["FitResult"] * 2 + ["Result"] + ["Study"] * 3
    point = {"t [ms]": [1000.0], "x": [0.5], "v": [0.25], "site": ["e"]}
    expected = [0.5403, 2, 2, 8, 0.25, -0.5, 0.5403, 2]
    assert [value for result in results for value in result.predict(point).flat] == pytest.approx(expected, rel=0.01)
    assert results[0].fixed == {"w": 1} and results[1].constants["a"].stderr == float("inf")
