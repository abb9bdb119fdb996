"""Draws panels in characters, for a terminal."""

from collections.abc import Sequence

import numpy as np

from lawsmith.report.panels import Axis, Panel
from lawsmith.tools.array_types import Array

WIDTH = 60  # characters
HEIGHT = 9


def render_text_plots(panels: Sequence[Panel]) -> str:
    """Draw `panels` one below the other."""
    return "\n".join(map(_render_panel, panels))


def _render_panel(panel: Panel) -> str:
    grid = np.full((HEIGHT, WIDTH), " ")
    layers = [*((*curve, "\N{MIDDLE DOT}") for curve in panel.curves), (panel.x.values, panel.y.values, "o")]
    for x, y, character in layers:
        columns, rows = _compute_cell_indices(x, panel.x, WIDTH), _compute_cell_indices(y, panel.y, HEIGHT)
        is_inside = (columns >= 0) & (columns < WIDTH) & (rows >= 0) & (rows < HEIGHT)
        grid[rows[is_inside].astype(int), columns[is_inside].astype(int)] = character
    y_ticks = [f"{panel.y.values.max():.3g}", *[""] * (HEIGHT - 2), f"{panel.y.values.min():.3g}"]
    lines = [f"{tick:>10} |{''.join(row)}".rstrip() for tick, row in zip(y_ticks, grid[::-1], strict=True)]
    x_label, y_label = (axis.label + " (log)" * axis.is_logarithmic for axis in (panel.x, panel.y))
    footer = f"{panel.x.values.min():<10.3g}{x_label:^{WIDTH - 20}}{panel.x.values.max():>10.3g}"
    return "\n".join([f"{'':11}{y_label}", *lines, f"{'':11}+{'-' * WIDTH}", f"{'':12}{footer}"])


def _compute_cell_indices(values: Array, axis: Axis, cell_count: int) -> Array:
    """Return the cell in which each of `values` falls, as a float that is NaN if there is none."""
    with np.errstate(all="ignore"):
        values, extent = axis.transform(values), axis.transform(axis.values)
        return np.asarray(np.round((values - extent.min()) / (np.ptp(extent) or 1) * (cell_count - 1)))
