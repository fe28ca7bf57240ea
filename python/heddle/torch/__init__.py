"""Heddle for PyTorch: operators with autograd, modules, and `accelerate` for whole models."""

from ._accelerate import Report, accelerate
from ._interaction import interact
from ._linear import grouped_linear, linear
from ._mlp import mlp
from ._modules import MLP, DotInteraction, GroupedLinear, Linear
from ._parallel import ColumnParallelLinear, RowParallelLinear
from ._ranks import ranks_of

__all__ = [
    "MLP",
    "ColumnParallelLinear",
    "DotInteraction",
    "GroupedLinear",
    "Linear",
    "Report",
    "RowParallelLinear",
    "accelerate",
    "grouped_linear",
    "interact",
    "linear",
    "mlp",
    "ranks_of",
]
