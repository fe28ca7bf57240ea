"""The parallel layers, with a process for each rank: on Gloo, and on NCCL with one shared GPU."""

import copy
import faulthandler
import multiprocessing
import os
import re
import sys
import time
from pathlib import Path

import pytest
from libraries import need, run_python

torch = need("torch")

from torch import distributed, nn  # noqa: E402

import heddle.torch  # noqa: E402
from heddle.torch import ColumnParallelLinear, RowParallelLinear  # noqa: E402

ROOT = Path(__file__).parents[2]
SECONDS = 240  # For all ranks to end.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["pytest", "heddle.torch", "torch._dynamo"])


def as_rank(work, rank, size, store, device):
    faulthandler.enable()
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    # With host names of their own, NCCL lets ranks share a GPU.
    os.environ.update(
        NCCL_HOSTID=f"heddle-{rank}", NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo"
    )
    backend = "nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, f"file://{store}", rank=rank, world_size=size)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    work(heddle.torch.ranks_of(device), device)


def run_ranks(work, size, folder, device="cpu"):
    store = folder / "store"
    processes = [
        PROCESSES.Process(
            target=as_rank, name=f"rank {rank}", args=(work, rank, size, store, device)
        )
        for rank in range(size)
    ]
    for it in processes:
        it.start()
    for it in processes:
        it.join()
    assert [it.exitcode for it in processes] == [0] * size


def check_step(ranks, device, lengths, overlap, late=None):
    """Against one process, in f64. 23 hidden features are uneven on any number of ranks."""
    rank, size = ranks.rank, ranks.size
    up, down = (nn.Linear(*it, device=device, dtype=torch.float64) for it in ((6, 23), (23, 6)))
    x = torch.randn(sum(lengths), 2, 6, device=device, dtype=torch.float64, requires_grad=True)
    y = down(up(x).tanh())
    upstream = torch.randn_like(y)
    y.backward(upstream)

    first = ColumnParallelLinear(up, ranks, overlap=overlap)
    second = RowParallelLinear(down, ranks, overlap=overlap)
    own_x = x.detach().split(lengths)[rank].requires_grad_()
    given = lengths if len(set(lengths)) > 1 else None
    for _ in range(2):  # The first also prepares, which waits for a late rank by itself.
        own_x.grad = None
        first.zero_grad(), second.zero_grad()
        time.sleep(0.1 if rank == late else 0)
        own_y = second(first(own_x, given).tanh(), given)
        time.sleep(0.1 if rank == late else 0)
        own_y.backward(upstream.split(lengths)[rank])
        for actual, expected in [
            (own_y, y.split(lengths)[rank]),
            (own_x.grad, x.grad.split(lengths)[rank]),
            (first.weight.grad, up.weight.grad.tensor_split(size)[rank]),
            (first.bias.grad, up.bias.grad.tensor_split(size)[rank]),
            (second.weight.grad, down.weight.grad.tensor_split(size, 1)[rank]),
            (second.bias.grad, down.bias.grad),
        ]:
            torch.testing.assert_close(actual, expected)


def match_one_process(ranks, device):
    size = ranks.size
    for overlap in (True, None):
        check_step(ranks, device, [64] * size, overlap)
        check_step(ranks, device, [200, 3, 0, 131][:size], overlap, late=size - 1)

    layer = nn.Linear(8, 12, bias=False, device=device)
    x = torch.randn(size + 1, 8, device=device)
    y = RowParallelLinear(layer, ranks)(x.tensor_split(size, 1)[ranks.rank])
    torch.testing.assert_close(y, layer(x).tensor_split(size)[ranks.rank])

    x = torch.randn(size, 8, device=device)
    split = ColumnParallelLinear(layer, ranks)
    with torch.autocast(device, torch.bfloat16):
        y = torch.compile(split, backend="eager")(x[ranks.rank, None])
        torch.testing.assert_close(y, layer(x).tensor_split(size, 1)[ranks.rank])
    y.sum().backward()
    assert split.weight.grad.dtype == torch.float32


