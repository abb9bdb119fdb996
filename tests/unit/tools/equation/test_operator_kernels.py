import numba
import numpy as np
import pytest
from scipy.special import digamma

from lawsmith.tools.equation.operators import DIGAMMA, OPERATORS, apply_operator

_rng = np.random.default_rng(0)
_magnitudes = np.concatenate(
    [_rng.uniform(0, 10, 2000), 10 ** _rng.uniform(-300, 2.8, 2000), [0, 5e-324, 1e-310, 1, 708]]
)
ORDINARY = np.concatenate([_magnitudes, -_magnitudes])
EXTREME = np.array([711, 1e5, 1e300, np.inf, -750, -1e5, -1e300, -np.inf, np.nan])
TRIGONOMETRIC = ("sin", "cos", "tan")
KINDS = {
    f"{operator.name}{operator.bound}".removesuffix("None"): kind
    for kind, operator in OPERATORS.items()
    if not operator.is_optional
}


@numba.njit
def run_operator(kind, argument):
    out = np.empty_like(argument)
    apply_operator(kind, out, argument)
    return out


def evaluate_with_kernel_and_numpy(name, argument):
    with np.errstate(all="ignore"):
        operator = OPERATORS[KINDS[name]]
        operands = (argument,) if operator.bound is None else (argument, operator.bound)
        return run_operator(KINDS[name], argument), operator.evaluate(*operands)


@pytest.mark.parametrize("name", KINDS)
def test_functions_match_numpy_to_the_last_digits(name):
    np.testing.assert_allclose(*evaluate_with_kernel_and_numpy(name, ORDINARY), rtol=2e-15, atol=1e-320)


@pytest.mark.parametrize("name", [name for name in KINDS if name not in TRIGONOMETRIC])
def test_functions_overflow_and_fail_where_numpy_does(name):
    np.testing.assert_allclose(*evaluate_with_kernel_and_numpy(name, EXTREME), rtol=2e-15)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_sinusoid_is_accurate_at_large_angles_and_nan_beyond_float_resolution(name):
    np.testing.assert_allclose(*evaluate_with_kernel_and_numpy(name, np.geomspace(1e3, 1e8, 1000)), atol=1e-15)
    assert np.isnan(run_operator(KINDS[name], np.array([1e16, -1e300, np.inf, np.nan]))).all()


@pytest.mark.parametrize("kind", [kind for kind, op in OPERATORS.items() if op.is_optional and op.arity == 1])
def test_special_functions_match_scipy(kind):
    argument = np.concatenate(
        [_rng.uniform(-40, 40, 3000), _rng.uniform(-0.4, 0.1, 500), np.geomspace(1e-200, 1e4, 500)]
    )
    expected = OPERATORS[kind].evaluate(argument)
    np.testing.assert_allclose(run_operator(kind, argument), expected, rtol=1e-12, atol=5e-14)


def test_digamma_matches_scipy():
    argument = np.concatenate([_rng.uniform(-20, 40, 1000), np.geomspace(1e-9, 1e9, 100)])
    np.testing.assert_allclose(run_operator(DIGAMMA, argument), digamma(argument), rtol=1e-11, atol=1e-12)
