"""Each operation, on each library's arrays."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from libraries import Bare, OnlyDLPack, integers
from numpy.testing import assert_array_equal

import heddle

f16 = np.float16


def test_a_product_is_of_its_inputs_library(library):
    a, b = integers(3, 20, 32, dtype=f16), integers(32, 24, dtype=f16)
    result = library.get(heddle.gemm(library.put(a), library.put(b)))
    assert_array_equal(result, a @ b, strict=True)


def test_out_is_filled_and_returned(library):
    library.require_writable()
    a, b, c = (integers(*shape, dtype=f16) for shape in ((60, 32), (32, 24), (60, 24)))
    out = library.put(c)
    assert heddle.gemm(library.put(a), library.put(b), out=out, c=out, alpha=2, beta=-1) is out
    assert_array_equal(library.get(out), 2 * a @ b - c)


def test_a_split_k_with_a_lambda(library):
    library.require_writable()
    a, b, rows = (integers(*shape, dtype=f16) for shape in ((20, 512), (512, 24), (20, 1)))
    mask = integers(20, 24) > 0
    scale, keep, sums = library.put(rows), library.put(mask), library.put(np.ones(24, np.float32))

    def epilogue(acc):
        y = keep * heddle.relu(scale * acc)
        return y, heddle.column_sums(sums, y)

    y = heddle.gemm(library.put(a), library.put(b), epilogue=epilogue, split_k=2)
    expected = mask * np.maximum(rows * (a @ b), 0)
    assert_array_equal(library.get(y), expected)
    assert_array_equal(library.get(sums), expected.sum(0, np.float32))


def test_groups_of_rows(library):
    a, b = integers(30, 32, dtype=f16), integers(3, 32, 24, dtype=f16)
    y = heddle.grouped_gemm(*map(library.put, (a, b, np.array([7, 7, 25], np.int32))))
    assert_array_equal(library.get(y), np.vstack([a[:7] @ b[0], a[7:25] @ b[2], np.zeros((5, 24))]))


def test_fp8(library):
    if not library.has_fp8:
        pytest.skip("the library has no FP8")
    x = 448 * integers(16, 32).clip(-1, 1)
    b = integers(32, 16, dtype=ml_dtypes.float8_e4m3fn)
    values, scales = heddle.quantize(library.put(x / 4), "float8_e4m3fn", (1, None))
    assert_array_equal(library.get(values).astype(np.float32), x)
    y = heddle.gemm(values, library.put(b), scale_a=scales, out_dtype="float32")
    assert_array_equal(library.get(y), x / 4 @ b.astype(np.float32))


def test_4_bits(library):
    x, w = integers(5, 64, dtype=f16), 3.5 * integers(16, 64)
    w[:, ::32] = 7
    w = np.trunc(w)
    values, scales = heddle.quantize(library.put(w), "int4", (1, 32))
    packed = heddle.pack_weights(
        values, f16, operand="a", dtype="int4", scales=scales, block=(1, 32)
    )
    assert_array_equal(library.get(heddle.gemm(library.put(x), packed.mT)), x @ w.T)


def test_an_interaction(library):
    x = integers(4, 3, 16, dtype=f16)
    pairs = (x @ x.mT)[:, [1, 2, 2], [0, 0, 1]]
    assert_array_equal(library.get(heddle.interact(library.put(x))), np.hstack([x[:, 0], pairs]))


def test_signals(library):
    library.require_writable()
    a, b = integers(60, 32, dtype=f16), integers(32, 24, dtype=f16)
    arrived, finished = (library.put(np.zeros(2, np.int32)) for _ in range(2))
    wait, announce = heddle.Flags(arrived), heddle.Flags(finished, value=5)
    signals = heddle.Signals(wait=wait, announce=announce, chunk=32, pivot=1)
    for chunk in range(2):
        heddle.set_flag(wait, chunk)
    y = heddle.gemm(library.put(a), library.put(b), signals=signals)
    heddle.synchronize(y)
    assert_array_equal(library.get(y), a @ b)
    assert_array_equal(library.get(finished), [5, 5])


def test_threads(library):
    a, b = integers(60, 32, dtype=f16), integers(32, 24, dtype=f16)

    def multiply(factor):
        return library.get(heddle.gemm(library.put(a), library.put(b), alpha=factor))

    with ThreadPoolExecutor(4) as pool:
        for factor, result in enumerate(pool.map(multiply, range(16))):
            assert_array_equal(result, factor * a @ b)


def test_another_librarys_array_may_join(library):
    if not isinstance(library, OnlyDLPack) and library.on_gpu:
        pytest.skip("it would have to be on that GPU")
    a, b = integers(60, 32, dtype=f16), integers(32, 24, dtype=f16)
    guest = library.put(b) if library.on_gpu else Bare(b)
    assert_array_equal(library.get(heddle.gemm(library.put(a), guest)), a @ b)


def test_dlpack_is_told_the_stream(library):
    if not isinstance(library, OnlyDLPack):
        pytest.skip("its arrays do not note their streams")
    a, b = library.put(integers(60, 32, dtype=f16)), library.put(integers(32, 24, dtype=f16))
    heddle.gemm(a, b)
    (stream,) = a.streams
    assert b.streams == [stream]
    assert stream > 2 if library.on_gpu else stream is None


def test_mixed_devices_are_refused(library):
    if not library.on_gpu:
        pytest.skip("it needs a GPU")
    a = integers(4, 4)
    with pytest.raises(ValueError, match=r"b is on cpu, but a is on \w+:\d; move them"):
        heddle.gemm(library.put(a), a)
    with pytest.raises(ValueError, match=r"bias is on \w+:\d, but a is on cpu"):
        heddle.gemm(a, a, bias=library.put(a[0]))
