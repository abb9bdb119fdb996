import numpy as np
import pytest

from lawsmith.tools.equation import parse
from lawsmith.tools.equation.operators import NUMPY_DERIVATIVES
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian

X = np.linspace(0.11, 0.9, 9)


@pytest.mark.parametrize(
    "text",
    [*(f"b*{name}(a*x + 0.1)" for name in NUMPY_DERIVATIVES), "b - x**a/(b + x)", "max(a*x, b) - min(a, x)", "a"],
)
def test_derivatives_agree_with_central_differences(text):
    template, columns = parse(text, ["x"]), {"x": X, "a": 0.7, "b": X[::-1] + 0.05}
    values, jacobian = evaluate_with_jacobian(template, columns, list(columns))
    np.testing.assert_array_equal(values, template(columns))
    for name, derivative in zip(columns, jacobian, strict=True):
        above, below = (template(columns | {name: columns[name] + step}) for step in (1e-6, -1e-6))
        np.testing.assert_allclose(derivative, (above - below) / 2e-6, rtol=1e-6, atol=1e-8)


def test_an_undefined_derivative_does_not_spoil_the_other_terms():
    template = parse("sqrt(x - a) + 3*a + x**b", ["x"])
    _, jacobian = evaluate_with_jacobian(template, {"x": np.zeros(1), "a": 0.0, "b": 2.0}, ["a", "b"])
    assert jacobian.tolist() == [[3.0], [0.0]]


def test_a_narrow_peak_far_from_the_origin_has_an_accurate_derivative():
    offsets = np.array([-1.0, 0.5])
    _, jacobian = evaluate_with_jacobian(parse("exp(-(x - a)**2)", ["x"]), {"x": 1e9 + offsets, "a": 1e9}, ["a"])
    np.testing.assert_allclose(jacobian[0], 2 * offsets * np.exp(-(offsets**2)))
