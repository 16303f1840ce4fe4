"""The results as bars of seconds, in SVG. Each workload has a scale of its own."""

from collections.abc import Mapping
from html import escape

from bench.measure import Result
from bench.workload import OURS

WIDTH, LEFT, LONGEST, LINE = 720, 190, 450, 18


def text(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'


def chart(workloads: Mapping[str, Mapping[str, Result | None]]) -> str:
    parts, y = [], 0
    for workload, results in workloads.items():
        times = {name: r.seconds for name, r in results.items() if r and not r.was_stopped}
        if len(times) < 2:
            continue
        y += LINE + 8
        parts.append(text(10, y, workload, 'font-weight="bold"'))
        for name, seconds in sorted(times.items(), key=lambda item: item[1]):
            y += LINE
            length = max(1, LONGEST * seconds / max(times.values()))
            fill = "#0b6fb8" if name.startswith(OURS) else "#b4bcc4"
            parts += [
                text(LEFT - 8, y, name, 'text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y - 11}" width="{length:.0f}" height="13" fill="{fill}"/>',
                text(LEFT + length + 6, y, f"{seconds:.3g} s"),
            ]
    size = f'width="{WIDTH}" height="{y + LINE}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
