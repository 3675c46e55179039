#!/usr/bin/env python3
"""Draws the matrix product's error against k. Needs matplotlib.

gpuk-bench --no-cpu --csv --filter 'matmul-error-*' | scripts/plot_matmul_error.py docs/matmul-error.svg
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterable

import matplotlib.pyplot as plt

PREFIX = "matmul-error-"

# By the name in the benchmark's notes: the label, the colour and the line's style.
CURVES = {
    "TF32": ("cuBLAS with TF32", "#777777", ":"),
    "FAST": ("libgpuk FAST", "#d55e00", "--"),
    "cuBLAS": ("cuBLAS SGEMM", "#777777", "-"),
    "IEEE": ("libgpuk IEEE", "#009e73", "--"),
    "FULL": ("libgpuk FULL", "#0072b2", "-"),
}


def read_errors(lines: Iterable[str]) -> dict[str, dict[int, float]]:
    """Returns each curve's error by k."""
    errors: dict[str, dict[int, float]] = defaultdict(dict)
    for row in csv.DictReader(lines):
        if row.get("case", "").startswith(PREFIX):
            for figure in row["note"].split():
                name, value = figure.split("=")
                errors[name][int(row["case"].removeprefix(PREFIX))] = float(value)
    return errors


def draw(errors: dict[str, dict[int, float]], path: str) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gpuk"})
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, (label, colour, style) in CURVES.items():
        if name in errors:
            depths = sorted(errors[name])
            axes.loglog(depths, [errors[name][k] for k in depths], style, marker=".", color=colour, label=label)
    depths = sorted(errors["FULL"])
    axes.set_xticks(depths, [f"{k:,}" for k in depths])
    axes.minorticks_off()
    axes.set(xlabel="k", ylabel="relative error, root mean square", title="1024 × 1024 × k, uniform in [−1, 1)")
    axes.grid(color="#e5e5e5")
    axes.legend(loc=(0.66, 0.58), frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", help="the picture to write")
    output = parser.parse_args().output
    errors = read_errors(sys.stdin)
    if not errors:
        parser.error(f"the input has no {PREFIX}* rows of gpuk-bench --csv")
    draw(errors, output)


if __name__ == "__main__":
    main()
