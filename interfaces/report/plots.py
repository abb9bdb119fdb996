"""Draws panels and Pareto fronts with matplotlib, for the report, the page and exported files.

Only matplotlib's object interface is used, and not `pyplot` or a style, so a host's own figures are unaffected.
"""

from __future__ import annotations

import base64
import io
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lawsmith.report.panels import PREDICTION_BAND_LABEL, Panel
from lawsmith.tools.array_types import Array

if TYPE_CHECKING:  # matplotlib takes half a second to import
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CSS_PIXELS_PER_INCH = 96
FILE_DPI = 130
RASTER_DPI = 200  # of the points of a dense SVG plot
FILE_WIDTH = 576  # CSS pixels, as are all sizes here
FILE_PANEL_HEIGHT = 270
TITLE_LINE_HEIGHT = 20
TITLE_LINE_LENGTH = 80  # characters
PAPER_WIDTH = 454  # 120 mm
PAPER_FIT_HEIGHT = 290
PAPER_RESIDUAL_HEIGHT = 100
PAPER_DPI = 300
FONT_SIZE = 8.5
CHARACTER_WIDTH = 7
LEGEND_HANDLE_WIDTH = 36
MAX_LABEL_LENGTH = 60
MAX_LEGEND_LABEL_LENGTH = 24
MAX_LEGEND_SERIES = 8
DENSE_POINT_COUNT = 300  # above it, points are drawn small and rasterised
RESIDUAL_MARGIN = 1.5  # the vertical range over the largest inlier residual, if there are outliers
MINOR_TICK_RATIO = 100  # a logarithmic axis that spans less needs its minor ticks for labels
MIN_PLAIN_TICK = 1e-3  # on a logarithmic axis, other ticks are shown as powers of ten
MAX_PLAIN_TICK = 1e4
MIN_FRONT_ERROR = 1e-32  # 0 has no logarithm

# Okabe and Ito's palette, which colour-blind readers can tell apart, with two more colours.
SERIES_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#808080", "#8a5cc2")

# matplotlib's own font has no CJK characters.
FALLBACK_FONTS = ("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Noto Sans CJK JP", "WenQuanYi Zen Hei")

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_DRAWING_LOCK = threading.Lock()  # matplotlib's settings and text layout caches are shared between figures


@dataclass(frozen=True)
class Theme:
    text: str
    muted: str
    grid: str
    point: str
    curve: str
    outlier: str
    has_frame: bool = False  # axis lines and ticks, in place of a grid


LIGHT_THEME = Theme("#1b2230", "#616b7d", "#e0e3e9", "#2456c8", "#d9620f", "#b3261e")
DARK_THEME = Theme("#e4e8ef", "#97a1b3", "#313744", "#7ea6ff", "#ffa55c", "#ff9088")
PAPER_THEME = Theme("black", "black", "none", "#2456c8", "#d9620f", "#b3261e", has_frame=True)


class Image(NamedTuple):
    """A plot for an `<img>` element, in which no label can become markup."""

    url: str  # a data URL of an SVG file
    description: str


def render_panel(panel: Panel, width: int, height: int, theme: Theme = LIGHT_THEME) -> Image:
    """Draw `panel` at `width` by `height` CSS pixels, in the colours of `theme`."""
    with _create_figure(width, height) as figure:
        labels = _draw_panel(figure.subplots(), panel, width, theme)
        return Image(_encode_svg(figure), f"{panel.y.label} against {panel.x.label}: {', '.join(labels)}")


