"""Generated curve-fitting problems: common model families, with random parameters, units, sampling and noise."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, parse


class Range(NamedTuple):
    """A parameter is log-uniform in [low, high], times span**x_power * amplitude**y_power."""

    low: float
    high: float
    x_power: float = 0
    y_power: float = 0
    is_position: bool = False  # then it is uniform, and measured from the start of the x range


class Family(NamedTuple):
    kind: str
    formula: str
    parameters: Mapping[str, Range]
    row_counts: tuple[int, int] = (15, 100)
    has_origin: bool = False  # whether x may start far from 0


class CurveFit(NamedTuple):
    kind: str
    formula: str
    template: Equation
    problem: Problem
    true_values: dict[str, float]


def _width(low: float, high: float) -> Range:
    return Range(low, high, x_power=1)


def _rate(low: float, high: float) -> Range:
    return Range(low, high, x_power=-1)


def _position(low: float, high: float) -> Range:
    return Range(low, high, x_power=1, is_position=True)


HEIGHT = Range(0.3, 1, y_power=1)
AREA = Range(0.03, 0.1, x_power=1, y_power=1)
SLOPE = Range(0.1, 1, x_power=-1, y_power=1)
PHASE = Range(0.2, 6)
MIDPOINT = _position(0.25, 0.75)
PEAK_SHAPES = {
    "gaussian": "a#*exp(-(x - m#)**2/(2*w#**2))",
    "lorentzian": "a#/(1 + ((x - m#)/w#)**2)",
    "area": "s#*w#/((x - m#)**2 + w#**2)",
    "voigt": "s#*voigt(x - m#, w#, g#)",
}


def _define_peaks(shape: str, count: int, baseline: str) -> Family:
    """Return `count` peaks, one in each equal part of the range, which overlap when they are wide."""
    parameters = {"b": HEIGHT, "c": SLOPE, "k": _rate(1, 4)}
    for k in range(count):
        width = _width(0.02 / count, 0.2 / count)
        parameters |= {f"a{k}": HEIGHT, f"s{k}": AREA, f"w{k}": width, f"g{k}": width}
        parameters[f"m{k}"] = _position((k + 0.15) / count, (k + 0.85) / count)
    formula = " + ".join([*(PEAK_SHAPES[shape].replace("#", str(k)) for k in range(count)), baseline])
    return Family(
        "one peak" if count == 1 else "several peaks", formula, parameters, (100 * count, 400), "x" not in baseline
    )


def _define_wave(formula: str, **parameters: Range) -> Family:
    defaults = {"a": HEIGHT, "b": HEIGHT, "c": HEIGHT, "p": PHASE, "q": PHASE, "w": _rate(8, 150), "k": _rate(0.5, 4)}
    return Family("waves", formula, defaults | parameters, (100, 400), "exp" not in formula and "**" not in formula)


def _define_curve(kind: str, formula: str, has_origin: bool = False, **parameters: Range) -> Family:
    return Family(kind, formula, {"a": HEIGHT, "b": HEIGHT, "c": HEIGHT} | parameters, has_origin=has_origin)


FAMILIES = (
    _define_curve("exponentials", "a*exp(-k*x) + b", k=_rate(1, 10)),
    _define_curve("exponentials", "a*exp(-x/t) + b*exp(-x/u) + c", t=_width(0.02, 0.08), u=_width(0.2, 0.6)),
    _define_curve("exponentials", "a*(exp(-k*x) - exp(-r*x))", k=_rate(1, 4), r=_rate(8, 40)),
    _define_curve("exponentials", "a*exp(-(x/t)**n) + b", t=_width(0.1, 0.4), n=Range(0.4, 3)),
    _define_curve("exponentials", "a*(1 - exp(-k*x))**n", k=_rate(3, 10), n=Range(0.5, 4)),
    _define_curve("saturation", "a*x/(k + x + x**2/r)", k=_width(0.03, 0.2), r=_width(0.3, 2)),
    _define_curve("saturation", "b + a*x**n/(k**n + x**n)", k=_width(0.1, 0.5), n=Range(0.8, 4)),
    _define_curve("saturation", "a*x/(k + x) + b*x/(r + x)", k=_width(0.01, 0.05), r=_width(0.3, 1)),
    _define_curve("saturation", "a*(1 + (k*x)**2)**(-n) + b", k=_rate(3, 20), n=Range(0.2, 1)),
    _define_curve("saturation", "a*log(1 + x/k) + b", k=_width(0.02, 0.5)),
    _define_curve("sigmoids", "b + a/(1 + exp(-(x - m)/w))", True, m=MIDPOINT, w=_width(0.02, 0.15)),
    _define_curve("sigmoids", "a*exp(-exp(-k*(x - m))) + b", True, m=MIDPOINT, k=_rate(6, 30)),
    _define_curve("sigmoids", "b + a*erf((x - m)/w)", True, m=MIDPOINT, w=_width(0.03, 0.3)),
    _define_curve("sigmoids", "a/(1 + exp(-k*(x - m)))**n", True, m=MIDPOINT, k=_rate(8, 30), n=Range(0.4, 2)),
    _define_curve("piecewise", "where(x < m, b, b + s*(x - m))", True, m=MIDPOINT, s=SLOPE),
    _define_curve("piecewise", "where(x < m, b, b + a*exp(-k*(x - m)))", m=MIDPOINT, k=_rate(3, 10)),
    _define_wave("a*cos(w*x + p) + b"),
    _define_wave("a*exp(-k*x)*sin(w*x + p) + b"),
    _define_wave("a*sin(w*x + p) + b*sin(v*x + q)", v=_rate(8, 150)),
    _define_wave("a*sin(6.283185307179586*(x - m)/t) + b + s*x", t=_width(0.04, 0.5), m=MIDPOINT, s=SLOPE),
    _define_wave("a*cos(w*x + p)**2 + b", w=_rate(5, 70)),
    _define_wave("a*exp(-k*x)*cos(w*x) + b*exp(-k*x)*sin(w*x)"),
    _define_peaks("gaussian", 1, "b + c*x"),
    _define_peaks("lorentzian", 1, "b"),
    _define_peaks("voigt", 1, "b"),
    _define_peaks("gaussian", 2, "b*exp(-k*x)"),
    _define_peaks("area", 2, "b"),
    _define_peaks("gaussian", 3, "b"),
    _define_peaks("lorentzian", 3, "b + c*x"),
    _define_peaks("gaussian", 4, "b"),
)


def generate_curve_fits(count: int, seed: int) -> Iterator[CurveFit]:
    """Yield `count` problems, cycling through the families. `seed` determines them."""
    for index in range(count):
        family, rng = FAMILIES[index % len(FAMILIES)], np.random.default_rng([seed, index])
        span, amplitude = 10 ** rng.uniform(-3, 4, 2)
        origin = span * rng.choice([0, 0.3, -0.5, 3]) if family.has_origin else 0.0
        row_count = int(rng.integers(*family.row_counts, endpoint=True))
        fractions = np.linspace(0.01, 1, row_count) if rng.random() < 0.7 else rng.uniform(0.01, 1, row_count)
        template, values = parse(family.formula, ["x"]), {}
        for name in template.constants:
            low, high, x_power, y_power, is_position = family.parameters[name]
            value = rng.uniform(low, high) if is_position else low * (high / low) ** rng.random()
            values[name] = float(value * span**x_power * amplitude**y_power + origin * is_position)
        x = origin + span * fractions
        y = template({"x": x} | values)
        noise = y.std() * 10 ** rng.uniform(-2.5, -0.8) * rng.normal(size=row_count)
        yield CurveFit(family.kind, family.formula, template, Problem({"x": x}, y + noise), values)
