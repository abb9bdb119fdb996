"""The manual's examples, run as a reader would: a page's blocks in order, in a directory that holds `examples`.

Every `python` block runs, and every `lawsmith` or `python` line of an `sh` block. A fence marked `skip` does not.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from types import ModuleType

import pytest
from repository import ROOT

from lawsmith.cli import main

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def list_code_blocks(page):
    """Return each fenced block's language tag, first line number and code."""
    text = page.read_text(encoding="utf-8")
    return [(m[1], text.count("\n", 0, m.start(2)), textwrap.dedent(m[2])) for m in FENCE.finditer(text)]


def run_command(line, monkeypatch):
    """Return the exit status of `line`. It runs in this process, to save the imports, unless it needs a shell."""
    if re.search(r"[|<>&;$]", re.sub(r"'[^']*'|#.*", "", line)):
        if os.name == "nt":
            pytest.skip("needs a POSIX shell")
        prelude = 'python() { "$0" "$@"; }; lawsmith() { python -m lawsmith "$@"; }; set -o pipefail; '
        return subprocess.run(["bash", "-c", prelude + line, sys.executable]).returncode
    program, *arguments = shlex.split(line, comments=True)
    try:
        if program == "lawsmith":
            return main(arguments)
        as_module = arguments[0] == "-m"
        monkeypatch.setattr(sys, "argv", arguments[as_module:])
        (runpy.run_module if as_module else runpy.run_path)(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        return stop.code or 0
    return 0


@for_each_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    script = ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", script)
    for mark, first_line, code in list_code_blocks(page):
        if mark == "python":
            exec(compile("\n" * first_line + code, page, "exec"), vars(script))
        elif mark == "sh":
            for line in re.findall(r"(?m)^(?:.*\| *)?(?:lawsmith|python) .*", code.replace("\\\n", " ")):
                assert run_command(line, monkeypatch) == 0, line


@for_each_page
def test_link_targets_exist(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    links = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
