"""The arguments of a GEMM that overlaps with its own input and output."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, eq=False)
class Flags:
    """A flag for each chunk. One is ready once it has reached `value`, or the epoch's."""

    words: Any
    value: int = 1
    epoch: Any = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Signals:
    """Nothing of a chunk is read before `wait` has it, and `announce` gets it once it is stored."""

    chunk: int
    wait: Flags | None = None
    announce: Flags | None = None
    pivot: int = 0
    along: Literal["rows", "columns"] = "rows"
    in_tiles: bool = False
