import re
import runpy
import sys

import pytest
from repository import EXAMPLES


def test_the_tunnelling_speed(capsys):
    runpy.run_path(str(EXAMPLES / "tunnelling.py"))
    printed = capsys.readouterr().out
    assert re.search(r"alone: v_km_s = 6[78]\d\d\*sqrt\(abs\(Delta_meV\)\) \(supported\)", printed)
    assert re.search(r"v_SI = 1\.41\d*\*sqrt\(abs\(Delta_SI\)/m\)", printed)


def test_the_dimer_needs_no_file(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["microwave_dimer.py", "--rounds", "2"])
    runpy.run_path(str(EXAMPLES / "microwave_dimer.py"))
    printed = capsys.readouterr().out
    assert printed.startswith("Simulated rows")
    scores = [float(score) for score in re.findall(r"authors' law: (\S+)", printed)]
    assert scores == pytest.approx([1, 1], abs=0.01)
