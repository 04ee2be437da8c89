"""Parley's own layers against transformers', and its files."""

import json
import os
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModel, AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

from engine.detection.detector import Detector
from engine.generation.writer import load_model
from engine.models import files, hub
from engine.models.blocks import Cache
from engine.models.checkpoint import Checkpoint
from engine.models.device import choose_device, fast_bfloat16
from engine.models.folders import SHIPPED, open_model
from engine.models.linear import Int8Linear, Precision, int8_works
from engine.training.frozen import FrozenInt8
from engine.types import EngineError, EngineSettings, Message

CPU = torch.device("cpu")
ROWS = torch.tensor([[0, 10, 11, 12, 2, 2, 13, 2], [0, 20, 21, 2, 1, 1, 1, 1]])


@torch.no_grad()
def test_the_judge_equals_transformers_roberta(tiny_weights, tiny_detector):
    model = AutoModel.from_pretrained(tiny_weights.parent / "judge").eval()
    head = open_model("detector", tiny_weights).tensors(files.JUDGE)
    hidden = model(ROWS, attention_mask=ROWS != 1).last_hidden_state[:, 0]
    torch.testing.assert_close(
        tiny_detector.reader.judge(ROWS), hidden @ head["head.weight"].T + head["head.bias"], atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_frozen_int8_layer_passes_back_the_gradient_of_the_full_one(dtype):
    if dtype == torch.bfloat16 and not fast_bfloat16(CPU):
        pytest.skip("this processor lacks bfloat16")
    torch.manual_seed(0)
    layer, wanted = torch.nn.Linear(128, 64, dtype=dtype), torch.randn(2, 5, 64, dtype=dtype)
    inputs = torch.randn(2, 5, 128, dtype=dtype, requires_grad=True)
    full, quick = (
        torch.autograd.grad((one(inputs) - wanted).square().sum(), inputs)[0] for one in (layer, FrozenInt8(layer))
    )
    assert (quick - full).norm() < 0.04 * full.norm()


@torch.no_grad()
def test_another_architecture_decodes_through_the_cache(tmp_path):
    GPT2LMHeadModel(GPT2Config(vocab_size=100, n_embd=64, n_layer=2, n_head=2)).save_pretrained(tmp_path)
    model, cache = load_model(Checkpoint(tmp_path), Precision(CPU)), Cache(1, 8)
    model(torch.tensor([[5, 6, 7, 8]]), torch.arange(4)[None], cache, 4)
    rewound = model(torch.tensor([[9]]), torch.tensor([[2]]), cache, 8)
    expected = AutoModelForCausalLM.from_pretrained(tmp_path).eval()(torch.tensor([[5, 6, 9]])).logits[:, -1]
    torch.testing.assert_close(rewound, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("backend", ["fbgemm", "qnnpack"])
def test_int8_is_close_despite_outliers(backend, monkeypatch):
    if backend not in torch.backends.quantized.supported_engines:
        pytest.skip(f"this build of torch has no {backend}")
    monkeypatch.setattr(torch.backends.quantized, "engine", backend)
    torch.manual_seed(0)
    weight, bias, inputs = torch.randn(96, 256), torch.randn(96), torch.randn(7, 256)
    inputs[:, 3] *= 60
    inputs[0] *= 1000
    exact = inputs @ weight.T + bias
    assert ((Int8Linear(weight, bias)(inputs) - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.025


@pytest.fixture
def unprobed(monkeypatch):
    monkeypatch.setattr(torch.backends.quantized, "engine", torch.backends.quantized.engine)
    int8_works.cache_clear()
    yield
    int8_works.cache_clear()


def test_arm_never_gets_the_kernels_of_x86(unprobed, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert Precision.best(CPU).int8
    assert torch.backends.quantized.engine == "qnnpack"


@pytest.mark.parametrize("fault", ["refuses", "is wrong"])
def test_where_int8_does_not_work_the_models_run_in_floats(unprobed, monkeypatch, tiny_weights, tiny_detector, fault):
    def forward(self, inputs):
        if fault == "refuses":
            raise RuntimeError("Your CPU doesn't support FBGEMM.")
        return inputs[:, :64]

    monkeypatch.setattr(Int8Linear, "forward", forward)
    messages = [Message("hello there")]
    logits = Detector.load(tiny_weights, Precision.best(CPU)).reader.logits(messages, screened=False)
    torch.testing.assert_close(logits, tiny_detector.reader.logits(messages, screened=False))


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
def test_the_advice_for_a_damaged_download_names_the_folder_that_holds_its_files(tmp_path, name):
    repository = tmp_path / "models--some--base"
    blob, snapshot = repository / "blobs/1", repository / "snapshots/abc"
    for folder in (blob.parent, snapshot):
        folder.mkdir(parents=True)
    blob.write_text("cut short")
    (snapshot / "config.json").write_text("{}")
    (snapshot / name).symlink_to(blob)
    with pytest.raises(EngineError, match=f"Delete {repository}, then"):
        hub.open_tokenizer(Checkpoint(snapshot).folder)


def test_int8_is_right_with_avx2_alone():
    script = """
import torch
from engine.models.linear import Int8Linear
weight, inputs = torch.randn(64, 256).sign(), torch.randn(5, 256)
print(float((Int8Linear(weight, None)(inputs) - inputs @ weight.T).norm() / (inputs @ weight.T).norm()))
"""
    held = {"ATEN_CPU_CAPABILITY": "avx2", "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert float(subprocess.check_output([sys.executable, "-c", script], env=os.environ | held)) < 0.025


def test_the_engine_imports_without_the_bots_libraries():
    absent = ["discord", "sqlalchemy", "aiohttp", "pydantic_settings", "peft", "nltk", "ray", "charset_normalizer"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import engine.bench.run, engine.serving.local"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_newer_or_damaged_part_is_refused(tmp_path):
    path = tmp_path / "part.safetensors"
    save_file({}, path, {"parley": json.dumps({"format": files.FORMAT + 1})})
    with pytest.raises(EngineError, match="newer Parley"):
        files.load_part(path)
    path.write_bytes(b"cut short")
    with pytest.raises(EngineError, match="Could not read"):
        files.load_part(path)


def test_a_failed_download_names_the_cause_and_the_cure(monkeypatch):
    def refuse(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(hub, "snapshot_download", refuse)
    with pytest.raises(EngineError, match=r"No space left on device\nCheck"):
        hub.DISTILGPT2.fetch()


def test_an_absent_device_is_refused():
    with pytest.raises(EngineError, match="not available"):
        choose_device(EngineSettings(device="cuda:99"))


def test_the_shipped_weights_stay_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 44e6
