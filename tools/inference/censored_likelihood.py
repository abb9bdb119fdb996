"""The likelihood of rows that give a detection limit, under Gaussian noise (Tobit regression).

A row that lies below the limit L adds -2 log Phi(z) to the deviance, with z = (L - mean)/sigma.
"""

import math

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics.fitted_model import FittedModel


class CensoredLikelihood:
    """The censored rows of `model`, evaluated at `parameters`. The noise of each is the model's at its limit.

    Attributes:
        z: How far each prediction lies on the stated side of its limit, in standard deviations.
        jacobian: Of -z, with shape (element of the parameter vector, row).
        mills_ratio: phi(z)/Phi(z), the derivative of log Phi(z).
        weights: Minus its second derivative: near 1 for a violated limit, and near 0 for a distant one.
    """

    def __init__(self, model: FittedModel, parameters: ParametricModel) -> None:
        from scipy.special import erfcx

        rows = model.censored_rows
        assert rows is not None
        groups = np.zeros(len(rows.limits), np.intp)
        if model.group_labels and rows.group_labels is not None:
            groups = np.array([model.group_labels.index(label) for label in rows.group_labels], np.intp)
        scales = np.array([noise_model.compute_scale(rows.limits) for noise_model in model.noise_models])
        row_indices = np.arange(len(groups))
        signed_sigma = np.where(rows.is_below, 1, -1) * scales[groups % len(scales), row_indices]
        columns = {**rows.inputs, **parameters.get_row_values(groups)}
        predicted, jacobian = evaluate_with_jacobian(model.template, columns, list(parameters.values))
        self.z = (rows.limits - predicted) / signed_sigma
        self.jacobian = np.zeros((len(parameters.vector), len(groups)))
        for indices, derivatives in zip(parameters.vector_indices.values(), jacobian, strict=True):
            self.jacobian[indices[groups % len(indices)], row_indices] = derivatives / signed_sigma
        self.mills_ratio = math.sqrt(2 / math.pi) / erfcx(-self.z / math.sqrt(2))
        self.weights = np.clip(self.mills_ratio * (self.z + self.mills_ratio), 0, 1)

    def compute_deviance(self, noise_factor: float = 1.0) -> float:
        """Return -2 log L, if the noise is `noise_factor` times the model's."""
        from scipy.special import log_ndtr

        return float(-2 * log_ndtr(self.z / noise_factor).sum())

    @property
    def normal_matrix(self) -> Array:
        return np.asarray((self.jacobian * self.weights) @ self.jacobian.T)

    @property
    def gradient(self) -> Array:
        """Half that of the deviance, as in the normal equations of least squares."""
        return np.asarray(self.jacobian @ self.mills_ratio)
