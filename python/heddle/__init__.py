"""Fast matrix multiplication for NumPy, PyTorch and any other library that has DLPack.

heddle.torch has the operators and modules with autograd.
"""

from ._core import *  # noqa: F403
from ._core import __version__ as __version__
from ._program import tune as tune
from ._signals import Flags as Flags
from ._signals import Signals as Signals
