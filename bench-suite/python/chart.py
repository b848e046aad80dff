"""Draws the README's table of speeds, as an SVG on standard output.

Each workload has a scale of its own, on which the slowest is the full width.
"""

import re
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

WIDTH, MARGIN, LABEL_WIDTH, BAR_WIDTH = 760, 16, 200, 440
LINE, BAR, GAP = 18, 13, 10
OURS, PEER, INK = "#2269b3", "#b4bac4", "#20242c"


def workloads(readme: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """The title of each row, and the name and the milliseconds of nearkin and its peers."""
    section = readme.split("\n## Speed\n")[1].split("\n## ")[0]
    for row in [line for line in section.splitlines() if line.startswith("|")][2:]:
        title, device, ours, peers = (cell.strip() for cell in row.strip("|").split("|"))
        yield f"{title} ({device})", [("nearkin", ours), *re.findall(r"\s*([^;]+) ([\d.]+)(?:;|$)", peers)]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def chart(readme: str) -> str:
    parts, y, left = [], MARGIN, MARGIN + LABEL_WIDTH
    for title, times in workloads(readme):
        parts.append(text(MARGIN, y + BAR, title, 'font-weight="bold"'))
        y += LINE + 2
        slowest = max(float(ms) for _, ms in times)
        for name, ms in times:
            width, color = BAR_WIDTH * float(ms) / slowest, OURS if name == "nearkin" else PEER
            parts.append(text(left - 8, y + BAR - 2, name, 'text-anchor="end"'))
            parts.append(f'<rect x="{left}" y="{y}" width="{width:.1f}" height="{BAR}" fill="{color}"/>')
            parts.append(text(left + width + 6, y + BAR - 2, f"{ms} ms"))
            y += LINE
        y += GAP
    style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" {style}>'
    return "\n".join([head, f'<rect width="{WIDTH}" height="{y}" fill="white"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    sys.stdout.write(chart((Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")))
