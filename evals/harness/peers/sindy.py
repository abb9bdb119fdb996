"""PySINDy on one table, under many settings. It runs in the peer's environment, and reads and writes JSON."""

import json
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pysindy

DEGREE = 3
THRESHOLDS = (0.1, 0.003, 0.01, 0.03, 0.3, 1.0)  # its default first
WINDOW_COUNTS = (10, 30, 80)  # of the weak form, in one trajectory


def generate_settings(times: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield pairs of a library and a differentiation method: the defaults, smoothed differences, the weak form."""
    polynomials = pysindy.PolynomialLibrary(DEGREE)
    yield polynomials, pysindy.FiniteDifference()
    yield polynomials, pysindy.SmoothedFiniteDifference()
    for window_count in WINDOW_COUNTS if len(times) == 1 else ():  # a weak library has one grid
        width = np.ptp(times[0]) / window_count / 2
        yield pysindy.WeakPDELibrary(polynomials, spatiotemporal_grid=times[0], K=200, H_xt=width), None


def main() -> None:
    request, answers = json.load(sys.stdin), []
    times, states = ([np.array(values) for values in request[key]] for key in ("times", "states"))
    np.random.seed(0)  # the weak form draws its windows
    for library, method in generate_settings(times):
        for threshold in THRESHOLDS:
            model = pysindy.SINDy(pysindy.STLSQ(threshold), library, method)
            model.fit(states, t=times, feature_names=request["names"])
            terms = [name.replace(" ", "*").replace("^", "**") for name in model.get_feature_names()]
            sums = (
                [f"{c!r}*{term}" for c, term in zip(row, terms, strict=True) if c]
                for row in model.coefficients().tolist()
            )
            answers.append([" + ".join(products) or "0" for products in sums])
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
