"""The plots of the report, the page and exported files."""

import base64
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest

import lawsmith
from lawsmith.report.plot_data import build_result_panels, build_scatter_panel
from lawsmith.report.plots import render_figure, render_panel
from lawsmith.tools.data.table import read_table


def list_texts(panel):
    svg = base64.b64decode(render_panel(panel, 430, 290).url.partition(",")[2]).decode()
    return re.findall(">([^<>]+)</text>", svg)


def test_labels_are_never_read_as_mathtext_or_hidden_by_an_underscore():
    x, labels = np.tile(np.linspace(1, 5, 8), 2), ["_control", r"$\bad$"]
    table = read_table({r"$\frac$ x": x, "dose": np.repeat(labels, 8), "y": np.repeat([2, 5], 8) * x})
    study = lawsmith.discover(table, "y", group="dose", rounds=0, named_laws=False)
    panels = build_result_panels(study, table)
    assert {r"$\frac$ x", *labels, "equation"} <= set(list_texts(panels[0]))
    assert render_figure(panels, r"$\frac$").startswith(b"\x89PNG")


@pytest.mark.parametrize("options", [{}, {"group": "site"}, {"ode": "x", "group": "site"}])
def test_error_bars_are_the_given_uncertainties_in_the_unit_of_the_target(options):
    x = np.tile(np.linspace(1, 5, 10), 2)
    y = np.random.default_rng(0).normal(2 * x, 0.05)
    table = read_table({"x": x, "site": np.repeat(["a", "b"], 10), "U [V]": y, "U_err [mV]": np.full(20, 50.0)})
    result = lawsmith.discover(table, "U", inputs=["x"], sigma="U_err", rounds=0, named_laws=False, **options)
    for panel in build_result_panels(result, table):
        assert panel.errors == pytest.approx(np.full(20, 0.05))


@pytest.mark.parametrize("source", ["x_err", 0.02, "0.02"])
def test_errors_in_an_input_are_horizontal_bars(source):
    x = np.linspace(1, 5, 10)
    table = read_table({"x [m]": x, "x_err [cm]": np.full(10, 2.0), "y": np.random.default_rng(0).normal(2 * x, 0.05)})
    fitted = pickle.loads(pickle.dumps(lawsmith.fit(table, "y", "a*x", input_sigma={"x": source})))
    assert build_result_panels(fitted, table)[0].x_errors == pytest.approx(np.full(10, 0.02))


def test_a_value_under_the_detection_limit_is_drawn_at_the_limit():
    table = read_table({"t": range(8), "c": ["8.1", "3.9", "2.05", "0.98", "0.51", "0.24", "<0.2", "<0.2"]})
    fit, residuals = build_result_panels(lawsmith.fit(table, "c", "a*exp(-k*t)"), table)
    assert fit.y.values[fit.censoring < 0].tolist() == [0.2, 0.2] and len(residuals.y.values) == 6
    assert "below the limit" in list_texts(fit)


def test_an_outlier_is_marked_although_the_file_numbers_its_rows_differently(tmp_path):
    x = np.linspace(1, 9, 30)
    frame = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(2 * x, 0.05) + 5 * (np.arange(30) == 12)})
    frame.to_csv(tmp_path / "table.csv", index=False)
    fit, residuals = build_result_panels(
        lawsmith.discover(frame, "y", rounds=0, named_laws=False), read_table(tmp_path / "table.csv")
    )
    assert np.flatnonzero(fit.outlier_mask).tolist() == [12]
    assert "outlier" in list_texts(fit) and "outlier above" in list_texts(residuals)


def test_ticks_of_a_narrow_range_far_from_zero_are_short_and_distinct():
    table = read_table({"time": 1e7 + np.arange(20.0), "y": np.arange(20.0)})
    texts = list_texts(build_scatter_panel(table, "time", "y"))
    ticks = texts[: texts.index("time")]
    assert len(set(ticks)) == len(ticks) > 3 and max(map(len, ticks)) <= 5
    assert "+1e7" in texts


def test_the_solution_of_an_ode_is_drawn_across_a_gap_in_the_data():
    t = np.concatenate([np.linspace(0, 3, 40), np.linspace(6, 9, 40)])
    table = read_table({"t": t, "x": np.cos(1.3 * t), "v": -1.3 * np.sin(1.3 * t)})
    (curve,) = build_result_panels(lawsmith.discover(table, ode="t", rounds=0, named_laws=False), table)[0].curves
    assert np.interp(4.8, *curve) == pytest.approx(np.cos(1.3 * 4.8), abs=0.01)


def test_threads_draw_the_same_image_and_leave_matplotlib_s_settings_unchanged():
    x = np.geomspace(1e-3, 1e3, 30)
    panels, settings = (
        [build_scatter_panel(read_table({"x": x, "y": x**2}), "x", "y")],
        dict(matplotlib.rcParams.copy()),
    )
    with ThreadPoolExecutor(4) as executor:
        images = set(executor.map(render_figure, [panels] * 4, ["title"] * 4))
    assert len(images) == 1
    assert dict(matplotlib.rcParams.copy()) == settings
