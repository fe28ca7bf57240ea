"""The `heddle` program, which the package brings."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from . import _core

PROGRAM = Path(_core.__file__).with_name("heddle")
INPUT = "/dev/stdin"
BAD_INPUT = 2


def main() -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a program inherits that.
    os.execv(PROGRAM, ["heddle", *sys.argv[1:]])


def tune(
    shapes: str | os.PathLike[str] | Iterable[Mapping[str, object]], **flags: object
) -> dict[str, Any]:
    """Stores the fastest configuration of each shape, and gives the report of `heddle tune`.

    `shapes` is a shape file or a log, or rows such as {"m": 16, "n": 4096, "k": 4096}. The keywords
    are that command's flags. A call that this process has already made keeps its plan.
    """
    table = io.StringIO()
    if isinstance(shapes, str | os.PathLike):
        file = os.fspath(shapes)
    else:
        file, rows = INPUT, list(shapes)
        if not all(isinstance(row, Mapping) for row in rows):
            raise TypeError('each of shapes must be a mapping, such as {"m": 1, "n": 2, "k": 3}')
        if not rows:
            raise ValueError("shapes is empty")
        writer = csv.DictWriter(table, list({column: None for row in rows for column in row}))
        writer.writeheader()
        writer.writerows(rows)
    options = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in flags.items()
        if value is not False and value is not None
    ]
    command = [str(PROGRAM), "tune", "--json", *options, "--", file]
    done = subprocess.run(command, input=table.getvalue(), capture_output=True, text=True)
    if done.returncode != 0:
        why = done.stderr.strip().replace(INPUT, "shapes")
        raise (ValueError if done.returncode == BAD_INPUT else RuntimeError)(why)
    report: dict[str, Any] = json.loads(done.stdout)
    return report
