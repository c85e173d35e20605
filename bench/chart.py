#!/usr/bin/env python3
"""Print an SVG chart of the figures that `bench/compare.py --json` wrote."""

import argparse
import json
from pathlib import Path

COLOURS = {"throttlegate": "#0b6bcb", "nginx": "#8b949e", "haproxy": "#c4cad1"}
LEFT, TOP, BAR, GAP, WIDTH = 90, 56, 15, 12, 680


def chart(results: dict[str, dict[str, dict[str, float]]]) -> str:
    unit = (WIDTH - LEFT - 60) // max(row["ratio"] for rows in results.values() for row in rows.values())
    height = TOP + len(results) * (len(COLOURS) * BAR + GAP)
    shapes = [f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
              '<text x="12" y="22" font-size="14" font-weight="bold">'
              "Requests per CPU-second, against the better of nginx and HAProxy</text>",
              f'<path d="M{LEFT + unit} {TOP - 4}V{height - 6}" stroke="#57606a" stroke-dasharray="3"/>']
    for place, (name, colour) in enumerate(COLOURS.items()):
        x = LEFT + place * 110
        shapes.append(f'<rect x="{x}" y="33" width="10" height="10" fill="{colour}"/><text x="{x + 15}" y="42">{name}</text>')
    y = TOP
    for workload, contenders in results.items():
        shapes.append(f'<text x="{LEFT - 8}" y="{y + 26}" text-anchor="end">{workload}</text>')
        for name, colour in COLOURS.items():
            ratio = contenders[name]["ratio"]
            shapes.append(f'<rect x="{LEFT}" y="{y}" width="{ratio * unit:.0f}" height="{BAR - 2}" fill="{colour}"/>')
            if name == "throttlegate":
                shapes.append(f'<text x="{LEFT + ratio * unit + 6:.0f}" y="{y + 11}">{ratio:.2f}x</text>')
            y += BAR
        y += GAP
    return (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
            'font-family="sans-serif" font-size="12" fill="#1f2328">\n' + "\n".join(shapes) + "\n</svg>")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    print(chart(json.loads(parser.parse_args().figures.read_text())))
