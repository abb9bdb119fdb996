import json

import pytest

import lawsmith
from lawsmith.cli import main


def create_entry(name, text, score, variables=("S",), description="Made up."):
    snippets = [{"text": text, "variables": variables}]
    return {"name": name, "description": description, "score": score, "snippets": snippets}


SAMPLE = [create_entry("saturation", "S/(S + 2.5)", 80), create_entry("wave", "sin(3.1*t)", 90, ["t"], "Red \x1b[31m")]


@pytest.fixture
def run_library_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_library_command(*arguments, structures=None, format=1):
        if structures is not None:
            (tmp_path / "in.json").write_text(json.dumps({"format": format, "structures": structures}))
        status = main(["library", *arguments])
        out, error = capsys.readouterr()
        return out if status == 0 else f"exit {status}: {error}"

    return run_library_command


def test_list_show_and_search(run_library_command):
    run_library_command("import", "lib", "in.json", structures=SAMPLE)
    assert [line.split()[-1] for line in run_library_command("list", "lib").splitlines()] == [
        "name",
        "wave",
        "saturation",
    ]
    assert run_library_command("show", "lib", "1") == run_library_command("show", "lib", "wave")
    assert run_library_command("show", "lib", "1") == "wave (score 90 of 100)\nRed  [31m\n    sin(3.1*t)\n"
    assert run_library_command("search", "lib", "3*c/(c + 40)").splitlines()[1].endswith("saturation")
    assert run_library_command("search", "lib", "sin(2*x)").splitlines()[1].endswith("wave")
    assert run_library_command("show", "lib", "wav").startswith("exit 2")


def test_import_merges_by_name(run_library_command):
    run_library_command("import", "lib", "in.json", structures=SAMPLE)
    run_library_command(
        "import", "lib", "in.json", structures=[create_entry("saturation", "tanh(0.4*S)", 95, description="Later.")]
    )
    shown = run_library_command("show", "lib", "saturation").splitlines()
    assert shown[:2] == ["saturation (score 95 of 100)", "Made up."]
    assert len(shown) == 4


def test_what_a_run_learned_survives_export_and_import(run_library_command, hard, tmp_path):
    lawsmith.discover(hard, "y", rounds=3, library=tmp_path / "lib", initialiser=False)
    run_library_command("export", "lib", "out.json")
    run_library_command("import", "copy", "out.json")
    assert run_library_command("list", "copy") == run_library_command("list", "lib") != "There are no structures.\n"
    assert run_library_command("show", "copy", "1") == run_library_command("show", "lib", "1")
    assert "never overwrites" in run_library_command("export", "copy", "out.json")


@pytest.mark.parametrize(
    ("invalid_entry", "format", "message"),
    [
        (SAMPLE[0], 2, "format"),
        (create_entry("a", "__import__('os')", 50), 1, "cannot be read"),
        (create_entry("a", "S/(K + S)", 50), 1, "variables"),
        (create_entry("a", "sin(S)", 0), 1, "score"),
    ],
)
def test_a_bad_file_imports_nothing(run_library_command, tmp_path, invalid_entry, format, message):
    reply = run_library_command("import", "lib", "in.json", structures=[SAMPLE[1], invalid_entry], format=format)
    assert reply.startswith("exit 2")
    assert message in reply
    assert not (tmp_path / "lib").exists()


def test_a_mistyped_directory_is_not_made_a_library(run_library_command, tmp_path):
    assert "not a library" in run_library_command("list", "lbi")
    assert not list(tmp_path.iterdir())
