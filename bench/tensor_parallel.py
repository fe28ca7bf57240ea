"""Times Llama-3-70B's layers across ranks: torchrun --nproc-per-node 8 bench/tensor_parallel.py

Serial is PyTorch's collective and PyTorch's GEMM, one after the other. Hidden is the time that
Heddle saves, over that of the collective. Each time is the slowest rank's median.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, distributed

import heddle.torch

# Whether it gathers, and the whole layer's outputs and inputs.
LAYERS = {
    "qkv": (True, 10240, 8192),
    "o": (False, 8192, 8192),
    "gate_up": (True, 57344, 8192),
    "down": (False, 8192, 28672),
}


def race(calls: list[Callable[[], object]], device: torch.device, rounds: int) -> list[float]:
    """Microseconds for each. They take turns, since a GPU's clock drifts."""
    repeats = 10 if device.type == "cuda" else 1
    wait = getattr(torch, device.type).synchronize
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(1 + rounds):
        for call, own in zip(calls, times, strict=True):
            distributed.barrier()
            wait()
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            wait()
            own.append((time.perf_counter() - start) / repeats * 1e6)
    medians = torch.tensor([statistics.median(it[1:]) for it in times], device=device)
    distributed.all_reduce(medians, distributed.ReduceOp.MAX)
    return [float(it) for it in medians]


def measure(name: str, ranks: heddle.Ranks, device: torch.device, given: argparse.Namespace) -> str:
    gathers, n, k = LAYERS[name]
    n, k = (n // ranks.size, k) if gathers else (n, k // ranks.size)
    n, k, own = n // given.shrink, k // given.shrink, given.m // ranks.size
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32

    def matrix(rows: int, columns: int) -> Tensor:
        return torch.randn(rows, columns, device=device, dtype=dtype)

    a, b, d = matrix(own * ranks.size, k), matrix(n, k).T / k**0.5, matrix(own * ranks.size, n)
    shard = matrix(own, k if gathers else n)

    def collective() -> None:
        if gathers:
            distributed.all_gather_into_tensor(a, shard)
        else:
            distributed.reduce_scatter_tensor(shard, d)

    def gemm() -> None:
        torch.mm(a, b, out=d)

    def serial() -> None:
        for part in (collective, gemm) if gathers else (gemm, collective):
            part()

    operands = (shard if gathers else a, b, ranks)
    prepare = heddle.prepare_all_gather_gemm if gathers else heddle.prepare_gemm_reduce_scatter
    fused = heddle.all_gather_gemm if gathers else heddle.gemm_reduce_scatter
    overlaps = prepare(*operands).overlaps
    prepare(*operands, overlap=True)
    serial()
    result = fused(*operands, overlap=True)
    torch.testing.assert_close(result, d if gathers else shard, atol=0.05 * ranks.size, rtol=0.05)

    times = race(
        [collective, gemm, serial, lambda: fused(*operands, overlap=True, out=result)],
        device,
        given.rounds,
    )
    hidden = (times[2] - times[3]) / times[0]
    figures = "".join(f"{it:12.0f}" for it in times)
    return f"{name:8}{figures}{hidden:8.0%}  {'overlap' if overlaps else 'serial'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", type=int, default=8192, help="tokens, of all ranks together")
    parser.add_argument("--reserved-sms", type=int)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--shrink", type=int, default=1, help="divides n and k")
    parser.add_argument("--cpu", action="store_true", help="with Gloo, in f32")
    given = parser.parse_args()
    device = torch.device("cpu" if given.cpu else f"cuda:{os.environ['LOCAL_RANK']}")
    if not given.cpu:
        torch.cuda.set_device(device)
    distributed.init_process_group("gloo" if given.cpu else "nccl")
    distributed.barrier()
    ranks = heddle.torch.ranks_of(device, reserved_sms=given.reserved_sms)
    torch.manual_seed(ranks.rank)
    heads = "".join(f"{it:>12}" for it in ("collective", "GEMM", "serial", "overlapped"))
    lines = [f"{'µs':8}{heads}  hidden  default"]
    lines += [measure(name, ranks, device, given) for name in LAYERS]
    if ranks.rank == 0:
        print("\n".join(lines))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
