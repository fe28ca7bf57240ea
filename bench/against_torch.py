"""Races Heddle against the peers that PyTorch brings: its grouped GEMM, and cuSPARSELt.

    python3 bench/against_torch.py build/bench/libcontender.so

It times the first two rows of the grouped and the sparse suite, as `heddle bench` would.
"""

import csv
import ctypes
import random
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from cusparselt import COLUMN_MAJOR, ROW_MAJOR, SparseLayer

SETS = 2  # Each is larger than four times the L2 cache.
ROUNDS = 25
Call = Callable[[int], torch.Tensor]  # It takes the number of a set, and gives the result.

heddle = ctypes.CDLL(sys.argv[1])
heddle.pack_sparse.restype = ctypes.c_void_p


def pointers(*tensors: torch.Tensor) -> list[ctypes.c_void_p]:
    return [ctypes.c_void_p(it.data_ptr()) for it in tensors]


def stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


def draw(*shape: int, dtype: torch.dtype) -> list[torch.Tensor]:
    return [torch.randn(shape, dtype=dtype, device="cuda") for _ in range(SETS)]


def race(calls: list[Call], rounds: int = ROUNDS) -> list[list[float]]:
    """Microseconds for each contender and round, with no wait between the turns."""
    graphs = [torch.cuda.CUDAGraph() for _ in calls]
    for call, graph in zip(calls, graphs):
        call(0)
        with torch.cuda.graph(graph):
            for i in range(SETS):
                call(i)
    turns = [i for _ in range(rounds + 3) for i in random.sample(range(len(calls)), len(calls))]
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(len(turns) + 1)]
    marks[0].record()
    for turn, mark in zip(turns, marks[1:]):
        graphs[turn].replay()
        mark.record()
    torch.cuda.synchronize()
    times: list[list[float]] = [[] for _ in calls]
    for turn, start, end in zip(turns, marks, marks[1:]):
        times[turn].append(1000 * start.elapsed_time(end) / SETS)
    return [it[-rounds:] for it in times]


def report(name: str, own: Call, peer: Call, reference: torch.Tensor) -> None:
    ours, theirs, again = race([own, peer, peer])
    for who, call in (("Heddle", own), ("The peer", peer)):
        error = (call(0) - reference).float().norm() / reference.float().norm()
        if not error < 0.005:
            sys.exit(f"{who} is wrong on {name}, by {error:.3g}")
    speedup, control = (
        statistics.median(x / y for x, y in zip(theirs, it)) for it in (ours, again)
    )
    print(
        f"{name}: {statistics.median(ours):.1f} us, peer {statistics.median(theirs):.1f} us, "
        f"control {control:.3f}, speed-up {speedup:.3f}"
    )


def race_groups(name: str, m: int, n: int, k: int, groups: int) -> None:
    sizes = (ctypes.c_int64 * 4)(m, n, k, groups)
    drawn = (ctypes.c_int32 * groups)()
    heddle.draw_ends(sizes, drawn)
    ends = torch.tensor(list(drawn), dtype=torch.int32, device="cuda")
    x, weights, y = (draw(*it, dtype=torch.bfloat16) for it in ((m, k), (groups, n, k), (m, n)))

    def own(i: int) -> torch.Tensor:
        heddle.multiply_groups(sizes, *pointers(x[i], weights[i], y[i], ends), stream())
        return y[i]

    def peer(i: int) -> torch.Tensor:
        return torch._grouped_mm(x[i], weights[i].mT, ends)

    report(name, own, peer, peer(0))


def race_sparse(name: str, m: int, n: int, k: int) -> None:
    sizes = (ctypes.c_int64 * 4)(m, n, k, 0)
    x, weights, y = (draw(*it, dtype=torch.float16) for it in ((m, k), (n, k), (m, n)))
    for fours in (it.view(-1, 4) for it in weights):
        fours.scatter_(1, fours.abs().argsort()[:, :2], 0)
    packed = [ctypes.c_void_p(heddle.pack_sparse(sizes, *pointers(it), stream())) for it in weights]

    def own(i: int) -> torch.Tensor:
        heddle.multiply_sparse(sizes, *pointers(x[i]), packed[i], *pointers(y[i]), stream())
        return y[i]

    # The peer may write the result in either order.
    peers: list[Call] = [SparseLayer(x, weights, it) for it in (COLUMN_MAJOR, ROW_MAJOR)]
    times = [statistics.median(it) for it in race(peers, 5)]
    report(name, own, peers[times.index(min(times))], x[0] @ weights[0].T)


def main() -> None:
    suites: dict[str, Callable[..., None]] = {"grouped": race_groups, "sparse": race_sparse}
    for suite, run in suites.items():
        lines = (Path(__file__).parent / "shapes" / f"{suite}.csv").read_text().splitlines()
        for row in list(csv.DictReader(lines))[:2]:
            run(row["name"], *(int(row[it]) for it in ("m", "n", "k", "groups") if it in row))


if __name__ == "__main__":
    main()
