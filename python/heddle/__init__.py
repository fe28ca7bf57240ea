"""Fast matrix multiplication for NumPy, PyTorch and any other library that has DLPack.

heddle.torch has the operators and modules with autograd.
"""

import importlib as _importlib
import typing as _typing

from ._core import *  # noqa: F403
from ._core import __version__ as __version__
from ._program import tune as tune
from ._signals import Flags as Flags
from ._signals import Signals as Signals

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "torch":
            raise AttributeError(f"module 'heddle' has no attribute {name!r}")
        return _importlib.import_module("heddle.torch")
