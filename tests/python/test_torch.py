"""PyTorch's tensors on the raw path, and heddle.torch's operators and modules."""

import itertools

import pytest
from libraries import need

torch = need("torch")

import heddle.torch  # noqa: E402

functional = torch.nn.functional
assert_close = torch.testing.assert_close
ACTIVATIONS = {
    "relu": functional.relu,
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "gelu_erf": functional.gelu,
    "silu": functional.silu,
}


@pytest.fixture
def draw(device):
    torch.manual_seed(0)

    def draw(*shape, dtype=torch.float64):
        return torch.randn(shape, dtype=dtype, device=device, requires_grad=True)

    return draw


def ends_on(device):
    return torch.tensor([2, 2, 6], dtype=torch.int32, device=device)


def with_gradients(function, inputs):
    y = function()
    upstream = torch.linspace(-1, 1, y.numel(), device=y.device).to(y.dtype).view(y.shape)
    return y, torch.autograd.grad(y, inputs, upstream)


def test_the_raw_path_refuses_to_lose_gradients(draw):
    x, w = draw(3, 4), draw(4, 5)
    with pytest.raises(ValueError, match="b requires gradients.* use heddle.torch"):
        heddle.gemm(x.detach(), w)
    with pytest.raises(ValueError, match="an array of the epilogue requires gradients"):
        heddle.gemm(x.detach(), w.detach(), epilogue=lambda acc: w[0] * acc)
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert_close(heddle.gemm(x, w, out=x.new_empty(3, 5)), x @ w)


def test_autograd_notices_that_out_was_written(draw):
    x = draw(4, 4)
    kept = torch.ones_like(x)
    y = (x * kept).sum()
    heddle.gemm(x.detach(), x.detach(), out=kept)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x: x.to("meta"), "b is on meta; move it"),
        (lambda x: x.to_sparse(), "b is not an ordinary dense tensor"),
        (lambda x: torch.complex(x, x).conj().imag, "b is a negated view"),
        (lambda x: x.long(), "b is int64"),
    ],
)
def test_an_odd_tensor_is_refused(spoil, words):
    with pytest.raises((TypeError, ValueError), match=words):
        heddle.gemm(torch.eye(3), spoil(torch.eye(3)))


def test_scratch_comes_from_pytorch(device):
    a = torch.ones(64, 4096, device=device)
    out, sums = a.new_empty(64, 64), a.new_empty(64)
    options = {"out": out, "epilogue": lambda acc: heddle.row_sums(sums, acc)}
    sizes = []

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **keywords or {})
            if function is torch.Tensor.new_empty_strided:
                sizes.append(result.nbytes)
            return result

    needed = heddle.prepare(a, a.T, **options).scratch_bytes
    if device == "cpu":
        with Spy():
            heddle.gemm(a, a.T, **options)
        assert sizes == [needed + 256]
    else:
        torch.cuda.reset_peak_memory_stats()
        heddle.gemm(a, a.T, **options)
        taken = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        assert needed < taken < needed + 1024  # Its allocator rounds up.
    assert (sums == 64 * 4096).all()


def test_work_follows_the_current_stream_into_a_graph(device):
    if device == "cpu":
        pytest.skip("it needs a GPU")
    a, b = (torch.ones(64, 8192, dtype=torch.bfloat16, device=device) for _ in range(2))
    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        torch.cuda._sleep(100_000_000)
        assert (heddle.gemm(a.mul_(2), b.T) == 2 * 8192).all()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = heddle.gemm(a, b.T, split_k=3, activation="relu")
    for value in 1, 4:
        a.fill_(value)
        graph.replay()
        assert (y == value * 8192).all()


@pytest.mark.parametrize("shape", [(4,), (3, 4), (2, 3, 4), (2, 0, 4)])
@pytest.mark.parametrize("frozen", [None, 0, 1, 2])
def test_linear(draw, shape, frozen):
    arguments = [draw(*shape), draw(5, 4), draw(5)]
    inputs = [it for i, it in enumerate(arguments) if it.requires_grad_(i != frozen).requires_grad]
    assert_close(
        with_gradients(lambda: heddle.torch.linear(*arguments), inputs),
        with_gradients(lambda: functional.linear(*arguments), inputs),
    )


