"""Importing, the stubs, the program, tuning, the chart and the examples."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libraries import need, run_python

import heddle

ROOT = Path(__file__).parents[2]


def test_importing_loads_no_framework_and_no_driver():
    script = "import heddle, sys; print(*sys.modules, open('/proc/self/maps').read())"
    loaded = run_python("-c", script)
    assert "heddle._core" in loaded.split()
    assert not {"numpy", "torch", "jax", "cupy", "matplotlib"} & set(loaded.split())
    assert not re.search("libcuda|libnvrtc|libamdhip", loaded)


def test_the_stubs_agree_with_the_module():
    stub = ast.parse(Path(heddle.__file__).with_name("_core.pyi").read_text())
    defined = [it for it in stub.body if isinstance(it, ast.FunctionDef | ast.ClassDef)]
    public = {it.name for it in defined if it.name[0] != "_"}
    assert public == {it for it in dir(heddle._core) if it[0] != "_"}

    def names(arguments):
        return [[it.arg for it in kind] for kind in (arguments.args, arguments.kwonlyargs)]

    for it in defined:
        if isinstance(it, ast.FunctionDef) and it.name in public:
            signature = getattr(heddle._core, it.name).__nb_signature__[0][0]
            actual = ast.parse(re.sub(r"\\=?\d+", "...", signature) + ": ...").body[0]
            assert names(it.args) == names(actual.args), it.name

    with pytest.raises(TypeError) as refusal:
        heddle.gemm(np.eye(1), np.eye(1), unknown=1)
    options = [it.body for it in defined if it.name.startswith("_Options")]
    keywords = str(refusal.value).partition("keywords are ")[2].split(", ")
    assert {it.target.id for body in options for it in body} == set(keywords)


def test_a_tuned_winner_is_used(cache):
    script = """if True:
        import heddle, numpy as np
        rows = [{"m": 8, "n": 16, "k": 32, "input": "f32", "layout": "rrr", "name": "a, 'b'"}]
        (row,) = heddle.tune(rows, device="cpu", candidates=2, repeat=1, warm=True)["results"]
        plan = heddle.prepare(np.ones((8, 32), "f4"), np.ones((32, 16), "f4"))
        print(row["name"], plan.tuned, plan.config == row["config"])
    """
    assert run_python("-c", script, env=cache) == "a, 'b' True True\n"


def test_bad_shapes_to_tune_are_refused(tmp_path):
    with pytest.raises(ValueError, match="shapes is empty"):
        heddle.tune([], device="cpu")
    with pytest.raises(ValueError, match="shapes, line 2: m is"):
        heddle.tune([{"m": -1, "n": 1, "k": 1}], device="cpu")
    with pytest.raises(TypeError, match="must be a mapping"):
        heddle.tune([(4, 4, 4)], device="cpu")
    with pytest.raises(ValueError, match="absent.csv"):
        heddle.tune(tmp_path / "absent.csv", device="cpu")


def test_a_chart_of_a_benchmark(tmp_path):
    shapes, results, chart = (tmp_path / it for it in ("shapes.csv", "results.json", "chart.svg"))
    shapes.write_text("name,m,n,k,input\n$\\frac$,8,8,8,f32\n")
    flags = "--device", "cpu", "--json", "--repeat", "1", "--warm"
    results.write_text(run_python("-m", "heddle", "bench", shapes, *flags))
    run_python("-m", "heddle.chart", results, "-o", chart)
    speedup = json.loads(results.read_text())["results"][0]["speedup"]
    assert f"<!-- {speedup:.2f} -->" in chart.read_text()
    assert "<!-- $\\frac$ -->" in chart.read_text()

    done = subprocess.run([sys.executable, "-m", "heddle.chart", shapes], capture_output=True)
    assert done.returncode == 2 and b"shapes.csv is not from `heddle bench --json`" in done.stderr


def test_the_numpy_example():
    assert run_python(ROOT / "examples/arrays.py") == "y is right, and int4 is 12% from it\n"


def test_the_pytorch_example():
    need("torch")
    output = run_python(ROOT / "examples/accelerate.py")
    assert "Switched 2 linear layers, and fused 1 MLP blocks." in output and "it learns" in output