def render_front(
    complexities: Sequence[int],
    errors: Sequence[float],
    error_name: str,
    marked_index: int | None,
    width: int,
    height: int,
    theme: Theme = LIGHT_THEME,
) -> tuple[Image, Array]:
    """Draw a Pareto front.

    Args:
        complexities: Of each entry.
        errors: Of each entry.
        error_name: The label of the vertical axis.
        marked_index: The entry to highlight.
        width: In CSS pixels.
        height: In CSS pixels.
        theme: The colours.

    Returns:
        The image, and each entry's position in it, as fractions of its size from the lower left corner.
    """
    points = np.column_stack([complexities, np.maximum(errors, MIN_FRONT_ERROR)])
    with _create_figure(width, height) as figure:
        axes = figure.subplots()
        axes.set_yscale("log")
        if points[:, 1].max() > MINOR_TICK_RATIO * points[:, 1].min():
            axes.minorticks_off()
        axes.locator_params(axis="x", integer=True, nbins=6)
        axes.plot(*points.T, color=theme.muted, linewidth=0.8)
        legend = {"best at its complexity": axes.plot(*points.T, "o", color=theme.point, markersize=4.5)[0]}
        if marked_index is not None:
            legend["shown"] = axes.plot(*points[marked_index], "o", color=theme.curve, markersize=8)[0]
        _style_axes(axes, "complexity", error_name, theme)
        _add_legend(axes, list(legend.items()), width, theme)
        image = Image(_encode_svg(figure), f"{error_name} against complexity")
        return image, (axes.transData + figure.transFigure.inverted()).transform(points)


def render_figure(panels: Sequence[Panel], title: str) -> bytes:
    """Draw `panels` one above the other under `title`, as a PNG file for the chat."""
    title_lines = textwrap.wrap(title, TITLE_LINE_LENGTH, break_on_hyphens=False)
    height = TITLE_LINE_HEIGHT * len(title_lines) + FILE_PANEL_HEIGHT * len(panels)
    with _create_figure(FILE_WIDTH, height) as figure:
        figure.suptitle("\n".join(title_lines), **_get_text_style(LIGHT_THEME))
        for panel, axes in zip(panels, figure.subplots(len(panels), squeeze=False)[:, 0], strict=True):
            _draw_panel(axes, panel, FILE_WIDTH, LIGHT_THEME)
        return _save_figure(figure, format="png", dpi=FILE_DPI, facecolor="white")


def render_paper_figure(panels: Sequence[Panel], file_format: str) -> bytes:
    """Draw `panels` for print in `file_format`, "svg", "pdf" or "png". Residuals share the axis of the fit above."""
    heights = [PAPER_RESIDUAL_HEIGHT if panel.is_residual else PAPER_FIT_HEIGHT for panel in panels]
    with _create_figure(PAPER_WIDTH, sum(heights)) as figure:
        column = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
        for index, (panel, axes) in enumerate(zip(panels, column, strict=True)):
            _draw_panel(axes, panel, PAPER_WIDTH, PAPER_THEME)
            if panel.is_residual:
                axes.set_ylabel("residual")
                axes.get_legend().remove()
                column[index - 1].set(xlabel="", xlim=axes.get_xlim())
                column[index - 1].tick_params(labelbottom=False)
        figure.align_ylabels()
        return _save_figure(figure, format=file_format, dpi=PAPER_DPI, facecolor="white")


@contextmanager
def _keep_text_editable() -> Iterator[None]:
    """Write text as text, not as outlines. Only global settings control that, and `rc_context` resets them all."""
    from matplotlib import rcParams

    previous = rcParams["svg.fonttype"], rcParams["pdf.fonttype"]
    rcParams["svg.fonttype"], rcParams["pdf.fonttype"] = "none", 42  # TrueType
    try:
        yield
    finally:
        rcParams["svg.fonttype"], rcParams["pdf.fonttype"] = previous


@contextmanager
def _create_figure(width: int, height: int) -> Iterator[Figure]:
    with _DRAWING_LOCK, np.errstate(all="ignore"):
        from matplotlib.figure import Figure

        yield Figure(figsize=(width / CSS_PIXELS_PER_INCH, height / CSS_PIXELS_PER_INCH), layout="constrained")


def _save_figure(figure: Figure, **options: Any) -> bytes:
    file = io.BytesIO()
    with _keep_text_editable():
        figure.savefig(file, **options)
    return file.getvalue()


