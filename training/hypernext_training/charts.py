"""Bar and line charts of estimates with their intervals, as SVG text that needs no script and no other file."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Final, NamedTuple

from hypernext_training.metrics import Estimate

WIDTH: Final = 760
STYLE: Final = """
svg { display: block; width: 100%; min-width: 520px; font-size: 12px; }
svg text { fill: var(--ink); dominant-baseline: central; }
svg .soft { fill: var(--soft); }
svg .rule { stroke: var(--line); }
svg .whisker { stroke: var(--ink); }
"""


class Series(NamedTuple):
    name: str
    colour: str
    dashed: bool


def bar_chart(estimates: Mapping[Series, Estimate]) -> str:
    left, right, row = 170, WIDTH - 70, 30
    ticks, bottom = _ticks(max(estimate.high for estimate in estimates.values())), row * len(estimates)

    def x(value: float) -> float:
        return left + (right - left) * value / ticks[-1]

    parts = [_rule(x(tick), 0, x(tick), bottom) + _text(x(tick), bottom + 12, f"{tick:g}", "soft") for tick in ticks]
    for index, (series, (value, low, high)) in enumerate(estimates.items()):
        y = row * (index + 0.5)
        parts += [
            _text(left - 10, y, series.name, anchor="end"),
            _tag("rect", x=left, y=y - 10, width=x(value) - left, height=20, rx=3, fill=series.colour),
            _rule(x(low), y, x(high), y, "whisker"),
            _text(x(high) + 8, y, f"{value:.3f}", anchor="start"),
        ]
    return _svg(bottom + 24, "A bar for each method", parts)


def line_chart(groups: Sequence[tuple[str, str]], lines: Mapping[Series, Sequence[Estimate]]) -> str:
    """One point for each series and group. A group has a label and a caption."""
    left, top, bottom = 50, 10, 240
    ticks = _ticks(max(estimate.high for line in lines.values() for estimate in line))
    step = (WIDTH - left) / len(groups)

    def y(value: float) -> float:
        return bottom - (bottom - top) * value / ticks[-1]

    parts = [_rule(left, y(t), WIDTH, y(t)) + _text(left - 8, y(t), f"{t:g}", "soft", "end") for t in ticks]
    for index, (label, caption) in enumerate(groups):
        middle = left + step * (index + 0.5)
        parts += [_text(middle, bottom + 16, label), _text(middle, bottom + 33, caption, "soft")]
    for place, (series, line) in enumerate(lines.items()):
        # Each series stands a little aside, so that the intervals do not hide one another.
        xs = [left + step * (index + 0.5) + 5 * (place - (len(lines) - 1) / 2) for index in range(len(groups))]
        points = " ".join(f"{x:.1f},{y(estimate.value):.1f}" for x, estimate in zip(xs, line, strict=True))
        dashes = "5 4" if series.dashed else "none"
        marks = [_tag("polyline", points=points, fill="none", stroke_width=2, stroke_dasharray=dashes)]
        for x, (value, low, high) in zip(xs, line, strict=True):
            hint = _tag("title", escape(f"{series.name}: {value:.3f}"))
            marks.append(_tag("line", x1=x, y1=y(low), x2=x, y2=y(high), opacity=0.5))
            marks.append(_tag("circle", hint, cx=x, cy=y(value), r=3))
        parts.append(_tag("g", "".join(marks), stroke=series.colour, fill=series.colour))
    return _svg(bottom + 44, "A line for each method", parts)


def _ticks(highest: float) -> list[float]:
    """Round steps from zero to the first one at or above `highest`."""
    highest = highest or 1
    power = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if highest / (power * factor) <= 6)
    return [round(step * index, 12) for index in range(math.ceil(highest / step) + 1)]


def _svg(height: float, label: str, parts: list[str]) -> str:
    return _tag("svg", "".join(parts), viewBox=f"0 0 {WIDTH} {height}", role="img", aria_label=label)


def _rule(x1: float, y1: float, x2: float, y2: float, kind: str = "rule") -> str:
    return _tag("line", x1=x1, y1=y1, x2=x2, y2=y2, class_=kind)


def _text(x: float, y: float, text: str, kind: str = "", anchor: str = "middle") -> str:
    return _tag("text", escape(text), x=x, y=y, class_=kind, text_anchor=anchor)


def _tag(name: str, markup: str = "", **attributes: str | float) -> str:
    values = {key: escape(value) if isinstance(value, str) else f"{value:.1f}" for key, value in attributes.items()}
    listed = "".join(f' {key.rstrip("_").replace("_", "-")}="{value}"' for key, value in values.items())
    return f"<{name}{listed}>{markup}</{name}>"
