import copy
import pickle
from pathlib import Path

import pytest
from libraries import NEEDED, need, run_python

torch = need("torch")

from heddle.torch import accelerate, linear  # noqa: E402

nn = torch.nn
assert_close = torch.testing.assert_close
pytestmark = pytest.mark.filterwarnings("ignore:Heddle is tuned for")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(6, 6) for _ in range(3))
        self.act = nn.SiLU()
        self.scale = 1


def block_with(forward):
    return type("Custom", (Block,), {"forward": forward})()


def plain(*more):
    return nn.Sequential(nn.Linear(6, 9), nn.GELU(), *more, nn.Linear(9, 6))


FUSED = ["_hidden", "_product"]


def operators_of(model, x):
    names = []

    class Spy(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            if operator.namespace == "heddle":
                names.append(operator._opname)
            return operator(*arguments, **keywords or {})

    with Spy():
        model(x)
    return names


def gated(self, x):
    return self.c(self.act(self.a(x)) * self.b(x))


def keeps(self, x):
    self.hidden = self.act(self.a(x)) * self.b(x)
    return self.c(self.hidden)


@pytest.mark.parametrize(
    ("make", "is_fused"),
    [
        (plain, True),
        (lambda: plain(nn.Identity(), nn.Dropout(0)).append(nn.Dropout(0)), True),
        (lambda: plain(nn.Tanh()), False),
        (lambda: plain(nn.ReLU()), False),
        (lambda: block_with(lambda s, x: s.c(s.act(s.a(x)) * s.b(x))), True),
        (lambda: block_with(lambda s, x: s.a(s.c(x) * s.act(s.b(x)))), True),
        (lambda: block_with(lambda s, x: s.c(s.act(s.a(x)) + s.b(x))), False),
        (lambda: block_with(lambda s, x: s.c(s.act(s.a(x)) * s.b(x * x))), False),
        (lambda: block_with(lambda s, x: s.c(s.act(s.a(x) * s.b(x)))), False),
        (lambda: block_with(lambda s, x: s.c(s.act(s.a(x)) * s.b(x)) + x), False),
        (lambda: block_with(lambda s, x: s.c(s.act(s.a(x)) * s.b(x)) if s.scale else x), False),
        (lambda: block_with(lambda s, x: s.c(s.act(s.a(x)) * s.b(x)) * 2), False),
        (lambda: block_with(keeps), False),
        (lambda: block_with(lambda s, x: [gated(s, x), x][hasattr(s, "absent")]), False),
        (lambda: block_with(lambda s, x: gated(s, x) if torch.is_grad_enabled() else x), False),
    ],
)
def test_a_block_is_fused_only_if_it_is_an_mlp(make, is_fused):
    torch.manual_seed(0)
    model, x = make(), torch.randn(2, 3, 6)
    expected = model(x)
    report = accelerate(model)
    assert report.mlps == [""] * is_fused
    assert operators_of(model, x) == (FUSED if is_fused else ["_product"] * len(report.linears))
    assert_close(model(x), expected)


@pytest.mark.parametrize(
    "function",
    [torch.relu, nn.functional.silu, lambda x: nn.functional.gelu(x, approximate="tanh")],
)
def test_an_activation_may_be_a_function(function):
    model, x = block_with(lambda s, x: s.b(function(s.a(x)))).double(), torch.randn(3, 6).double()
    del model.c, model.act
    expected = model(x)
    assert accelerate(model).mlps == [""]
    assert_close(model(x), expected)


class Adapter(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base, self.weight, self.bias = base, base.weight, base.bias

    def forward(self, x):
        return self.base(x) + 1


@pytest.mark.parametrize(
    "change",
    [
        lambda it: it.__setitem__(0, Adapter(it[0])),
        lambda it: it[0].register_forward_hook(lambda layer, x, y: 2 * y),
        lambda it: it[3].register_forward_pre_hook(lambda layer, x: -x[0]),
        lambda it: it.__setitem__(1, nn.ReLU()),
        lambda it: it.append(nn.Tanh()),
        lambda it: it.train(),
    ],
)
def test_a_later_change_is_not_passed_by(change):
    original, x = plain(nn.Dropout(0.5)).eval(), torch.randn(3, 6)
    model = copy.deepcopy(original)
    accelerate(model)
    assert operators_of(model, x) == FUSED
    assert_close(model[:2](x), original[:2](x))
    results = []
    for it in model, original:
        change(it)
        torch.manual_seed(0)
        results.append(it(x))
    assert_close(*results)


def test_a_hook_on_every_module_sees_the_layers():
    model, x, seen = plain(), torch.randn(3, 6), []
    accelerate(model)
    with nn.modules.module.register_module_forward_hook(lambda it, *_: seen.append(it)):
        model(x)
    assert seen == [*model, model]


def test_what_the_operators_lack_is_left_to_pytorch():
    original, x = plain().requires_grad_(False), torch.randn(3, 6)
    model = copy.deepcopy(original)
    accelerate(model)
    nested = torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged)
    for use in [
        lambda it: torch.func.jacfwd(it)(x[0]),
        lambda it: torch.func.vmap(torch.func.grad(lambda x: it(x).sum()))(x),
        lambda it: it(nested).values(),
        lambda it: it(x.to_sparse()),
    ]:
        assert_close(use(model), use(original))


def test_a_graph_that_was_exported_for_inference_can_train():
    model, x = nn.Sequential(plain()), torch.randn(3, 6, requires_grad=True)
    expected = torch.autograd.grad(model(x).sum(), x)
    accelerate(model)
    with torch.no_grad():
        exported = torch.export.export(model, (x,)).module()
    assert "heddle.mlp" in exported.code
    assert_close(torch.autograd.grad(exported(x).sum(), x), expected)


def test_weights_that_start_within_an_element():
    model, x = plain(), torch.randn(3, 6)
    expected = model(x)
    for it in model.parameters():
        memory = bytearray(1) + it.detach().numpy().tobytes()
        it.data = torch.frombuffer(memory, dtype=it.dtype, offset=1).view(it.shape)
    first = model[0]
    assert_close(linear(x, first.weight, first.bias), first(x))
    accelerate(model)
    assert all(it.data_ptr() % 4 == 0 for it in model.parameters())
    assert_close(model(x), expected)


def test_the_report():
    model = nn.ModuleDict({"mlp": plain(), "attention": nn.MultiheadAttention(6, 2)})
    model["complex"] = nn.Linear(2, 2, dtype=torch.complex64)
    with pytest.warns(UserWarning, match="tuned for Hopper GPUs.* on cpu"):
        report = accelerate(model)
    assert (report.linears, report.mlps) == (["mlp.0", "mlp.2"], ["mlp"])
    assert list(report.skipped) == ["attention.out_proj", "complex"]
    assert "Left complex: its weight is torch.complex64" in str(report)
    again = accelerate(model)
    assert again.linears == again.mlps == []


def small_models():
    hf = need("transformers")
    torch.manual_seed(0)
    sizes = {"vocab_size": 51, "num_hidden_layers": 1, "num_attention_heads": 2, "hidden_size": 16}
    dropouts = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    yield hf.GPT2LMHeadModel(hf.GPT2Config(**sizes, **dropouts))
    yield hf.LlamaForCausalLM(hf.LlamaConfig(**sizes, intermediate_size=24))


def test_transformers_train_alike(device):
    for model in small_models():
        model.to(device, torch.float64)
        tokens = torch.randint(51, (2, 5), device=device)
        parameters, state = list(model.parameters()), model.state_dict(keep_vars=True)

        def step(model, parameters=parameters, tokens=tokens):
            logits = model(tokens, use_cache=False).logits
            return logits, torch.autograd.grad(logits.square().sum(), parameters)

        expected = step(model)
        report = accelerate(model)
        assert len(report.mlps) == 1 and not report.skipped
        after = model.state_dict(keep_vars=True)
        assert list(after) == list(state) and all(after[it] is state[it] for it in state)
        assert operators_of(model, tokens).count("_hidden") == 1
        assert_close(step(model), expected, rtol=1e-5, atol=1e-7)  # Llama's norm is in f32.
        compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
        assert_close(step(compiled), expected, rtol=1e-5, atol=1e-7)
        for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            assert operators_of(twin, tokens) == operators_of(model, tokens)


def test_distilgpt2_says_the_same(device):
    hf, name = need("transformers"), "distilbert/distilgpt2"
    try:
        model = hf.AutoModelForCausalLM.from_pretrained(name).to(device)
    except OSError as error:
        if "transformers" in NEEDED:
            raise
        pytest.skip(f"{name} cannot be downloaded: {error}")
    prompt = hf.AutoTokenizer.from_pretrained(name)("A loom's heddle is", return_tensors="pt")
    prompt = prompt.to(device)

    @torch.no_grad()
    def run():
        return model(**prompt).logits, model.generate(**prompt, max_new_tokens=16, do_sample=False)

    logits, text = run()
    report = accelerate(model)
    assert (len(report.linears), len(report.mlps)) == (25, 6)
    assert model.lm_head.weight is model.transformer.wte.weight
    assert_close(run(), (logits, text), rtol=1e-5, atol=1e-4)


def test_the_benchmark_runs(device):
    need("transformers")
    script = Path(__file__).parents[2] / "bench/models.py"
    lines = run_python(script, "--device", device, "--trial").splitlines()
    assert sum("speed-up" in line for line in lines) == 7
