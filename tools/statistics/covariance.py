"""The covariance of fitted constants, and which of them the data does not identify."""

from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask

RANK_TOLERANCE = 1e-12  # relative to the largest singular value of the decomposed matrix: anything less is rounding


class Covariance(NamedTuple):
    """Both arrays have one column per constant."""

    factor: Array  # factor.T @ factor is the covariance, in the identifiable subspace
    null_space: Mask  # for each direction that does not change the fit, the constants that take part in it

    @staticmethod
    def create_unknown(constant_count: int) -> "Covariance":
        """Return the covariance of `constant_count` constants of which none is identifiable."""
        return Covariance(np.zeros((0, constant_count)), np.eye(constant_count, dtype=bool))

    @staticmethod
    def from_jacobian(jacobian: Array) -> "Covariance":
        """Return the covariance for unit noise, from the weighted `jacobian` of shape (constant, row)."""
        if not jacobian.size or not np.isfinite(jacobian).all():
            return Covariance.create_unknown(len(jacobian))
        scales = np.abs(jacobian).max(axis=1)
        scales[scales == 0] = 1
        _, singular_values, directions = np.linalg.svd(np.linalg.qr((jacobian / scales[:, None]).T, mode="r"))
        return _split_subspaces(singular_values, directions, scales, power=1.0)

    @staticmethod
    def from_normal_matrix(matrix: Array) -> "Covariance":
        """Return the covariance for unit noise from `matrix` = J J', for a Jacobian J that is too large to store."""
        if not matrix.size or not np.isfinite(matrix).all():
            return Covariance.create_unknown(len(matrix))
        scales = np.sqrt(matrix.diagonal())
        scales[scales == 0] = 1
        eigenvalues, directions = np.linalg.eigh(matrix / np.outer(scales, scales))
        return _split_subspaces(eigenvalues[::-1], directions.T[::-1], scales, power=0.5)

    @property
    def standard_errors(self) -> Array:
        """Infinite for a constant that is not identifiable."""
        return np.where(self.null_space.any(axis=0), np.inf, compute_column_norms(self.factor))

    def scale_noise(self, std: float) -> "Covariance":
        """Return the covariance for `std` times the noise."""
        return self._replace(factor=self.factor * std)

    def with_autocorrelation(self, basis: Array, autocorrelation: float) -> "Covariance":
        """Return the sandwich covariance for AR(1) errors with this `autocorrelation`.

        `basis` is `factor` times the weighted Jacobian, with its rows in order of time.
        """
        from scipy.linalg import solve_banded

        innovation_std = np.sqrt(1 - autocorrelation**2)
        bands = np.array([np.full(basis.shape[1], -autocorrelation), np.ones(basis.shape[1])])
        bands[1, 0] = innovation_std
        responses = solve_banded((0, 1), bands, basis.T) * innovation_std if len(basis) else basis.T
        return self._replace(factor=np.asarray(np.linalg.qr(responses, mode="r")) @ self.factor)

    def select_constants(self, indices: Indices) -> "Covariance":
        """Return the marginal covariance of the constants at `indices`."""
        factor, null_space = self.factor[:, indices], self.null_space[:, indices]
        if len(factor) > len(indices):
            factor = np.asarray(np.linalg.qr(factor, mode="r"))
        return Covariance(factor, null_space[null_space.any(axis=1)])


def compute_column_norms(matrix: Array) -> Array:
    """Return the Euclidean norm of each column of `matrix`, without overflow."""
    norms: Array = np.hypot.reduce(matrix, axis=0, initial=0.0)
    return norms


def _split_subspaces(spectrum: Array, directions: Array, scales: Array, power: float) -> Covariance:
    """`spectrum` is descending, and `spectrum ** power` holds the singular values of the scaled Jacobian."""
    rank = np.count_nonzero(spectrum > RANK_TOLERANCE * spectrum[0])
    factor = directions[:rank] / spectrum[:rank, None] ** power / scales
    return Covariance(factor, np.abs(directions[rank:]) > np.sqrt(RANK_TOLERANCE))
