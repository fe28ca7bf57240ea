"""Scales, quantizing, packing and groups."""

import ml_dtypes
import numpy as np
import pytest
from libraries import integers
from numpy.testing import assert_allclose, assert_array_equal

import heddle

f16, e4m3 = np.float16, ml_dtypes.float8_e4m3fn


def spread(scales, block, shape):
    for axis, side in zip((-2, -1), block):
        scales = scales.repeat(side or shape[axis], axis)
    return scales[..., : shape[-2], : shape[-1]]


@pytest.mark.parametrize("block", [(None, None), (1, None), (1, 128), (128, 128)])
@pytest.mark.parametrize("shape", [(130, 300), (130, 100), (3, 1, 300), (3, 100, 300)])
def test_the_shape_of_scales_tells_their_block(block, shape):
    generator = np.random.default_rng(1)
    x, w = (generator.normal(size=it).astype(np.float32) for it in (shape, (140, shape[-1])))
    (x8, of_x), (w8, of_w) = (heddle.quantize(it, e4m3, block) for it in (x, w))
    a, b = (it.astype(float) * spread(s, block, it.shape) for it, s in ((x8, of_x), (w8, of_w)))
    assert_allclose(a, x, rtol=2**-4, atol=1e-4)
    y = heddle.gemm(x8, w8.T, scale_a=of_x, scale_b=of_w.T, out_dtype=np.float32)
    assert_allclose(y, a @ b.T, atol=1e-4)


@pytest.mark.parametrize("dtype", ["e4m3", "int8", np.float16])
def test_quantizing_lists_only_the_dtypes_that_it_takes(dtype):
    with pytest.raises(
        TypeError, match=r"dtype is \w+, but must be (float8_\w+, ){4}int4 or uint4"
    ):
        heddle.quantize(integers(8, 8), dtype)


def test_quantizing_keeps_the_fast_layouts():
    values, scales = heddle.quantize(integers(8, 256), e4m3, (1, 128))
    assert values.flags.c_contiguous and scales.flags.f_contiguous
    values, scales = heddle.quantize(integers(8, 256).T, e4m3, (128, 1))
    assert values.flags.f_contiguous and scales.flags.c_contiguous


@pytest.mark.parametrize("high_first", [False, True])
@pytest.mark.parametrize("k", [64, 71])
def test_a_checkpoints_nibbles(k, high_first):
    nibbles = np.random.default_rng(2).integers(0, 16, (2, 6, k + k % 2), np.uint8)
    first, second = nibbles[..., ::2], nibbles[..., 1::2]
    stored = first << 4 | second if high_first else second << 4 | first
    groups = -(-k // 32)
    scales, zeros = integers(2, 6, groups, dtype=f16), 8 + integers(2, 6, groups, dtype=np.int8)
    packed = heddle.pack_weights(
        stored.mT,
        f16,
        dtype="uint4",
        k=k,
        scales=scales.mT,
        zero_points=zeros.mT,
        block=(32, 1),
        high_nibble_first=high_first,
    )
    assert packed.shape == (2, k, 6) and packed.nbytes > 0
    w = (nibbles[..., :k] - spread(zeros, (1, 32), (6, k))) * spread(scales, (1, 32), (6, k))
    x = integers(3, 2, 5, k, dtype=f16)
    assert_array_equal(heddle.gemm(x, packed), x @ w.mT)
    assert heddle.gemm(x[:0], packed).shape == (0, 2, 5, 6)


def test_packed_weights_on_either_side():
    w, scales, x = integers(6, 8, dtype=np.int8), integers(6), integers(2, 8, 3, dtype=f16)
    packed = heddle.pack_weights(w, f16, operand="a", scales=scales)
    assert_array_equal(heddle.gemm(packed, x), (w * scales[:, None]) @ x)
    assert_array_equal(heddle.gemm(x.mT, packed.mT), x.mT @ (w.T * scales))


def test_sparse_weights():
    w, x = np.tile(f16([1, -4, 3, 2]), (6, 2)), integers(3, 8, dtype=f16)
    pruned = w * (abs(w) > 2)
    assert_array_equal(
        heddle.gemm(x, heddle.pack_weights(w.T, f16, sparsity="pruned")), x @ pruned.T
    )
    assert_array_equal(heddle.gemm(x, pruned.T, sparse="b"), x @ pruned.T)
    with pytest.raises(ValueError, match="column 0 has more than two"):
        heddle.pack_weights(w.T, f16, sparsity="checked")


BYTES = np.zeros((6, 32), np.uint8)


@pytest.mark.parametrize(
    ("weights", "options", "words"),
    [
        (BYTES.T, {}, "weights is uint8"),
        (BYTES, {"dtype": "int4"}, "must be contiguous along k"),
        (BYTES.T, {"dtype": "int4", "k": 60}, "k is 60, but weights has 32 bytes"),
        (BYTES.T, {"dtype": "int4", "scales": integers(2, 6)}, "block must be given"),
        (BYTES.T, {"dtype": "int4", "scales": integers(4, 6), "block": (16, 1)}, "group size"),
        (BYTES.T, {"dtype": "int4", "scales": integers(2, 6), "block": 32}, "block must be"),
        (BYTES.T, {"dtype": "int4", "block": (32, 1)}, "neither scales nor zero_points"),
        (integers(4, 4), {"dtype": "int8"}, "weights is float32, but dtype is int8"),
        (BYTES.T, {"dtype": BYTES}, "dtype is an array"),
        (integers(4), {}, "must have 2 to 3 axes"),
    ],
)
def test_bad_weights_are_refused(weights, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        heddle.pack_weights(weights, f16, **options)


@pytest.mark.parametrize("ends", [[9], [0, 4, 9], [3, 3, 7]])
def test_groups(ends):
    groups = len(ends)
    x, w, bias, dy = integers(9, 5), integers(groups, 5, 6), integers(groups, 6), integers(9, 6)
    parts = [slice(start, end) for start, end in zip([0, *ends], ends)]
    expected = np.zeros((9, 6))
    for i, rows in enumerate(parts):
        expected[rows] = x[rows] @ w[i] + bias[i]
    for b in w, heddle.pack_weights(w, np.float32):
        assert_array_equal(heddle.grouped_gemm(x, b, np.int32(ends), bias=bias), expected)

    sums = np.ones((groups, 6), np.float32)
    dw = heddle.grouped_gemm(dy.T, x, np.int32(ends), epilogue=lambda acc: heddle.sums_of_a(sums))
    assert_array_equal(dw, np.stack([dy[rows].T @ x[rows] for rows in parts]), strict=True)
    assert_array_equal(sums, [dy[rows].sum(0) for rows in parts])


def test_bad_groups_are_refused():
    x, w = integers(9, 5), integers(2, 5, 6)
    with pytest.raises(TypeError, match="ends is int64, but must be int32"):
        heddle.grouped_gemm(x, w, np.int64([4, 9]))
    with pytest.raises(ValueError, match="b has 2 matrices, but ends has 3 groups"):
        heddle.grouped_gemm(x, w, np.int32([4, 5, 9]))
