import numpy as np
import pytest

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.fitting.metrics import count_display_digits, evaluate_nmse, is_accurate, nmse

Y = np.arange(1.0, 21.0)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_nmse_is_the_unexplained_fraction_of_variance_in_any_unit(unit):
    assert nmse(Y * unit, Y * unit) == 0
    assert nmse(Y * unit, np.full(20, Y.mean() * unit)) == pytest.approx(1)
    assert nmse(Y * unit, (Y + 2) * unit) == pytest.approx(4 / Y.var())


@pytest.mark.parametrize("extreme", [1e6, np.inf, np.nan])
def test_nmse_is_clipped_at_100(extreme):
    assert nmse(Y, np.append(Y[:-1], extreme)) == 100


def test_accuracy_is_strict_unless_trimmed():
    one_miss, two_misses = (Y * np.where(count >= Y, 1.5, 1.09) for count in (1, 2))
    assert is_accurate(Y, Y * 1.09, 0.1)
    assert not is_accurate(Y, one_miss, 0.1)
    assert is_accurate(Y, one_miss, 0.1, trim=0.05)
    assert not is_accurate(Y, two_misses, 0.1, trim=0.05)


def test_a_prediction_that_is_not_finite_is_never_trimmed():
    assert not is_accurate(Y, np.append(Y[:-1], np.nan), 0.1, trim=0.05)


def test_display_digits_follow_the_noise():
    equation = parse("1.23456789*x", ("x",))
    clean = Problem({"x": Y}, 1.23456789 * Y)
    noisy = Problem({"x": Y}, clean.y + 0.1 * (-1) ** Y)
    assert equation.text(count_display_digits(equation, clean)) == "1.23456789*x"
    assert count_display_digits(equation, noisy) == 4
    assert evaluate_nmse(parse(equation.text(3), ("x",)), noisy) > 1.01 * evaluate_nmse(equation, noisy)
