"""Recognises an MLP block by what its forward does, and runs it fused while that still holds."""

import dis
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._mlp import Activation, mlp
from ._modules import is_watched, suits
from ._switched import Switched, SwitchedConv1D, is_from_transformers, is_switched_linear

GELUS: dict[str, Activation] = {"none": "gelu_erf", "tanh": "gelu"}
FUNCTIONS: dict[object, Activation] = {
    functional.relu: "relu",
    torch.relu: "relu",
    functional.silu: "silu",
}
IN_TRANSFORMERS: dict[str, Activation] = {
    "GELUActivation": "gelu_erf",
    "GELUTanh": "gelu",
    "NewGELUActivation": "gelu",
    "PytorchGELUTanh": "gelu",
    "SiLUActivation": "silu",
}


def role_of(module: nn.Module | None) -> str | None:
    """One of "linear", "dropout", "identity" and the activations; None for any other module."""
    if module is None:
        return None
    if is_switched_linear(module):
        return "linear"
    if type(module) is nn.GELU:
        return GELUS.get(module.approximate)
    if is_from_transformers(module):
        return IN_TRANSFORMERS.get(type(module).__name__)
    roles = (nn.ReLU, "relu"), (nn.SiLU, "silu"), (nn.Dropout, "dropout"), (nn.Identity, "identity")
    for known, role in roles:
        if type(module) is known:
            return role
    return None


class Recipe(NamedTuple):
    """The names are those of the block's children."""

    roles: tuple[tuple[str, str | None], ...]
    first: str
    up: str | None
    last: str
    activation: Activation
    dropout: str | None  # Of the result.

    def holds_for(self, block: nn.Module) -> bool:
        """Adapters, hooks and dropout may come later, and the fused call would pass them by."""
        if len(block._modules) != len(self.roles):
            return False
        for name, role in self.roles:
            child = block._modules.get(name)
            if child is None or role_of(child) != role:
                return False
            drops = role == "dropout" and child.training and child.p != 0
            if name != self.dropout and (drops or is_watched(child)):
                return False
        return True


class FusedBlock(Switched):
    heddle_recipe: Recipe | None = None  # A slice of a Sequential has none.

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        recipe = self.heddle_recipe
        is_plain = len(arguments) == 1 and not keywords and suits(arguments[0])
        if recipe is None or not is_plain or not recipe.holds_for(self):
            return super().forward(*arguments, **keywords)
        w_in, b_in = parameters_of(self, recipe.first)
        w_out, b_out = parameters_of(self, recipe.last)
        w_up, b_up = (None, None) if recipe.up is None else parameters_of(self, recipe.up)
        y = mlp(
            arguments[0],
            w_in,
            w_out,
            activation=recipe.activation,
            w_up=w_up,
            b_in=b_in,
            b_up=b_up,
            b_out=b_out,
        )
        return y if recipe.dropout is None else getattr(self, recipe.dropout)(y)


def parameters_of(block: nn.Module, name: str) -> tuple[Tensor, Tensor | None]:
    layer = getattr(block, name)
    return layer.weight.mT if isinstance(layer, SwitchedConv1D) else layer.weight, layer.bias


@dataclass(frozen=True, eq=False)
class Step:
    """Stands in for a tensor, and says how it was computed."""

    role: str
    inputs: tuple["Step", ...] = ()
    name: str = ""

    def __mul__(self, other: "Step") -> "Step":
        return Step("times", (self, other))

    def __bool__(self) -> bool:
        raise TypeError("the forward depends on its input's values")

    @classmethod
    def __torch_function__(
        cls, function: object, types: object, inputs: Any, keywords: dict[str, Any] | None = None
    ) -> "Step":
        if function is functional.gelu:
            return Step(GELUS[(keywords or {}).get("approximate", "none")], inputs[:1])
        return Step(FUNCTIONS[function], inputs[:1])


def stand_in_for(roles: dict[str, str], used: list[str]) -> object:
    """It has only the children, and lists those that are called, and whatever else is asked for."""

    def child(name: str) -> Callable[[Step], Step]:
        def call(x: Step) -> Step:
            used.append(name)
            return x if roles[name] == "identity" else Step(roles[name], (x,), name)

        return call

    class StandIn:
        __slots__ = ()

        def __getattr__(self, name: str) -> Callable[[Step], Step]:
            if name not in roles:
                used.append(name)  # The forward may go on without it.
                raise AttributeError(name)
            return child(name)

        def __iter__(self) -> Iterator[Callable[[Step], Step]]:
            return map(child, roles)

    return StandIn()


def hidden_of(step: Step, x: Step) -> tuple[str, Any, str | None] | None:
    """The first layer, the activation, and the layer that a gate multiplies it by."""
    match step:
        case Step("relu" | "gelu" | "gelu_erf" | "silu", (Step("linear", (source,), first),)):
            return (first, step.role, None) if source is x else None
        case Step("times", (gate, Step("linear", (source,), up))) | Step(
            "times", (Step("linear", (source,), up), gate)
        ):
            found = hidden_of(gate, x) if source is x else None
            return (*found[:2], up) if found and found[2] is None else None
        case Step("dropout", (before,)):
            return hidden_of(before, x)
    return None


def recipe_of(block: nn.Module) -> Recipe | None:
    children = {name: role_of(child) for name, child in block._modules.items()}
    roles = {name: role for name, role in children.items() if role is not None}
    if roles != children or list(roles.values()).count("linear") not in (2, 3):
        return None
    x, used = Step("input"), list[str]()
    try:
        if any(
            "JUMP" in it.opname and "IF" in it.opname for it in dis.Bytecode(type(block).forward)
        ):
            return None  # Another call might take the other branch.
        y = type(block).forward(stand_in_for(roles, used), x)
    except Exception:  # Whatever the stand-ins cannot do, an MLP block does not.
        return None
    if sorted(used) != sorted(roles):
        return None

    dropout = None
    match y:
        case Step("dropout", (before,), name):
            y, dropout = before, name
    match y:
        case Step("linear", (hidden,), last) if found := hidden_of(hidden, x):
            first, activation, up = found
            return Recipe(tuple(roles.items()), first, up, last, activation, dropout)
    return None
