"""Races PyTorch with and without Heddle: GPT-2's training, Llama's decoding, DLRM, the host's time.

python3 bench/models.py [train] [decode] [dlrm] [host]
"""

import argparse
import copy
import functools
import itertools
import random
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.llama.modeling_llama import LlamaMLP

import heddle.torch

Call = Callable[[], object]
Layer = Callable[[Tensor], Tensor]


@dataclass
class Bench:
    device: str
    trial: bool  # Tiny sizes and no compiling, which shows only that the benchmark runs.

    def wait(self) -> None:
        if self.device != "cpu":
            torch.cuda.synchronize()

    def race(
        self, name: str, own: Call, peers: list[Call], calls: int = 1, drain: bool = True
    ) -> None:
        """Takes turns in shuffled order. Without `drain`, it times only the host."""
        contenders = [own, *peers]
        times: list[list[float]] = [[] for _ in contenders]
        warmup, rounds = (0, 2) if self.trial else (5, 25)
        for _ in range(warmup + rounds):
            for turn in random.sample(range(len(contenders)), len(contenders)):
                self.wait()
                start = time.perf_counter()
                for _ in range(calls):
                    contenders[turn]()
                if drain:
                    self.wait()
                times[turn].append(1e6 * (time.perf_counter() - start) / calls)
        ours, *others = (it[warmup:] for it in times)
        theirs = min(others, key=statistics.median)
        speedup = statistics.median(x / y for x, y in zip(theirs, ours))
        own_us, peer_us = statistics.median(ours), statistics.median(theirs)
        print(f"{name}: {own_us:.1f} us, PyTorch {peer_us:.1f} us, speed-up {speedup:.3f}")


def verify(name: str, ours: Tensor, theirs: Tensor, most: float) -> None:
    error = float((ours.float() - theirs.float()).norm() / theirs.float().norm())
    if not error < most:
        sys.exit(f"{name}: Heddle differs from PyTorch by {error:.3g}")


class Trainer:
    def __init__(self, model: nn.Module, tokens: Tensor, mode: str) -> None:
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
        self.model = model if mode == "eager" else torch.compile(model, fullgraph=True, mode=mode)
        self.tokens = tokens
        self.losses: list[Tensor] = []

    def __call__(self) -> None:
        batch = self.tokens[len(self.losses) % len(self.tokens)]
        loss = self.model(batch, labels=batch, use_cache=False).loss
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.losses.append(loss.detach().clone())


def race_training(bench: Bench, vocabulary: int, mode: str) -> None:
    """GPT-2 (124M) in bf16, with AdamW. Dropout is off, so that the two losses can be compared."""
    batch, length = (2, 8) if bench.trial else (8, 1024)
    sizes = {"n_layer": 1, "n_embd": 24} if bench.trial else {}
    config = transformers.GPT2Config(
        vocab_size=vocabulary, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, **sizes
    )
    with torch.device(bench.device):
        # Skewed, so that there is something to learn.
        tokens = (vocabulary * torch.rand(8, batch, length) ** 8).long()
        model = transformers.GPT2LMHeadModel(config).bfloat16()
    model.loss_type = "ForCausalLM"  # Or a warning breaks the graph.
    twin = copy.deepcopy(model)
    heddle.torch.accelerate(twin)
    torch.compiler.reset()
    own, peer = Trainer(twin, tokens, mode), Trainer(model, tokens, mode)
    name = f"GPT-2 step, vocabulary {vocabulary}, {mode}"
    bench.race(name, own, [peer], calls=3)
    for who, it in ("Heddle", own), ("PyTorch", peer):
        print(f"  {who}'s losses:", *(f"{loss:.3f}" for loss in it.losses[::12]))
    verify(name, torch.stack(own.losses), torch.stack(peer.losses), 0.01)


def train(bench: Bench) -> None:
    for vocabulary in (17, 64) if bench.trial else (50257, 50304):
        for mode in ["eager"] if bench.trial else ["eager", "default", "reduce-overhead"]:
            race_training(bench, vocabulary, mode)


class DecoderLayer(nn.Module):
    """Llama's, for one new token after a fixed context, and with no rotary embedding."""

    def __init__(self, config: transformers.LlamaConfig, batch: int, context: int) -> None:
        super().__init__()
        width, self.head = config.hidden_size, config.head_dim
        shared = config.num_key_value_heads
        self.q, self.k, self.v, self.o = (
            nn.Linear(width, it, bias=False)
            for it in (width, shared * self.head, shared * self.head, width)
        )
        self.mlp = LlamaMLP(config)
        self.norms = nn.ModuleList(nn.RMSNorm(width) for _ in range(2))
        self.cache = nn.Buffer(torch.randn(2, batch, shared, context, self.head))

    def forward(self, x: Tensor) -> Tensor:
        h = self.norms[0](x)
        q, k, v = (it(h).view(len(x), -1, 1, self.head) for it in (self.q, self.k, self.v))
        keys, values = self.cache
        keys[:, :, -1:], values[:, :, -1:] = k, v
        attended = functional.scaled_dot_product_attention(q, keys, values, enable_gqa=True)
        x = x + self.o(attended.reshape(x.shape))
        result: Tensor = x + self.mlp(self.norms[1](x))
        return result


