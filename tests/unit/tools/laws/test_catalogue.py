import numpy as np
import pytest

from lawsmith import InputError
from lawsmith.cli import main
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.laws.catalogue import check_law, find_law, load_laws
from lawsmith.tools.laws.instance import LawInstance
from lawsmith.tools.laws.law_fit import LawFitter
from lawsmith.tools.laws.named_law import replace_symbols
from lawsmith.tools.laws.prior import Assignment, Column

LAWS = load_laws()
FIELDS = sorted({law.field for law in LAWS})
ROW_COUNT = 60

USER_LAW = """
[widget-wear]
formula = "w = a*n/(1 + b*sqrt(n))"
variables.w = { keywords = ["wear"] }
variables.n = { quantity = "count" }
parameters.a = { meaning = "initial wear", sign = "positive" }
parameters.b = {}
derived.crossover = "1/b^2"
"""


def generate_inputs(law):
    rng = np.random.default_rng(0)
    ranges = {name: law.variables[name].example for name in law.inputs}
    return {
        name: np.exp(rng.uniform(*np.log([low, high]), ROW_COUNT))
        if high > 50 * low > 0
        else rng.uniform(low, high, ROW_COUNT)
        for name, (low, high) in ranges.items()
    }


def get_example_values(law):
    return {name: parameter.example for name, parameter in law.parameters.items()}


def test_catalogue_has_hundreds_of_laws_with_distinct_names():
    assert len(LAWS) >= 400
    for law in LAWS[::7]:
        assert find_law(law.name.upper(), LAWS) is law
    names = [name.casefold() for law in LAWS for name in (law.name, *law.aliases)]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("field", FIELDS)
def test_each_law_recovers_its_parameters_without_a_start(field):
    for law in (law for law in LAWS if law.field == field):
        check_law(law)
        inputs, expected = generate_inputs(law), get_example_values(law)
        y = parse(law.expression, law.inputs)(inputs | expected)
        fitter = LawFitter(Problem(inputs, y, "target"), np.abs(y) + 0.01 * np.abs(y).max(), seed=0, thorough=True)
        assignment = Assignment(law, tuple(map(Column, law.inputs)), prior=1.0, context_factor=1.0)
        match = fitter.fit_law(LawInstance.from_assignment(assignment, "target", law.inputs))
        assert match is not None, law.name
        assert fitter.normalize_parameters(match).values == pytest.approx(expected, rel=1e-3, abs=0), law.name


@pytest.mark.parametrize("field", FIELDS)
def test_dimensions_rescale_each_law_with_its_target(field):
    for law in (law for law in LAWS if law.field == field and law.has_amplitude and not law.state):
        inputs, values = generate_inputs(law), get_example_values(law)
        scales = dict.fromkeys([*law.variables, *law.constants], "1") | {law.target: "3"}
        rescaled = {
            name: values[name] * float(parse(replace_symbols(parameter.dimension, scales), ())(values))
            for name, parameter in law.parameters.items()
        }
        template = parse(law.expression, law.inputs)
        assert template(inputs | rescaled) == pytest.approx(3 * template(inputs | values), rel=1e-6), law.name


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["list", "rheology"], "Herschel-Bulkley (rheology): tau = tau0 + K*g^n"),
        (["show", "michaelis", "menten"], "Km: Michaelis constant; positive; in the unit of S"),
        (["show", "4PL"], "EC90 = EC50*9^(1/h)"),
        (["search", "enzyme", "inhibitor"], "competitive inhibition"),
        (["search", "a*x/(b + x)"], "Michaelis-Menten"),
    ],
)
def test_laws_command(arguments, expected, capsys):
    assert main(["laws", *arguments]) == 0
    assert expected in capsys.readouterr().out


def test_misspelled_name_gets_a_suggestion(capsys):
    assert main(["laws", "show", "Michelis-Menton"]) == 2
    assert "Did you mean 'Michaelis-Menten'" in capsys.readouterr().err


def test_user_file_adds_a_law(tmp_path):
    (path := tmp_path / "mine.toml").write_text(USER_LAW, encoding="utf-8-sig")
    law = find_law("Widget wear", load_laws([path]))
    assert (law.field, law.inputs, law.derived) == ("mine", ("n",), {"crossover": "1/b^2"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[widget-wear]", "[widget wear", "as TOML"),
        ("parameters.b = {}", "", "'b' must be both used"),
        ('"positive"', '"plus"', "widget-wear.parameters.a.sign is invalid"),
        ('"count"', '"counts"', "no quantity 'counts'"),
        ("1/b^2", "1/c^2", "'c', which is no parameter"),
        ("sqrt(n)", "__import__(n)", "not a known function"),
        ("w = a", "a", "formula must have the form"),
    ],
)
def test_invalid_user_file_names_the_cause(tmp_path, old, new, message):
    (path := tmp_path / "mine.toml").write_text(USER_LAW.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load_laws([path])
