"""`lawsmith.discover` as a scikit-learn regressor."""

import os
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from langchain_core.language_models import BaseChatModel

from lawsmith.agent.config import DEFAULT_TIME_SECONDS
from lawsmith.agent.result.prediction import DEFAULT_LEVEL
from lawsmith.api import discover
from lawsmith.report.formatting import format_notebook_latex
from lawsmith.result import Result
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.column_names import make_unique_name
from lawsmith.tools.data.dataset import MIN_ROWS
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.errors import InputError, format_missing_extra_message
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.tools.statistics.intervals import Intervals

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(format_missing_extra_message("scikit-learn", "sklearn"), name=error.name) from None


class LawRegressor(RegressorMixin, BaseEstimator):
    """Predicts with the shortest equation that the data supports.

    The parameters are those of `lawsmith.discover`, with scikit-learn's names for `seed` and `jobs`. `options`
    holds any others, such as `{"increasing": ["x0"]}`.

    Attributes:
        equation_: over a DataFrame's column names, or else over x0, x1, ...
        result_: the Pareto front, the verdict and the record. None if the target or every input was constant.
    """

    def __init__(
        self,
        *,
        time: float | None = DEFAULT_TIME_SECONDS,
        rounds: int | None = None,
        hints: Sequence[str] = (),
        model: str | BaseChatModel | None = None,
        library: str | os.PathLike[str] | None = None,
        options: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.time = time
        self.rounds = rounds
        self.hints = hints
        self.model = model
        self.library = library
        self.options = options
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sigma: Any = None) -> Self:
        """Search for `y` in terms of `X`. `sigma` is each target value's known standard deviation, or one for all."""
        target = y.name.strip() if isinstance(getattr(y, "name", None), str) else ""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=MIN_ROWS)
        table = self._build_table(X)
        options = dict(self.options or {})
        if options.keys() & {"group", "ode"}:
            raise InputError("A regressor has one equation. For group or ode, call lawsmith.discover.")
        # Named inputs are never filtered, whereas by default a column called `sd` or `index` would be left out.
        features = [header for header in table if np.ptp(table[header]) and header != options.get("sigma")]
        if options.get("inputs") is None:
            options["inputs"] = features
        target = make_unique_name(target or "y", table.columns)
        y = table[target] = y.astype(np.float64)
        if sigma is not None:
            options["sigma"] = make_unique_name("sigma", table.columns)
            table[options["sigma"]] = np.asarray(sigma, dtype=np.float64)

        result: Result | None = None
        if np.ptp(y) and features:
            result = discover(
                table,
                target,
                time=self.time,
                rounds=self.rounds,
                hints=self.hints,
                model=self.model,
                library=self.library,
                seed=self._draw_seed(),
                jobs=None if self.n_jobs == -1 else 1 if self.n_jobs is None else self.n_jobs,
                **options,
            )
        self.result_ = result
        self._mean = float(y.mean() if np.ptp(y) else y[0])  # rounding can make the mean of equal values differ
        return self

    @property
    def equation_(self) -> Equation:
        check_is_fitted(self)
        ensure_kernels()
        return parse(repr(self._mean), ()) if self.result_ is None else self.result_.equation

    def predict(self, X: Any) -> Array:
        """Return one value for each row of `X`: NaN or infinite, with a warning, where the equation is undefined."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        if self.result_ is None:
            return np.full(len(X), self._mean)
        predicted = self.result_.predict(self._build_table(X))
        if undefined_count := np.count_nonzero(~np.isfinite(predicted)):
            message = f"{self.result_.record.rounded} is not defined on {undefined_count} of {len(X)} rows."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return predicted

    def intervals(self, X: Any, level: float = DEFAULT_LEVEL) -> Intervals:
        """Return the prediction and confidence intervals at the probability `level` for each row of `X`."""
        check_is_fitted(self)
        if self.result_ is None:
            raise InputError("The target or every input was constant, so there is no law to give intervals for.")
        return self.result_.intervals(self._build_table(validate_data(self, X, dtype=np.float64, reset=False)), level)

    def _build_table(self, X: Array) -> pd.DataFrame:
        headers = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        return pd.DataFrame(X, columns=[header.strip() for header in headers])

    def _draw_seed(self) -> int:
        state = self.random_state
        return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if not hasattr(self, "result_"):
            return super()._repr_mimebundle_(**options)
        latex = (
            format_notebook_latex("y", self.equation_, "constant")
            if self.result_ is None
            else self.result_._repr_latex_()
        )
        return {"text/plain": repr(self), "text/latex": latex}

    @property
    def _repr_html_(self) -> Any:
        if hasattr(self, "result_"):
            raise AttributeError("A notebook would show scikit-learn's diagram in place of the equation.")
        return super()._repr_html_
