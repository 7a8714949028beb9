# RUN: %pytest %s
"""What the back end does with a PyTorch or a target that cannot do all that it asks."""

import subprocess
import sys

import fusion.torch
import pytest
import torch


@pytest.fixture
def refuse(monkeypatch):
    """Makes the compiler refuse each program for whose text `is_refused` holds."""
    load = fusion._function.load

    def install(is_refused, kind=fusion.Error):
        def load_or_refuse(text, *rest):
            if is_refused(text):
                raise kind("program:3:9: error: this target lacks it\n  %0 = ...")
            return load(text, *rest)

        monkeypatch.setattr(fusion._function, "load", load_or_refuse)

    return install


def explain_and_compare(function, *arguments, device):
    options = {"device": device}
    found = torch.compile(function, backend="fusion", options=options)(*arguments)
    torch.testing.assert_close(found, function(*arguments))
    return fusion.torch.explain(function, *arguments, options=options)


def test_only_the_refused_ops_run_in_pytorch(refuse, device):
    def function(x, first, second):
        variance, mean = torch.var_mean(x, 1, keepdim=True)
        return ((x - mean) * first.float().t() + variance).tanh() * second[0].float()

    refuse(lambda text: "f8E4M3FN" in text)
    weights = torch.randn(2, 8, 8).to(torch.float8_e4m3fn)
    explanation = explain_and_compare(function, torch.randn(8, 8), *weights, device=device)
    reason = "it cannot be compiled: this target lacks it"
    assert explanation.fallbacks == [("aten._to_copy.default", reason)] * 2
    assert [len(ops) for ops in explanation.partitions] == [6]


def test_a_target_that_compiles_nothing(refuse, device):
    refuse(lambda text: True)
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4))
    x, dy = torch.randn(2, 3, 4)
    compiled = torch.compile(model, backend="fusion", options={"device": device})
    found, expected = (torch.autograd.grad(f(x), model[0].weight, dy) for f in (compiled, model))
    torch.testing.assert_close(found, expected)
    assert fusion.torch.explain(model, x, options={"device": device}).partitions == []


def test_a_region_that_is_refused_only_as_a_whole_is_divided(refuse, device):
    refuse(lambda text: "math.sin" in text and "math.cos" in text)
    x = torch.randn(8)
    explanation = explain_and_compare(lambda x: x.sin().exp().cos(), x, device=device)
    assert explanation.partitions == [["aten.sin.default"], ["aten.cos.default"]]


def test_a_broken_installation_is_reported(refuse, device):
    refuse(lambda text: True, type("BrokenInstallation", (fusion.Error,), {}))
    with pytest.raises(RuntimeError, match="this target lacks it"):
        torch.compile(torch.sin, backend="fusion", options={"device": device})(torch.ones(2))


def test_an_old_pytorch_is_told_which_is_needed():
    code = """import torch, torch._dynamo
torch.__version__ = "2.9.1+cu128"
torch.compile(torch.sin, backend="fusion")(torch.ones(1))"""
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: fusion.torch needs PyTorch 2.10 or later, but this is 2.9" in child.stderr
