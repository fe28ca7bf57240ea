import warnings
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from heddle import _core

from ._blocks import FusedBlock, recipe_of
from ._modules import Linear
from ._operators import is_misaligned
from ._switched import SwitchedConv1D, is_from_transformers, is_switched_linear, subclass

DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


@dataclass
class Report:
    """What `accelerate` did, by the modules' names."""

    linears: list[str] = field(default_factory=list)
    mlps: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The linear layers that it left, and why."""
    notices: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        done = f"Switched {len(self.linears)} linear layers, and fused {len(self.mlps)} MLP blocks."
        left = [f"Left {name or 'the model'}: {why}." for name, why in self.skipped.items()]
        return "\n".join([done, *left, *self.notices])


def is_conv1d(module: nn.Module) -> bool:
    return is_from_transformers(module) and type(module).__name__ == "Conv1D"


def inspect(weight: Tensor) -> tuple[str, bool]:
    """The model of its device, and whether Heddle is tuned for that."""
    return _core._inspect_device(_core._device_of(weight, "its weight"))


def why_not(layer: nn.Module) -> str | None:
    weight = layer.weight
    if type(layer) is not nn.Linear and not is_conv1d(layer):
        return f"it is a {type(layer).__name__}, which may compute something else"
    if "forward" in vars(layer):
        return "its forward has been replaced"
    if not isinstance(weight, Tensor) or type(weight) not in (Tensor, nn.Parameter):
        return f"its weight is a {type(weight).__name__}"
    if weight.dtype not in DTYPES or weight.layout != torch.strided:
        return f"its weight is {weight.dtype} and {weight.layout}"
    try:
        if not weight.is_meta:
            inspect(weight)
    except (ValueError, RuntimeError) as error:
        return str(error)
    return None


def notices_for(parameters: list[Tensor]) -> list[str]:
    one_on_each = {it.device: it for it in parameters if not it.is_meta}
    devices = {device: inspect(it) for device, it in one_on_each.items()}
    return [
        f"Heddle is tuned for Hopper GPUs such as the H100, and may be slower than PyTorch on "
        f"{device} ({model}). Time the model before and after."
        for device, (model, is_tuned) in devices.items()
        if not is_tuned
    ]


def accelerate(model: nn.Module) -> Report:
    """Switches a model's linear layers and MLP blocks to Heddle, in place.

    Its parameters, tied weights, hooks and state dict stay as they are.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is of type {type(model).__name__}, but must be a torch.nn.Module")
    report = Report()
    parameters: list[Tensor] = []
    for name, layer in model.named_modules():
        if is_switched_linear(layer) or not (isinstance(layer, nn.Linear) or is_conv1d(layer)):
            continue
        if why := why_not(layer):
            report.skipped[name] = why
            continue
        layer.__class__ = subclass(SwitchedConv1D, type(layer)) if is_conv1d(layer) else Linear
        report.linears.append(name)
        for parameter in layer.parameters(recurse=False):
            parameters.append(parameter)
            if is_misaligned(parameter):  # Each call would copy it.
                parameter.data = parameter.data.clone()

    for name, block in model.named_modules():
        if isinstance(block, FusedBlock) or "forward" in vars(block):
            continue
        if recipe := recipe_of(block):
            block.__class__ = subclass(FusedBlock, type(block))
            vars(block)["heddle_recipe"] = recipe
            report.mlps.append(name)

    report.notices = notices_for(parameters)
    for notice in report.notices:
        warnings.warn(notice, stacklevel=2)
    return report
