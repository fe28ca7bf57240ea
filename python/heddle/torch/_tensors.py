"""What the operators share."""

import torch
from torch import Tensor


def allows_tf32(x: Tensor) -> bool:
    if x.dtype != torch.float32 or not x.is_cuda:
        return False
    settings = torch.backends.cuda.matmul
    if hasattr(settings, "fp32_precision"):  # From 2.9, where the older name may raise.
        return bool(settings.fp32_precision == "tf32")
    return bool(settings.allow_tf32)


def as_matrix(x: Tensor) -> Tensor:
    return x.flatten(0, -2) if x.dim() > 1 else x[None]


def with_even_rows(x: Tensor) -> Tensor:
    """A copy costs less than a batch of short products."""
    return x if x.is_contiguous() else as_matrix(x).view(x.shape)


def check_layer(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    name: str,
    axes: int = 2,
    features: int | None = None,
) -> None:
    """With `features`, the input is like x, but ends in so many."""
    shape, given = weight.shape, x.shape if features is None else (*x.shape[:-1], features)
    if len(shape) != axes or not given or given[-1] != shape[-1]:
        raise ValueError(
            f"{name} has shape {tuple(shape)} and its input has shape {tuple(given)}, but it "
            f"must have {axes} axes, and both must end in the input features"
        )
    if bias is not None and bias.shape != shape[:-1]:
        raise ValueError(
            f"{name}'s bias has shape {tuple(bias.shape)}, but must have {tuple(shape[:-1])}"
        )
    for it in weight, bias:  # On the meta device, nothing else would notice.
        if it is not None and it.device != x.device:
            what = name if it is weight else f"{name}'s bias"
            raise ValueError(f"{what} is on {it.device}, but its input is on {x.device}")
    if x.dtype != weight.dtype:
        raise TypeError(
            f"{name} is {weight.dtype}, but its input is {x.dtype}; give them one dtype"
        )
