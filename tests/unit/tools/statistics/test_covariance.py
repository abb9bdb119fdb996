import numpy as np
import pytest

from lawsmith.tools.statistics.covariance import Covariance

X = np.linspace(1, 2, 30)


@pytest.mark.parametrize("from_normal_matrix", [False, True])
def test_redundant_constants_are_not_identifiable_and_leave_the_others_unchanged(from_normal_matrix):
    jacobian = np.array([1e8 * X, 1e-8 * X, np.ones(30), X**2])
    covariance = Covariance.from_jacobian(jacobian)
    if from_normal_matrix:
        covariance = Covariance.from_normal_matrix(jacobian @ jacobian.T)
    reduced = np.array([X, np.ones(30), X**2])
    expected = np.linalg.inv(reduced @ reduced.T)[1:, 1:]
    marginal = covariance.select_constants(np.array([2, 3]))
    assert np.isinf(covariance.standard_errors).tolist() == [True, True, False, False]
    np.testing.assert_allclose(marginal.factor.T @ marginal.factor, expected, rtol=1e-8)