def _encode_svg(figure: Figure) -> str:
    svg = _save_figure(figure, format="svg", dpi=RASTER_DPI, transparent=True)
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _draw_panel(axes: Axes, panel: Panel, width: int, theme: Theme) -> list[str]:
    """Draw `panel` on `axes`, and return the labels of its legend."""
    for axis, set_scale in [(panel.x, axes.set_xscale), (panel.y, axes.set_yscale)]:
        if axis.linear_threshold is not None:
            set_scale("symlog", linthresh=axis.linear_threshold)
        elif axis.is_logarithmic:
            set_scale("log")
    if not theme.has_frame:
        axes.minorticks_off()  # they are not shown, and would take much of the time to lay out
    legend = _draw_points(axes, panel, theme)
    if panel.is_residual and panel.bands:  # the band's typical edges stay in view
        axes.update_datalim(
            [(panel.x.values[0], np.nanmedian(edge)) for edge in (panel.bands[0].low, panel.bands[0].high)]
        )
        axes.autoscale_view()
    low, high = axes.set_ylim(axes.get_ylim())  # fixed now, so that a pole between two points does not set the range
    for index, curve in enumerate(panel.curves):
        colour = _get_series_colour(index) if len(panel.curves) > 1 else theme.curve
        style = {"color": theme.muted, "linewidth": 0.8} if panel.is_residual else {"color": colour, "linewidth": 1.3}
        axes.plot(*curve, zorder=3)[0].set(**style)
    if panel.curve_label:
        colour = theme.muted if len(panel.curves) > 1 else theme.curve
        legend.append((panel.curve_label, axes.plot([], [], color=colour, linewidth=1.3)[0]))
    for band in panel.bands:
        colour = theme.curve if band.series_index is None else _get_series_colour(band.series_index)
        alpha = 0.13 if band.label == PREDICTION_BAND_LABEL else 0.25
        area = axes.fill_between(band.x, *np.clip([band.low, band.high], low, high), color=colour, alpha=alpha, lw=0)
        if not band.series_index:  # one entry for all series
            legend.append((band.label, area))
    _style_axes(axes, panel.x.label, panel.y.label, theme)
    _add_legend(axes, legend, width, theme)
    return [label for label, _ in legend]


def _draw_points(axes: Axes, panel: Panel, theme: Theme) -> list[tuple[str, Any]]:
    """Draw the points of `panel` with their error bars, and return their legend entries."""
    x, y = panel.x.values, panel.y.values
    series_indices, outlier_mask = (np.broadcast_to(a, len(x)) for a in (panel.series_indices, panel.outlier_mask))
    censoring, is_off_scale = np.broadcast_to(panel.censoring, len(x)), np.zeros(len(x), bool)
    if panel.is_residual and outlier_mask.any() and y[~outlier_mask].any():
        # On the scale of a large outlier the other residuals would be a flat line, so an arrow stands for it.
        limit = RESIDUAL_MARGIN * np.abs(y[~outlier_mask]).max()
        is_off_scale, y = np.abs(y) > limit, np.clip(y, -limit, limit)

    has_error_bars = panel.errors is not None or panel.x_errors is not None
    is_dense = len(x) > DENSE_POINT_COUNT
    legend: list[tuple[str, Any]] = []
    for index, label in enumerate(panel.series_labels or ["measured ± SD" if has_error_bars else "measured"]):
        in_series = (series_indices == index) & ~is_off_scale & (censoring == 0)
        points = axes.errorbar(
            x[in_series],
            y[in_series],
            yerr=None if panel.errors is None else np.abs(panel.errors[in_series]),
            xerr=None if panel.x_errors is None else np.abs(panel.x_errors[in_series]),
            fmt="o",
            color=_get_series_colour(index) if panel.series_labels else theme.point,
            alpha=0.65,
            markersize=2.7 if is_dense else 4.8,
            markeredgewidth=0,
            elinewidth=0.4 if is_dense else 0.9,
            rasterized=is_dense,
        )
        if index < MAX_LEGEND_SERIES:
            legend.append((label, points))
    if (unlisted_count := len(panel.series_labels) - MAX_LEGEND_SERIES) > 0:
        legend.append((f"and {unlisted_count} more", axes.plot([], [], " ")[0]))
    for label, marker, colour, mask in [
        ("outlier", "o", theme.outlier, outlier_mask & ~is_off_scale),
        ("outlier above", "^", theme.outlier, is_off_scale & (y > 0)),
        ("outlier below", "v", theme.outlier, is_off_scale & (y < 0)),
        ("above the limit", "^", theme.muted, censoring > 0),
        ("below the limit", "v", theme.muted, censoring < 0),
    ]:
        if mask.any():
            (markers,) = axes.plot(x[mask], y[mask], marker, color=colour, fillstyle="none", markersize=7)
            legend.append((label, markers))
    return legend


