"""Draws the results of `heddle bench --json`: each row's speed-up, and a roofline.

heddle bench --json > results.json
python -m heddle.chart results.json -o chart.png
"""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

__all__: list[str] = []  # It is only a command.

Row = dict[str, Any]
Suites = dict[str, list[Row]]
MOST_ROWS = 500


def read(file: Path) -> tuple[str, list[Row]]:
    """The device's model, and the rows that ran and were right."""
    try:
        report = json.loads(file.read_bytes())
        rows = [
            {"name": str(row["name"]), "speedup": row["speedup"] and float(row["speedup"])}
            | {key: float(row[key] or 0) for key in ("time_us", "floor_us", "tflops", "gbs")}
            for row in report["results"]
            if row["verified"] and row["tflops"]
        ]
        model = str(report["model"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{file} is not from `heddle bench --json` ({error!r})") from error
    if not rows:
        raise ValueError(f"{file} has no row that was timed and verified")
    return model, rows


def draw_speedups(axes: Axes, suites: Suites) -> None:
    names: list[str] = []
    for index, rows in enumerate(suites.values()):
        raced = [row for row in rows if row["speedup"]]
        places = range(len(names), len(names) + len(raced))
        bars = axes.bar(places, [row["speedup"] - 1 for row in raced], bottom=1, color=f"C{index}")
        axes.bar_label(
            bars, [f"{row['speedup']:.2f}" for row in raced], rotation=90, padding=2, size=7
        )
        names += [row["name"] for row in raced]
    axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.axhline(1, color="black", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.margins(x=0.005, y=0.15)
    axes.set_ylabel("speed-up over the vendor's best")


def draw_roofline(axes: Axes, suites: Suites) -> None:
    roof = []
    for index, (suite, rows) in enumerate(suites.items()):
        intensities = [1000 * row["tflops"] / row["gbs"] for row in rows]
        speeds = [row["tflops"] for row in rows]
        axes.scatter(intensities, speeds, s=14, color=f"C{index}", label=suite)
        roof += [
            (intensity, row["tflops"] * row["time_us"] / row["floor_us"])
            for intensity, row in zip(intensities, rows)
            if row["floor_us"]
        ]
    if roof:
        axes.plot(*zip(*sorted(roof)), color="black", linewidth=0.8, label="bandwidth or peak")
    axes.set(xscale="log", yscale="log", xlabel="operations per byte", ylabel="TFLOP/s")
    axes.legend(loc="lower right")


def draw(files: list[Path], output: Path) -> None:
    """Each file is a suite, and has a colour."""
    reports = [read(file) for file in files]
    models = sorted({model for model, _ in reports})
    if len(models) > 1:
        raise ValueError(f"the files are from different devices: {', '.join(models)}")
    stems = [file.stem for file in files]
    labels = stems if len(set(stems)) == len(stems) else map(str, files)
    suites = {label: rows for label, (_, rows) in zip(labels, reports)}
    count = sum(map(len, suites.values()))
    if count > MOST_ROWS:
        raise ValueError(f"the files have {count} rows, but a chart holds {MOST_ROWS}")
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(max(7, 1 + count / 7), 7), layout="constrained")
        figure.suptitle(f"Heddle on {models[0]}")
        draw_speedups(figure.add_subplot(2, 1, 1), suites)
        roofline = figure.add_subplot(2, 1, 2)
        draw_roofline(roofline, suites)
        for axis in roofline.xaxis, roofline.yaxis:
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        figure.savefig(output)


def main() -> None:
    parser = argparse.ArgumentParser("python -m heddle.chart", description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path, help="from heddle bench --json")
    parser.add_argument("-o", "--output", type=Path, default="chart.png", help="PNG, SVG or PDF")
    arguments = parser.parse_args()
    try:
        draw(arguments.files, arguments.output)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
