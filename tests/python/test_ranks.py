"""The products across ranks, on NumPy, with a thread for each rank."""

import gc
import queue
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import heddle


def on_threads(size, work):
    lines = {(i, j): queue.Queue() for i in range(size) for j in range(size)}

    def run(rank):
        def exchange(sends, receives, stream, deadline):
            for peer, array in sends:
                lines[rank, peer].put(np.from_dlpack(array).copy())
            for peer, array in receives:
                np.from_dlpack(array)[:] = lines[peer, rank].get(timeout=deadline)

        return work(heddle.Ranks("cpu", rank, size, exchange))

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(run, range(size)))


def numbers(seed, *shape):
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(np.float32)


@pytest.mark.parametrize("overlap", [None, True])
def test_fp8_rows_are_gathered_with_their_scales(overlap):
    rows = [300, 0, 41]
    shards = [numbers(it, count, 16) for it, count in enumerate(rows)]
    b = numbers(9, 16, 8)

    def work(ranks):
        a, b8 = (it.astype(ml_dtypes.float8_e4m3fn) for it in (shards[ranks.rank], b))
        options = dict(rows=rows, overlap=overlap, out_dtype=np.float32)
        options["scale_a"] = np.full((1, 1), ranks.rank + 2, np.float32)
        assert heddle.prepare_all_gather_gemm(a, b8, ranks, **options).overlaps == bool(overlap)
        return heddle.all_gather_gemm(a, b8, ranks, epilogue=heddle.relu, **options)

    whole = np.concatenate([it * (rank + 2) for rank, it in enumerate(shards)])
    for result in on_threads(3, work):
        np.testing.assert_array_equal(result, np.maximum(whole @ b, 0))


@pytest.mark.parametrize("rows, k", [([0, 128], 256), ([129, 1], 256), ([256, 100], 128)])
def test_a_small_shards_scales_may_look_like_another_kind(rows, k):
    shards = [numbers(it, count, k) for it, count in enumerate(rows)]
    scales = [numbers(it, -(-count // 128), k // 128) for it, count in enumerate(rows)]
    b = numbers(9, k, 8)

    def work(ranks):
        a, b16 = shards[ranks.rank].astype(np.float16), b.astype(np.float16)
        options = dict(rows=rows, scale_a=scales[ranks.rank], out_dtype=np.float32)
        heddle.prepare_all_gather_gemm(a, b16, ranks, **options)
        return heddle.all_gather_gemm(a, b16, ranks, **options)

    scaled = [x * np.kron(s, np.ones((128, 128)))[: len(x)] for x, s in zip(shards, scales)]
    for result in on_threads(2, work):
        np.testing.assert_array_equal(result, np.concatenate(scaled) @ b)


def test_a_rank_that_refuses_to_prepare_tells_the_others():
    def work(ranks):
        words = "a's columns must equal" if ranks.rank else "rank 1 refused its own arguments"
        with pytest.raises(ValueError, match=words):
            heddle.prepare_all_gather_gemm(np.eye(2), np.eye(2 + ranks.rank), ranks)

    on_threads(2, work)


def test_the_epilogue_follows_the_sum():
    a, b, bias, residual = numbers(1, 11, 20), numbers(2, 20, 6), numbers(3, 6), numbers(4, 11, 6)

    def work(ranks):
        part = slice(5 * ranks.rank, 5 * ranks.rank + 5)
        own = np.array_split(residual, 4)[ranks.rank]
        options = dict(bias=bias, activation="relu", epilogue=lambda acc: acc + own)
        heddle.prepare_gemm_reduce_scatter(a[:, part], b[part], ranks, **options)
        return heddle.gemm_reduce_scatter(a[:, part], b[part], ranks, **options)

    expected = np.maximum(a @ b + bias, 0) + residual
    np.testing.assert_array_equal(np.concatenate(on_threads(4, work)), expected)


@pytest.mark.parametrize(
    "options, error, words",
    [
        (dict(rows=[2, 2]), ValueError, "rows has 2 entries, but there are 1 ranks"),
        (dict(rows=[3]), ValueError, "the shard has 4 rows, but rank 0 has 3"),
        (dict(rows=4), TypeError, "rows is of type int"),
        (dict(overlap="yes"), TypeError, "overlap is of type str"),
        (dict(gathered=np.empty((4, 3))), ValueError, "gathered is 4 x 3"),
        (dict(ends=np.zeros(1, np.int32)), TypeError, "no argument 'ends'"),
        (dict(a=np.ones((1, 4, 4))), ValueError, "^a has"),
        (dict(a=np.ones((4, 8))[:, ::2]), ValueError, "must be packed and row-major"),
        (dict(ranks=None), TypeError, "must be a heddle.Ranks"),
        ({}, ValueError, "must prepare"),
    ],
)
def test_bad_arguments(options, error, words):
    usual = dict(a=np.eye(4), b=np.eye(4), ranks=heddle.Ranks("cpu", 0, 1, print))
    with pytest.raises(error, match=words):
        heddle.all_gather_gemm(**usual | options)


def test_an_error_of_the_transport_is_raised_and_lasts():
    def exchange(*_):
        raise OSError("the line is down")

    ranks = heddle.Ranks("cpu", 0, 2, exchange)
    with pytest.raises(RuntimeError, match="the line is down"):
        heddle.prepare_all_gather_gemm(np.eye(2), np.eye(2), ranks)
    with pytest.raises(RuntimeError, match="out of step"):
        heddle.all_gather_gemm(np.eye(2), np.eye(2), ranks)


def test_ranks_in_a_cycle_are_collected():
    class Transport:
        def __init__(self):
            self.ranks = heddle.Ranks("cpu", 0, 1, self.exchange)

        def exchange(self, sends, receives, stream, deadline):
            pass

    transport = Transport()
    heddle.prepare_all_gather_gemm(np.eye(2), np.eye(2), transport.ranks)
    watched = weakref.ref(transport)
    del transport
    gc.collect()
    assert watched() is None
