"""Heddle for PyTorch: operators with autograd, modules, and `accelerate` for whole models."""

from ._accelerate import Report, accelerate
from ._interaction import interact
from ._linear import grouped_linear, linear
from ._mlp import mlp
from ._modules import MLP, DotInteraction, GroupedLinear, Linear

__all__ = [
    "MLP",
    "DotInteraction",
    "GroupedLinear",
    "Linear",
    "Report",
    "accelerate",
    "grouped_linear",
    "interact",
    "linear",
    "mlp",
]