@pytest.mark.parametrize("size", [2, 3, 4])
def test_ranks_match_one_process(size, tmp_path):
    run_ranks(match_one_process, size, tmp_path)


def keep_matching(ranks, device):
    for _ in range(25):  # Of eight calls each.
        check_step(ranks, device, [200, 131], True)
    match_one_process(ranks, device)
    distributed.destroy_process_group()


def test_two_nccl_ranks_share_a_gpu(tmp_path):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    run_ranks(keep_matching, 2, tmp_path, "cuda")


def disagree(ranks, device):
    layer = ColumnParallelLinear(nn.Linear(4, 6), ranks)
    with pytest.raises(ValueError, match=r"rank 0 has rows = \(2, 2\), but rank 1 has rows = \(3"):
        layer(torch.ones(2 + ranks.rank, 4))
    with pytest.raises(ValueError, match="lengths is"):
        layer(torch.ones(2, 4), [1, 1])
    assert layer(torch.ones(2, 4)).shape == (4, 3)
    with pytest.raises(ValueError, match="give each rank's as lengths"):
        layer(torch.ones(1, 4))
    assert copy.deepcopy(layer)(torch.ones(2 - ranks.rank, 4), [2, 1]).shape == (3, 3)


def test_ranks_that_disagree_are_told_and_can_go_on(tmp_path):
    run_ranks(disagree, 2, tmp_path)


def outlive_the_group(ranks, device):
    layer = ColumnParallelLinear(nn.Linear(4, 6), ranks)
    layer(torch.ones(2, 4))
    distributed.barrier()
    distributed.destroy_process_group()
    with pytest.raises(RuntimeError, match="the process group has been destroyed"):
        layer(torch.ones(2, 4))


def test_ranks_do_not_keep_their_group_alive(tmp_path):
    run_ranks(outlive_the_group, 2, tmp_path)


def lose_a_rank(ranks, leave):
    layer = RowParallelLinear(nn.Linear(8, 4), ranks, overlap=True)
    x = torch.ones(6, layer.weight.shape[1])
    layer(x)
    distributed.barrier()
    if ranks.rank == 1:
        return leave()
    heddle.set_deadline(0.3)
    with pytest.raises((RuntimeError, TimeoutError), match="dead"):
        layer(x)


def die(ranks, device):
    lose_a_rank(ranks, lambda: os._exit(0))


def freeze(ranks, device):
    others = distributed.new_group()  # A timeout closes the first group's connections.
    lose_a_rank(ranks, lambda: None)
    distributed.barrier(others)


@pytest.mark.parametrize("work", [die, freeze])
def test_a_lost_rank_gives_the_others_an_error(work, tmp_path):
    run_ranks(work, 3, tmp_path)


# The threads of a group that outlives this call may still drop a tensor while the interpreter ends.
# That aborts the process, but seldom, so the cause is checked.
RUN_AND_END_THE_GROUP = """if True:
    import runpy, sys, weakref
    from torch import distributed

    def destroy(as_pytorch_does=distributed.destroy_process_group):
        group = weakref.ref(distributed.group.WORLD)
        as_pytorch_does()
        assert group() is None, "the process group has outlived destroy_process_group"

    distributed.destroy_process_group = destroy
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
    assert not distributed.is_initialized()
"""


def torchrun(script, *arguments):
    launch = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    rank = "--no-python", sys.executable, "-c", RUN_AND_END_THE_GROUP, ROOT / script, *arguments
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONFAULTHANDLER": "1"}
    return run_python(*launch.split(), *rank, env=environment, timeout=SECONDS)


def test_the_example_learns():
    first, last = map(float, re.findall(r"\d\.\d+", torchrun("examples/tensor_parallel.py")))
    assert last < first / 10


def test_the_benchmark_runs():
    output = torchrun("bench/tensor_parallel.py", *"--cpu -m 256 --shrink 128 --rounds 1".split())
    assert len(re.findall(r"\d%", output)) == 4