def test_a_repeated_call_follows_its_tensors(draw, device):
    """Each form comes back with other data, after forms that differ from it in one thing."""

    def placed(shape, dtype, offset, transposed):
        memory = torch.randint(-3, 4, (offset + shape[0] * shape[1],), device=device).to(dtype)
        return memory[offset:].view(shape[::-1]).T if transposed else memory[offset:].view(shape)

    both = False, True
    forms = list(itertools.product((torch.float16, torch.float32), (0, 1), both, both, both))
    for dtype, offset, transposed, tied, with_bias in forms * 3:
        x = placed((16, 16), dtype, offset, False)
        w = x if tied else placed((16, 16), dtype, 0, transposed)
        bias = placed((1, 16), dtype, 0, False)[0] if with_bias else None
        expected = functional.linear(x, w, bias)
        assert torch.equal(heddle.torch.linear(x, w, bias), expected)
        assert torch.equal(
            heddle.torch.linear(x, w, bias, out_dtype=torch.float32), expected.float()
        )

    experts, x = draw(3, 4, 5), draw(7, 5)
    for ends in [2, 2, 7], [0, 7, 7], [7, 7, 7]:
        y = heddle.torch.grouped_linear(x, experts, x.new_tensor(ends, dtype=torch.int32))
        assert_close(y[-1], experts[ends.index(7)] @ x[-1])


def test_a_repeated_call_skips_the_python_function(monkeypatch):
    calls, gemm = [], heddle.gemm
    monkeypatch.setattr(
        heddle, "gemm", lambda *it, **options: calls.append(1) or gemm(*it, **options)
    )
    block = heddle.torch.MLP(3, 11, gated=True)
    for _ in range(3):
        block(torch.randn(13, 3, requires_grad=True)).backward(torch.randn(13, 3))
    assert len(calls) == 7  # Of eight products, the two sides' weight gradients are alike.


def test_a_repeated_call_follows_the_setting_for_tf32(device, monkeypatch):
    if device == "cpu":
        pytest.skip("it needs a GPU")
    x, w = torch.full((64, 64), 1 + 2**-20, device=device), torch.eye(64, device=device)
    for allowed in False, True, False:
        monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", allowed)
        assert torch.equal(heddle.torch.linear(x, w), x.round() if allowed else x)


def test_a_compiled_gradient_with_odd_rows(draw, device):
    if device == "cpu":
        pytest.skip("only a GPU pads them")
    x, w = draw(2, 40, 16, dtype=torch.float32), draw(131, 16, dtype=torch.float32)

    def loss(linear):
        return linear(x, w).logsumexp(-1)

    compiled = torch.compile(loss, fullgraph=True)
    assert_close(
        with_gradients(lambda: compiled(heddle.torch.linear), [x, w]),
        with_gradients(lambda: loss(functional.linear), [x, w]),
        atol=1e-4,
        rtol=1e-4,
    )


def test_a_wrong_layer_is_refused(draw):
    x, w = draw(3, 3, 6), draw(4, 6)
    with pytest.raises(ValueError, match=r"bias has shape \(3, 4\), but must have \(4,\)"):
        heddle.torch.linear(x, w, draw(3, 4))
    with pytest.raises(TypeError, match="its input is torch.float8_e4m3fn"):
        heddle.torch.linear(x.to(torch.float8_e4m3fn), w.bfloat16())
    with pytest.raises(ValueError, match=r"w_out has shape \(4, 6\) and its input .*\(3, 3, 4\)"):
        heddle.torch.mlp(x, w, w)
    with pytest.raises(ValueError, match="weight is on meta, but its input is on"):
        heddle.torch.linear(x, w.to("meta"))
    with pytest.raises(ValueError, match="w_out's bias is on meta"):
        heddle.torch.mlp(x, w, w.T, b_out=draw(6).to("meta"))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda x: heddle.torch.linear(x, w.detach()), (x,), (x,))


def test_a_decomposed_graph_runs_but_refuses_to_train():
    x = torch.randn(3, 2, 4)
    model = torch.nn.Sequential(
        heddle.torch.MLP(4, 8), heddle.torch.DotInteraction(), heddle.torch.Linear(5, 2)
    )
    decomposed = torch.export.export(model, (x,)).run_decompositions().module()
    assert_close(decomposed(x), model(x))
    for it in decomposed, torch.compile(decomposed, backend="aot_eager"):
        with pytest.raises(RuntimeError, match="do not decompose its operators"):
            it(x).sum().backward()


