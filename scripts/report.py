#!/usr/bin/env python3
"""Draws docs/ratios.svg, and rewrites the tables in the README and docs/performance.md, from docs/benchmark.csv.

The CSV is the output of `gpuk-bench --csv --no-cpu`.
"""

import csv
import math
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GPU = "an H100"  # on which the CSV was measured
HEADLINES = {
    "matmul-4096": "Float32 matrix product, 4096³",
    "sort-u32": "Sort 2²⁸ 32-bit keys",
    "scan-28": "Prefix sum of 2²⁸ floats",
    "vadd": "Add two vectors of 2²⁸ floats",
    "rdf-cube": "g(r) of 2¹⁹ atoms",
    "nbody-f32": "One step of 2¹⁸ bodies",
}

# These stand in the table as peers, but are rates and a limit, so the chart leaves them out.
RATES = ("10^", "N-body time units")
LIMITS = (*RATES, "one read")

ROW_HEIGHT = 16
AXIS_X = 330  # where the ratio is 1
PIXELS_PER_DOUBLING = 64
WIDTH = 820


@dataclass(frozen=True)
class Row:
    case: str
    seconds: float
    peer: str
    peer_seconds: float
    share_of_limit: float
    note: str

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def read_rows(path: Path) -> list[Row]:
    rows = []
    with path.open(newline="", encoding="utf-8") as file:
        for line in csv.DictReader(file):
            if line["correct"] != "1":
                raise SystemExit(f"{path}: {line['case']} gave a wrong result")
            rows.append(
                Row(
                    line["case"],
                    float(line["seconds"]),
                    line["peer"],
                    float(line["peer_seconds"]),
                    float(line["share_of_limit"]),
                    line["note"],
                )
            )
    return rows


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def duration(seconds: float) -> str:
    return f"{figure(1e6 * seconds)} µs" if seconds < 1e-3 else f"{figure(1e3 * seconds)} ms"


def headline_table(rows: list[Row]) -> list[str]:
    by_case = {row.case: row for row in rows}
    lines = [f"| On {GPU} | libgpuk | Peer | Peer's time | Ratio |", "|---|--:|---|--:|--:|"]
    for case, title in HEADLINES.items():
        row = by_case[case]
        times = f"{duration(row.seconds)} | {row.peer} | {duration(row.peer_seconds)}"
        lines.append(f"| {title} | {times} | **{figure(row.ratio)}** |")
    return lines


def full_table(rows: list[Row]) -> list[str]:
    lines = ["| Case | libgpuk | Peer | Peer's time | Ratio | Of the limit |"]
    lines.append("|---|--:|---|--:|--:|--:|")
    for row in rows:
        has_peer = row.peer_seconds > 0 and not row.peer.startswith(RATES)
        times = f"{duration(row.seconds)} | {row.peer or row.note} | {duration(row.peer_seconds) if has_peer else ''}"
        ratio = figure(row.ratio) if row.peer_seconds else ""
        share = f"{row.share_of_limit:.0%}" if row.share_of_limit else ""
        lines.append(f"| `{row.case}` | {times} | {ratio} | {share} |")
    return lines


def replace_table(path: Path, lines: list[str]) -> None:
    marked = re.compile(r"(<!-- measured -->\n).*?(<!-- end -->)", re.DOTALL)
    text = path.read_text(encoding="utf-8")
    path.write_text(marked.sub(lambda match: "\n".join([match[1], *lines, "", match[2]]), text), encoding="utf-8")


def x_of(ratio: float) -> float:
    return AXIS_X + PIXELS_PER_DOUBLING * math.log2(ratio)


def bar(row: Row, top: int) -> str:
    left, right = sorted((AXIS_X, x_of(row.ratio)))
    colour = "#2a7ab0" if round(row.ratio, 2) >= 1 else "#c8442c"
    return (
        f'<text x="8" y="{top + 11}">{escape(row.case)}</text>'
        f'<rect x="{left:.1f}" y="{top + 1}" width="{max(right - left, 1):.1f}" height="12" fill="{colour}"/>'
        f'<text x="{right + 5:.1f}" y="{top + 11}">{figure(row.ratio)} '
        f'<tspan fill="#777">{escape(row.peer)}</tspan></text>'
    )


def chart(rows: list[Row]) -> str:
    top = 48
    height = top + ROW_HEIGHT * len(rows) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-size="11"',
        'font-family="sans-serif"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="8" y="18" font-size="13">The peer\'s time over libgpuk\'s, on {GPU}. Red is a loss.</text>',
    ]
    for ratio in (0.25, 0.5, 1, 2, 4, 8, 16, 32):
        x, colour = x_of(ratio), "#444" if ratio == 1 else "#e4e4e4"
        parts.append(f'<path d="M{x:.0f} {top - 4}V{height - 6}" stroke="{colour}"/>')
        parts.append(f'<text x="{x:.0f}" y="{top - 8}" text-anchor="middle">{ratio}</text>')
    parts += [bar(row, top + ROW_HEIGHT * i) for i, row in enumerate(rows)]
    return "\n".join([*parts, "</svg>", ""])


def main() -> None:
    rows = read_rows(ROOT / "docs/benchmark.csv")
    raced = [row for row in rows if row.peer_seconds and not row.peer.startswith(LIMITS)]
    (ROOT / "docs/ratios.svg").write_text(chart(raced), encoding="utf-8")
    replace_table(ROOT / "README.md", headline_table(rows))
    replace_table(ROOT / "docs/performance.md", full_table(rows))


if __name__ == "__main__":
    main()
