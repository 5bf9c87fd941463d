"""A bar chart, as SVG, of quern's speed over its faster peer's."""

import math
from html import escape

LEFT, WIDTH, TOP, BAR, GAP = 130, 520, 56, 12, 10
COLOURS = ("#2a6fb0", "#e08a2e", "#4d9a58", "#8b63b5")


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _bar(x: float, y: float, length: float, series: int) -> str:
    colour = COLOURS[series % len(COLOURS)]
    return f'<rect x="{x:.0f}" y="{y}" width="{length:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def draw(title: str, speedups: dict[str, dict[str, float]]) -> str:
    """`speedups` holds, for each series, the ratio for each network."""
    networks = list(next(iter(speedups.values())))
    limit = math.ceil(max(max(series.values()) for series in speedups.values()))
    pitch = BAR * len(speedups) + GAP
    bottom, unit = TOP + pitch * len(networks), WIDTH / limit

    parts = [_text(LEFT, 18, title)]
    for tick in range(0, limit + 1, math.ceil(limit / 10)):
        x = LEFT + tick * unit
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="#ddd"/>')
        parts.append(_text(x, bottom + 14, f"{tick}x", "middle"))
    for row, network in enumerate(networks):
        parts.append(_text(LEFT - 8, TOP + (row + 0.5) * pitch - 1, network, "end"))
    for index, (name, series) in enumerate(speedups.items()):
        parts += [
            _bar(LEFT + 110 * index, 28, BAR, index),
            _text(LEFT + 110 * index + 18, 38, name),
        ]
        for row, network in enumerate(networks):
            y, length = TOP + row * pitch + index * BAR, series[network] * unit
            parts.append(_bar(LEFT, y, length, index))
            parts.append(_text(LEFT + length + 4, y + BAR - 2, f"{series[network]:.2f}"))
    parts.append(f'<path d="M{LEFT + unit:.0f} {TOP - 6}V{bottom}" stroke="#222"/>')

    size = f'width="{LEFT + WIDTH + 50}" height="{bottom + 24}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