def _style_axes(axes: Axes, x_label: str, y_label: str, theme: Theme) -> None:
    from matplotlib.ticker import LogFormatter

    axes.set_xlabel(_truncate_text(x_label, MAX_LABEL_LENGTH), **_get_text_style(theme))
    axes.set_ylabel(_truncate_text(y_label, MAX_LABEL_LENGTH), **_get_text_style(theme))
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(which="both", labelcolor=theme.muted, labelsize=FONT_SIZE)
    if not theme.has_frame:
        axes.grid(color=theme.grid, linewidth=0.7)
        axes.spines[:].set_visible(False)
        axes.tick_params(which="both", length=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set(color=theme.muted, fontsize=FONT_SIZE)
        if axis.get_scale() != "linear":  # the default labels are mathtext, which is slow and names one font only
            axis.set_major_formatter(_format_log_tick)
        if axis.get_scale() == "log":
            axis.set_minor_formatter(LogFormatter(labelOnlyBase=False))


def _format_log_tick(value: float, position: float) -> str:
    """Format the tick at `value`. On an axis of less than a decade, it need not be a power of ten."""
    mantissa, exponent = f"{value:e}".split("e")
    if value == 0 or MIN_PLAIN_TICK <= abs(value) <= MAX_PLAIN_TICK or float(mantissa) != 1:
        return f"{value:g}".replace("-", "\N{MINUS SIGN}")
    return "10" + str(int(exponent)).translate(_SUPERSCRIPTS)


def _add_legend(axes: Axes, entries: Sequence[tuple[str, Any]], width: int, theme: Theme) -> None:
    """Put a legend of `entries`, each a label and an artist, above `axes`, in as many columns as fit `width`."""
    labels = [_truncate_text(label, MAX_LEGEND_LABEL_LENGTH) for label, _ in entries]
    column_width = LEGEND_HANDLE_WIDTH + CHARACTER_WIDTH * np.mean([len(label) for label in labels])
    legend = axes.legend(
        [artist for _, artist in entries],
        [""] * len(entries),  # set below, since matplotlib omits a label that starts with an underscore
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=max(int(0.85 * width / column_width), 1),
        frameon=False,
        fontsize=FONT_SIZE,
        borderaxespad=0,
        columnspacing=0.9,
        handlelength=1.1,
        handletextpad=0.4,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **_get_text_style(theme))


def _get_text_style(theme: Theme) -> dict[str, Any]:
    """Return the properties of a text that may be the user's, and so must not be read as mathtext or TeX."""
    return {"color": theme.text, "size": FONT_SIZE, "family": _find_fonts(), "parse_math": False, "usetex": False}


@cache
def _find_fonts() -> list[str]:
    from matplotlib.font_manager import get_font_names

    return ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in get_font_names()), "sans-serif"]


def _get_series_colour(index: int) -> str:
    return SERIES_COLOURS[index % len(SERIES_COLOURS)]


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "\N{HORIZONTAL ELLIPSIS}"
