"""A chart of times, as SVG. Its axis is logarithmic, so equal gaps are equal ratios."""

import math
from html import escape

COLOURS = ["#0b6bcb", "#d9730d", "#6b6b6b", "#2f9e63"]
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 130, 30, 60, 30


def times_chart(times: dict[str, dict[str, float]]) -> str:
    """`times` has the seconds of each engine's steps. The first engine has them all."""
    steps = list(next(iter(times.values())))
    powers = [math.log10(seconds) for own in times.values() for seconds in own.values()]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1
    bottom = TOP + ROW * len(steps) - ROW // 2

    def x(seconds: float) -> float:
        return round(LEFT + (math.log10(seconds) - low) / (high - low) * (WIDTH - LEFT - RIGHT), 1)

    parts = [f'<rect width="{WIDTH}" height="{bottom + 35}" fill="white"/>']
    for power in range(low, high + 1):
        at = x(10.0**power)
        parts.append(f'<path d="M{at} {TOP - ROW // 2}V{bottom}" stroke="#ccc"/>')
        parts.append(f'<text x="{at}" y="{bottom + 20}" text-anchor="middle">{10.0**power:g} s</text>')
    for row, step in enumerate(steps):
        y = TOP + ROW * row
        parts.append(f'<path d="M{LEFT} {y}H{WIDTH - RIGHT}" stroke="#eee"/>')
        parts.append(f'<text x="{LEFT - 12}" y="{y + 4}" text-anchor="end">{escape(step)}</text>')
    for number, ((engine, own), colour) in enumerate(zip(times.items(), COLOURS, strict=False)):
        legend = LEFT + 150 * number
        dots = [(legend, 20), *((x(seconds), TOP + ROW * steps.index(step)) for step, seconds in own.items())]
        parts += [f'<circle cx="{at}" cy="{y}" r="6" fill="{colour}" opacity="0.85"/>' for at, y in dots]
        parts.append(f'<text x="{legend + 12}" y="24">{escape(engine)}</text>')
    frame = f'viewBox="0 0 {WIDTH} {bottom + 35}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])
