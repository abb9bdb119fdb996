"""A law's name, as `find_laws` gives it, is a valid template of `fit_constants`."""

import numpy as np
import pytest

from lawsmith.toolkit import Toolkit, Workspace
from lawsmith.toolkit.equation_tools import fit_constants

HOST_LAWS = """
["house isotherm"]
formula = "y = capacity*x/(half + x)"
variables = { y = {}, x = {} }
parameters = { capacity = {}, half = {} }
"""


@pytest.mark.parametrize("name", ["Langmuir isotherm", "house isotherm"])
def test_fit_constants_accepts_the_name_of_a_built_in_law_or_of_a_law_of_the_host(name, tmp_path):
    (laws_file := tmp_path / "laws.toml").write_text(HOST_LAWS, encoding="utf-8")
    pressure = np.linspace(0.5, 10, 20)
    uptake = 3 * pressure / (2 + pressure) + np.random.default_rng(0).normal(0, 0.01, 20)
    workspace = Workspace({"gas": {"pressure": pressure, "uptake": uptake}})
    arguments = {"table": "gas", "target": "uptake", "template": name, "compare_with": ["a*pressure + b"]}

    reply = Toolkit(options={"laws": [laws_file]}).run(fit_constants, workspace, arguments)

    assert reply.artifact["law_name"] == name
    assert reply.artifact["nmse"] < 1e-3
