"""Renders a chart for a paper: one column wide, with its fonts embedded, and legible in grey."""

import io
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mph_tasks.report.document import SERIES_COLORS, Chart, Series
from mph_tasks.utils.generated_files import MARKER

# In inches.
WIDTH = 3.4
HEIGHT = 2.3
LEGEND_LINE_HEIGHT = 0.135
LEFT_MARGIN, RIGHT_MARGIN, TOP_MARGIN, BOTTOM_MARGIN = 0.45, 0.08, 0.22, 0.42

STYLE = {
    "font.size": 7,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": MARKER,
}
DATE_KEYS = {"pdf": "CreationDate", "svg": "Date"}  # the metadata that is omitted, for reproducible files
POINT_MARKERS = "osD^vPX<>h"
BASELINE_STYLES = ("--", ":")
MAX_TICKS = 11


def render_figure(chart: Chart) -> dict[str, bytes]:
    """Return the content of each file, by its extension."""
    contents = {}
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = create_figure(chart)
        for extension, date_key in DATE_KEYS.items():
            figure.savefig(
                buffer := io.BytesIO(), format=extension, metadata={"Creator": MARKER, date_key: None}
            )
            contents[extension] = buffer.getvalue()
    return contents


def create_figure(chart: Chart) -> Figure:
    legend_height = LEGEND_LINE_HEIGHT * len(chart.series)
    height = HEIGHT + legend_height
    bottom = BOTTOM_MARGIN + legend_height
    figure = Figure(figsize=(WIDTH, height))
    axes = figure.add_axes(
        (
            LEFT_MARGIN / WIDTH,
            bottom / height,
            1 - (LEFT_MARGIN + RIGHT_MARGIN) / WIDTH,
            1 - (bottom + TOP_MARGIN) / height,
        )
    )
    positions = np.array(chart.tick_positions or range(len(chart.tick_labels)), float)
    min_spacing = float(np.diff(positions).min()) if len(positions) > 1 else 1.0
    models = [series for series in chart.series if not series.is_baseline]
    baselines = [series for series in chart.series if series.is_baseline]
    offset_step = min(0.7 / len(models), 0.06 if chart.is_ordered else 1)
    offsets = (np.arange(len(models)) - (len(models) - 1) / 2) * min_spacing * offset_step
    handles = [
        _plot_model(axes, chart, series, positions + offset, color, marker)
        for series, offset, color, marker in zip(
            models, offsets, cycle(SERIES_COLORS), cycle(POINT_MARKERS), strict=False
        )
    ]
    handles += [
        _plot_baseline(axes, chart, series, positions, line_style)
        for series, line_style in zip(baselines, cycle(BASELINE_STYLES), strict=False)
    ]
    _configure_axes(axes, chart, positions, min_spacing)
    names = [
        f" {series.name}" for series in (*models, *baselines)
    ]  # matplotlib hides a name that starts with _
    figure.legend(handles, names, loc="lower left", frameon=False, labelspacing=0.25, borderaxespad=0.1)
    return figure


def _configure_axes(axes: Axes, chart: Chart, positions: np.ndarray, min_spacing: float) -> None:
    if not chart.is_ordered:
        axes.set_xticks(positions, chart.tick_labels, rotation=20, ha="right", rotation_mode="anchor")
    elif len(positions) <= MAX_TICKS and min_spacing * 2 * MAX_TICKS >= np.ptp(positions):
        axes.set_xticks(positions, chart.tick_labels)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=bool((positions % 1 == 0).all())))
    axes.set(
        xlabel=chart.x_label if chart.is_ordered else "",
        ylabel=chart.y_label,
        ylim=(100 * chart.y_min - 2, 102),
    )
    axes.set_title(chart.title, fontsize=8, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9", linewidth=0.5)
    axes.set_axisbelow(True)


def _get_percentages(series: Series) -> np.ndarray:
    """Return three rows for the points that `series` has: the values, the lower and the upper bounds."""
    return 100 * np.array(list(filter(None, series.points))).reshape(-1, 3).T


def _plot_model(
    axes: Axes, chart: Chart, series: Series, positions: np.ndarray, color: str, marker: str
) -> Artist:
    positions = positions[[point is not None for point in series.points]]
    values, lows, highs = _get_percentages(series)
    axes.vlines(positions, lows, highs, color=color, linewidth=0.6, alpha=0.6)
    line_style = "-" if chart.is_ordered else "none"
    return axes.plot(
        positions, values, color=color, marker=marker, markersize=3, linestyle=line_style, linewidth=1
    )[0]


def _plot_baseline(
    axes: Axes, chart: Chart, series: Series, positions: np.ndarray, line_style: str
) -> Artist:
    values = _get_percentages(series)[0]
    if chart.is_ordered and len(positions) > 1:
        return axes.plot(positions, values, color="0.35", linestyle=line_style, linewidth=1)[0]
    return axes.hlines(
        values, positions - 0.42, positions + 0.42, color="0.35", linestyle=line_style, linewidth=1
    )