def as_graph(model: nn.Module, x: Tensor) -> tuple[Call, Tensor]:
    y = model(x)
    if not x.is_cuda:
        return functools.partial(model, x), y
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = model(x)
    return graph.replay, y


def decode(bench: Bench) -> None:
    """Llama 3 8B's 32 layers in bf16, after 1,024 tokens."""
    width, hidden, layers, context = (64, 96, 1, 4) if bench.trial else (4096, 14336, 32, 1024)
    config = transformers.LlamaConfig(
        hidden_size=width, intermediate_size=hidden, num_attention_heads=32, num_key_value_heads=8
    )
    for batch in 1, 16:
        with torch.device(bench.device), torch.no_grad():
            stack = (DecoderLayer(config, batch, context).bfloat16() for _ in range(layers))
            model = nn.Sequential(*stack)
            twin = copy.deepcopy(model, {id(it): it for it in model.parameters()})
            heddle.torch.accelerate(twin)
            x = torch.randn(batch, width, dtype=torch.bfloat16)
        with torch.no_grad():
            (own, ours), (peer, theirs) = as_graph(twin, x), as_graph(model, x)
            bench.race(f"Llama decode, batch {batch}", own, [peer], calls=4)
        verify("Llama decode", ours, theirs, 0.05)


def dlrm(bench: Bench) -> None:
    """The row mlperf_train, forward and backward. PyTorch has autograd, or a backward by hand."""
    shape = (4 if bench.trial else 65536, 27, 128)
    x = torch.randn(shape, dtype=torch.float16, device=bench.device, requires_grad=True)
    rows, columns = torch.tril_indices(27, 27, -1, device=bench.device)

    def in_pytorch(x: Tensor) -> Tensor:
        return torch.cat([x[:, 0], torch.bmm(x, x.mT)[:, rows, columns]], 1)

    upstream = torch.randn_like(in_pytorch(x))

    def backward(x: Tensor) -> Tensor:
        pairs = x.new_zeros(len(x), 27, 27)
        pairs[:, rows, columns] = upstream[:, 128:]
        grad = torch.bmm(pairs + pairs.mT, x)
        grad[:, 0] += upstream[:, :128]
        return grad

    def bare_backward(x: Tensor) -> Tensor:
        grad: Tensor = heddle.interact_backward(x, upstream, add_dense_grad=True)[0]
        return grad

    def by_autograd(forward: Layer) -> tuple[Tensor, Tensor]:
        y = forward(x)
        return y.detach(), torch.autograd.grad(y, x, upstream)[0]

    def by_hand(forward: Layer, backward: Layer) -> tuple[Tensor, Tensor]:
        return forward(x.detach()), backward(x.detach())

    forwards, backwards = (
        [it] if bench.trial else [it, torch.compile(it)] for it in (in_pytorch, backward)
    )
    own = functools.partial(by_autograd, heddle.torch.interact)
    peers = [functools.partial(by_autograd, it) for it in forwards]
    peers += [functools.partial(by_hand, *it) for it in itertools.product(forwards, backwards)]
    bench.race("DLRM interaction", own, list(peers), calls=4)
    bare = functools.partial(by_hand, heddle.interact, bare_backward)
    bench.race("DLRM interaction, without autograd", bare, list(peers), calls=4)
    for peer in peers:
        for ours, theirs in zip(own() + bare(), peer() * 2):
            verify("DLRM interaction", ours, theirs, 0.005)


def host(bench: Bench) -> None:
    """The host's time for a call, which is too small to fill the device's queue."""
    side = 16 if bench.device == "cpu" else 128
    a, b = torch.randn(2, side, side, dtype=torch.bfloat16, device=bench.device)
    own, peer = functools.partial(heddle.gemm, a, b), functools.partial(torch.mm, a, b)
    verify("A call", own(), peer(), 0.005)
    bench.race("The host's time for a call", own, [peer], calls=200, drain=False)


def main() -> None:
    parts = {it.__name__: it for it in (train, decode, dlrm, host)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--trial", action="store_true", help="run tiny sizes, to check the set-up")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch has no GPU")
    torch.manual_seed(0)
    for name in arguments.parts or parts:
        parts[name](Bench(arguments.device, arguments.trial))


if __name__ == "__main__":
    main()