def test_tangled_rows(draw):
    x, w = draw(2, 3, 4, 5).transpose(0, 2), draw(6, 5)
    assert_close(heddle.torch.linear(x, w), x @ w.T)
    assert_close(heddle.torch.mlp(x, w, w.T, activation="relu"), (x @ w.T).relu() @ w)


def test_a_gradient_lies_as_its_weight_does(draw):
    for weight in draw(5, 4), draw(4, 5).T:
        _, (grad,) = with_gradients(lambda w=weight: heddle.torch.linear(draw(3, 4), w), [weight])
        assert grad.stride() == weight.stride()


def test_first_and_second_derivatives(draw, device):
    def grouped(x, weight, bias):
        return heddle.torch.grouped_linear(x, weight, ends_on(device), bias)

    def gated(x, w, bias):  # One weight has all three places.
        return heddle.torch.mlp(x, w, w.T, w_up=w, b_in=bias, b_up=bias, activation="silu")

    for function, inputs in [
        (heddle.torch.linear, (draw(2, 3, 4), draw(5, 4), draw(5))),
        (grouped, (draw(7, 4), draw(3, 2, 4), draw(3, 2))),
        (gated, (draw(2, 3, 4), draw(5, 4), draw(5))),
    ]:
        assert torch.autograd.gradcheck(function, inputs)
        assert torch.autograd.gradgradcheck(function, inputs)
        plain, graphed = (
            torch.autograd.grad(function(*inputs).sum(), inputs, create_graph=it)
            for it in (False, True)
        )
        assert_close(plain, graphed)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("bias", [False, True])
def test_mlp(draw, device, activation, gated, bias):
    options = {"activation": activation, "gated": gated, "bias": bias}
    block = heddle.torch.MLP(4, 7, **options, device=device, dtype=torch.float64)
    x = draw(2, 3, 4)

    def through(layer, x):
        return functional.linear(x, layer.weight, layer.bias)

    def reference():
        h = ACTIVATIONS[activation](through(block.gate or block.up, x))
        return through(block.down, h * through(block.up, x) if gated else h)

    inputs = [x, *block.parameters()]
    for _ in range(2):  # The second repeats the first one's calls, on other tensors.
        for it in inputs:
            it.data = torch.randn_like(it)
        assert_close(with_gradients(lambda: block(x), inputs), with_gradients(reference, inputs))
    with torch.no_grad():
        assert_close(block(x), reference())
        block.down.register_forward_hook(lambda layer, x, y: 2 * y)
        assert_close(block(x), 2 * reference())


@pytest.mark.parametrize("trained", range(7))
def test_an_mlp_with_one_input_that_trains(draw, trained):
    inputs = [draw(3, 4), draw(4, 5).T, draw(2, 5), draw(5, 4), draw(5), draw(5), draw(2)]
    for i, it in enumerate(inputs):
        inputs[i] = it.detach().requires_grad_(i == trained)

    def block(x, w_in, w_out, w_up, b_in, b_up, b_out):
        return heddle.torch.mlp(x, w_in, w_out, w_up=w_up, b_in=b_in, b_up=b_up, b_out=b_out)

    assert torch.autograd.gradcheck(block, inputs)


def test_grouped_linear(draw, device):
    layer, x = heddle.torch.GroupedLinear(3, 4, 5, device=device, dtype=torch.float64), draw(7, 4)
    first, last = (functional.linear(x, layer.weight[i], layer.bias[i]) for i in (0, 2))
    assert_close(layer(x, ends_on(device)), torch.cat([first[:2], last[2:6], 0 * last[6:]]))
    layer.weight.requires_grad_(False)
    layer(x, ends_on(device)).sum().backward()
    assert layer.bias.grad[:, 0].tolist() == [2, 0, 4]


