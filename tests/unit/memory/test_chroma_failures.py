"""A Chroma failure costs a run a note, and never its answer."""

import json
import subprocess
import sys
from contextlib import closing

import pandas as pd
import pytest

from lawsmith.memory.chroma_store import import_chroma
from lawsmith.memory.library import Library
from lawsmith.memory.structure import Structure
from lawsmith.tools.equation import parse


class RustPanic(BaseException):
    """Like pyo3's PanicException, it does not derive from Exception."""


@pytest.fixture
def wave():
    return Structure("wave", "", (parse("sin(x)", ("x",)),), 50.0)


def test_a_run_ends_with_its_answer_if_chroma_cannot_be_imported(hard, tmp_path):
    (tmp_path / ".env").write_text("NAME=value\n", encoding="utf-16")  # as PowerShell writes it
    pd.DataFrame(hard).to_csv(tmp_path / "hard.csv", index=False)
    command = [sys.executable, "-m", "lawsmith", "discover", "hard.csv", "--target", "y", "--rounds", "12", "--json"]
    record = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert record["rounds"] == 12 and record["structures"]
    assert sum("Chroma failed with UnicodeDecodeError" in note for note in record["notes"]) == 1


@pytest.mark.parametrize("error", [RuntimeError("Chroma requires sqlite3 >= 3.35.0"), RustPanic("index out of range")])
def test_a_library_works_without_chroma_and_leaves_the_shared_one_intact(wave, tmp_path, monkeypatch, error):
    def raise_error(*_):
        raise error

    with closing(Library(tmp_path)) as earlier:
        earlier.add_structure(wave)
    with monkeypatch.context() as patch:
        patch.setattr(import_chroma(), "PersistentClient", raise_error)
        with closing(Library(tmp_path)) as library:
            assert library.add_structure(wave)
            assert library.find_nearest(wave.snippets[0], 1) == []
    assert len(library.notes) == 3 and all(str(error).rstrip(".") in note for note in library.notes)
    with closing(Library(tmp_path)) as later:
        assert [structure.name for structure in later.structures] == ["wave"]


def test_a_client_that_cannot_be_closed_still_answers_queries(wave, monkeypatch):
    monkeypatch.delattr(import_chroma().api.client.Client, "close")  # as in chromadb 1.5.0
    with closing(Library()) as library:
        library.add_structure(wave)
        assert library.find_nearest(wave.snippets[0], 1) == [wave]
