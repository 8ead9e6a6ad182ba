"""Renders a chart as SVG, narrow enough for a phone. Coordinates are in pixels."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from mph_tasks.report.document import SERIES_COLORS, Chart, Series
from mph_tasks.report.formatting import format_percent_interval
from mph_tasks.stats.intervals import Estimate

WIDTH = 360
TITLE_HEIGHT = 24
LINE_HEIGHT = 15
FONT_SIZE = 10.5
CHARACTER_WIDTH = 0.58  # as a fraction of the font size; an overestimate for most texts
MAX_OVERLAID_SERIES = 3  # beyond that, each series gets a panel of its own
ROW_LABEL_WIDTH = 185
TEXT_COLOR, GRID_COLOR, BASELINE_COLOR = "#1c2430", "#dde2e9", "#6b7686"
BASELINE_DASHES = ("5 3", "1.5 2.5")


class _Line(NamedTuple):
    """A series with its style."""

    series: Series
    color: str
    dashes: str = "none"


class _Panel(NamedTuple):
    left: float
    top: float
    width: float
    height: float


def render_chart(chart: Chart) -> str:
    svg = ET.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
    ET.SubElement(svg, "title").text = chart.title
    _add_element(svg, "rect", width="100%", height="100%", fill="#fff")
    _add_text(svg, chart.title, 2, 15, max_width=WIDTH - 4, anchor="start", font_size=12, font_weight=600)
    model_series = [series for series in chart.series if not series.is_baseline]
    baseline_series = [series for series in chart.series if series.is_baseline]
    models = [_Line(series, color) for series, color in zip(model_series, cycle(SERIES_COLORS))]
    baselines = [
        _Line(series, BASELINE_COLOR, dashes)
        for series, dashes in zip(baseline_series, cycle(BASELINE_DASHES))
    ]
    legend = baselines
    if not chart.is_ordered:
        bottom = _draw_rows(svg, chart, models, baselines)
    elif len(models) > MAX_OVERLAID_SERIES:
        bottom = _draw_panel_grid(svg, chart, models, baselines)
    else:
        _draw_panel(svg, chart, models, baselines, _Panel(30, TITLE_HEIGHT + 8, WIDTH - 36, 150))
        bottom = TITLE_HEIGHT + 174
        legend = models + baselines
    caption = f"{chart.y_label} by {chart.x_label}" if chart.is_ordered else chart.y_label
    _add_text(svg, caption, WIDTH / 2 if chart.is_ordered else (WIDTH + ROW_LABEL_WIDTH) / 2, bottom + 12)
    for index, line in enumerate(legend):
        y = bottom + 28 + LINE_HEIGHT * index
        _add_path(svg, f"M30 {y}h18", line)
        _add_text(svg, line.series.name, 54, y + 4, max_width=WIDTH - 56, anchor="start")
    height = round(bottom + 26 + LINE_HEIGHT * len(legend))
    svg.attrib |= {
        "viewBox": f"0 0 {WIDTH} {height}",
        "width": str(WIDTH),
        "height": str(height),
        "font-family": "system-ui, sans-serif",
        "font-size": str(FONT_SIZE),
        "fill": TEXT_COLOR,
    }
    return ET.tostring(svg, encoding="unicode")


def _draw_panel_grid(svg: ET.Element, chart: Chart, models: list[_Line], baselines: list[_Line]) -> float:
    """Draw two panels in a row, and return the bottom of the last."""
    cell_width = WIDTH / 2
    cell_height = 122
    for index, line in enumerate(models):
        left = cell_width * (index % 2)
        top = TITLE_HEIGHT + cell_height * (index // 2)
        _add_text(svg, line.series.name, left + 2, top + 11, max_width=cell_width - 4, anchor="start")
        _draw_panel(svg, chart, [line], baselines, _Panel(left + 26, top + 22, cell_width - 32, 80))
    return TITLE_HEIGHT + cell_height * math.ceil(len(models) / 2)


def _draw_panel(
    svg: ET.Element, chart: Chart, models: list[_Line], baselines: list[_Line], panel: _Panel
) -> None:
    """Draw each series as a line through its points, from left to right."""
    y_min = chart.y_min

    def scale_y(value: float) -> float:
        return panel.top + panel.height * (1 - value) / (1 - y_min)

    for quarter in range(round(4 * y_min), 5):
        y = scale_y(quarter / 4)
        _add_element(svg, "path", d=f"M{panel.left} {y:.1f}h{panel.width}", stroke=GRID_COLOR)
        if quarter % 2 == 0:
            _add_text(svg, str(25 * quarter), panel.left - 4, y + 4, anchor="end")
    positions = np.array(chart.tick_positions or range(len(chart.tick_labels)), float)
    margin = max(panel.width / 2 / len(positions), 14)
    tick_xs = (
        panel.left
        + margin
        + (panel.width - 2 * margin) * (positions - positions[0]) / (np.ptp(positions) or 1)
    )
    _add_tick_labels(svg, chart.tick_labels, tick_xs.tolist(), panel.top + panel.height + 13)
    offsets = (np.arange(len(models)) - (len(models) - 1) / 2) * (0 if chart.is_dense else 6)
    for line, offset in (*((line, 0) for line in baselines), *zip(models, offsets, strict=True)):
        xs = np.linspace(tick_xs[0], tick_xs[-1], len(line.series.points)) if chart.is_dense else tick_xs
        points = [(x + offset, point) for x, point in zip(xs, line.series.points, strict=True) if point]
        if points:
            _add_path(svg, "M" + " ".join(f"{x:.1f},{scale_y(point.value):.1f}" for x, point in points), line)
        for x, point in () if line.series.is_baseline else points:
            whisker = f"M{x:.1f} {scale_y(point.low):.1f}V{scale_y(point.high):.1f}"
            _add_point(svg, line, point, (x, scale_y(point.value)), whisker, is_faint=chart.is_dense)


def _add_tick_labels(svg: ET.Element, labels: Sequence[str], xs: Sequence[float], y: float) -> None:
    """Skip a label that would overlap the previous one."""
    previous_end = -math.inf
    for label, x in zip(labels, xs, strict=True):
        half_width = len(label) * CHARACTER_WIDTH * FONT_SIZE / 2
        if x - half_width > previous_end:
            _add_text(svg, label, x, y)
            previous_end = x + half_width + 2


def _draw_rows(svg: ET.Element, chart: Chart, models: list[_Line], baselines: list[_Line]) -> float:
    """Give each point a labelled row, grouped by tick, and return the bottom of the axis."""
    x_min = chart.y_min
    x_max = (
        max(math.ceil(4 * max(point.high for line in chart.series for point in line.points if point)), 1) / 4
    )

    def scale_x(value: float) -> float:
        return ROW_LABEL_WIDTH + 8 + (WIDTH - ROW_LABEL_WIDTH - 20) * (value - x_min) / (x_max - x_min)

    grid = _add_element(svg, "g", stroke=GRID_COLOR)
    y = float(TITLE_HEIGHT)
    for tick_index, tick_label in enumerate(chart.tick_labels):
        if len(models) > 1:
            y += LINE_HEIGHT + 4
            _add_text(svg, tick_label, 2, y - 4, max_width=WIDTH - 4, anchor="start", font_weight=600)
        for line in baselines:
            if point := line.series.points[tick_index]:
                _add_path(svg, f"M{scale_x(point.value):.1f} {y}v{LINE_HEIGHT * len(models)}", line)
        for line in models:
            center = y + LINE_HEIGHT / 2
            label = line.series.name if len(models) > 1 else tick_label
            _add_text(svg, label, ROW_LABEL_WIDTH, center + 4, max_width=ROW_LABEL_WIDTH, anchor="end")
            if point := line.series.points[tick_index]:
                whisker = f"M{scale_x(point.low):.1f} {center}H{scale_x(point.high):.1f}"
                _add_point(svg, line, point, (scale_x(point.value), center), whisker)
            y += LINE_HEIGHT
    quarters = range(round(4 * x_min), round(4 * x_max) + 1)
    tick_xs = [scale_x(quarter / 4) for quarter in quarters]
    for x in tick_xs:
        _add_element(grid, "path", d=f"M{x:.1f} {TITLE_HEIGHT}V{y + 3}")
    _add_tick_labels(svg, [str(25 * quarter) for quarter in quarters], tick_xs, y + 15)
    return y + 18


def _add_point(
    svg: ET.Element,
    line: _Line,
    point: Estimate,
    center: tuple[float, float],
    whisker: str,
    is_faint: bool = False,
) -> None:
    _add_element(
        svg, "path", d=whisker, stroke=line.color, stroke_width=1.2, opacity=0.25 if is_faint else 0.8
    )
    x, y = center
    circle = _add_element(
        svg, "circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=1 if is_faint else 2.8, fill=line.color
    )
    ET.SubElement(circle, "title").text = f"{line.series.name}: {format_percent_interval(point)}"


def _add_path(svg: ET.Element, path: str, line: _Line) -> None:
    _add_element(
        svg, "path", d=path, fill="none", stroke=line.color, stroke_width=1.5, stroke_dasharray=line.dashes
    )


def _add_text(
    svg: ET.Element,
    text: str,
    x: float,
    y: float,
    *,
    max_width: float = WIDTH,
    anchor: str = "middle",
    **style: float,
) -> None:
    """A text that exceeds `max_width` loses its middle, since model names often differ only at their end."""
    max_length = int(max_width / (CHARACTER_WIDTH * style.get("font_size", FONT_SIZE)))
    if len(text) > max_length:
        half_length = (max_length - 1) // 2
        text = f"{text[:half_length]}…{text[-half_length:]}"
    _add_element(svg, "text", x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor, **style).text = text


def _add_element(parent: ET.Element, tag: str, **attributes: object) -> ET.Element:
    return ET.SubElement(
        parent, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    )