@pytest.mark.parametrize("pair", [False, True])
def test_dot_interaction(draw, pair):
    x = draw(3, 4, 5, dtype=torch.float32)
    layer = heddle.torch.DotInteraction(order="upper", diagonal=True, pad_to=3 * 3)
    i, j = torch.triu_indices(4, 4)

    def reference():
        return functional.pad(torch.cat([x[:, 0], (x @ x.mT)[:, i, j]], 1), (0, 3))

    ours = with_gradients(lambda: layer(x[:, 0], x[:, 1:]) if pair else layer(x), [x])
    assert_close(ours, with_gradients(reference, [x]))
    (grad,) = torch.autograd.grad(layer(x).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        grad.sum().backward()


def test_a_repeated_interaction_follows_its_tensors(device, monkeypatch):
    calls, interact = [], heddle.interact
    monkeypatch.setattr(
        heddle, "interact", lambda *it, **options: calls.append(1) or interact(*it, **options)
    )
    i, j = torch.tril_indices(5, 5, -1)
    kept = []  # So that no address comes twice.
    for _, form in itertools.product(range(3), ("whole", "parts", "copies")):
        x = torch.randint(-3, 4, (7, 5, 12), device=device).float().requires_grad_()
        upstream = torch.randint(-3, 4, (7, 22), device=device).float()
        parts = x[:, 0], x[:, 1:]
        given = {"whole": x, "parts": parts, "copies": tuple(it.clone() for it in parts)}[form]
        y, expected = heddle.torch.interact(given), torch.cat([x[:, 0], (x @ x.mT)[:, i, j]], 1)
        (ours,), (theirs,) = (torch.autograd.grad(it, x, upstream) for it in (y, expected))
        assert torch.equal(y, expected)
        assert torch.equal(ours, theirs)
        kept += [given, upstream, y, ours]
    assert len(calls) == 3


def test_opcheck(draw, device):
    def new(*shape):
        return draw(*shape, dtype=torch.bfloat16)

    def plain(*shape):
        return new(*shape).detach()

    ops, ends = torch.ops.heddle, ends_on(device)
    block = new(2, 3, 8), new(16, 8), new(16), new(16, 8), None, new(8, 16), new(8)
    for operator, arguments in [
        (ops.linear, (new(2, 3, 8), new(8, 16).T, new(16), None, torch.float32)),
        (ops.linear, (new(7, 8), new(3, 16, 8), new(3, 16), ends, None)),
        (ops.mlp, (*block, "silu")),
        (ops.interact, (new(2, 3, 8), new(2, 8), "lower", False, 8)),
        (ops._product, (plain(8, 7), plain(7, 16), ends, None, None, torch.float32)),
        (ops._product_and_sums, (plain(8, 7), plain(7, 16), ends, False)),
        (ops._hidden, (plain(2, 3, 8), plain(8, 16), None, plain(16, 8).T, None, "relu", 2)),
        (ops._hidden_gradients, (plain(6, 8), plain(8, 16), *plain(2, 6, 16), "gelu", True)),
        (ops._interact_backward, (plain(2, 16), plain(2, 3, 8), plain(2, 8), "lower", False, 8)),
    ]:
        torch.library.opcheck(operator.default, arguments)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(draw, device, dtype):
    x = draw(7, 8, dtype=torch.float32)
    layers = {
        heddle.torch.Linear(8, 4): (x,),
        heddle.torch.MLP(8, 16): (x,),
        heddle.torch.GroupedLinear(3, 8, 4, dtype=torch.bfloat16): (x, ends_on(device)),
        heddle.torch.DotInteraction(): (x.view(7, 2, 4),),
    }
    for layer, inputs in layers.items():
        with torch.autocast(device, dtype):
            y = layer.to(device)(*inputs)
        assert y.dtype == dtype
        assert torch.autograd.grad(y.sum(), x)[0].dtype == torch.float32
        assert_close(y.float(), layer.float()(*inputs), atol=0.05, rtol=0.02)
    with torch.autocast(device, dtype):
        assert heddle.torch.linear(draw(2, 2), draw(2, 2)).dtype == torch.float64


def test_one_compiled_graph(draw, device):
    layers = torch.nn.ModuleList(
        [
            heddle.torch.MLP(8, 16, gated=True),
            heddle.torch.GroupedLinear(3, 8, 8),
            heddle.torch.DotInteraction(),
            heddle.torch.Linear(5, 3),
        ]
    ).to(device)
    ends = ends_on(device)

    def model(x):
        with torch.autocast(device, torch.bfloat16):
            y = layers[2](layers[1](layers[0](x), ends).view(-1, 2, 4))
            return heddle.torch.linear(y, layers[3].weight, out_dtype=torch.float32)

    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for rows in 7, 12:
        x = draw(rows, 8, dtype=torch.float32)
        inputs = [x, layers[0].gate.bias, layers[1].weight, layers[3].weight]
        assert_close(
            with_gradients(lambda x=x: compiled(x), inputs),
            with_gradients(lambda x=x: model(x), inputs),
        )
