"""The trainer's fast paths, each against a plain way to the same result."""

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional
from transformers import AutoModelForCausalLM

from engine.generation.llama import Llama
from engine.generation.prompt import Prompter
from engine.generation.writer import open_generator
from engine.models.blocks import Cache
from engine.models.checkpoint import Checkpoint
from engine.models.linear import Precision
from engine.training.generator.train import make_threads, predict_only, thread_loss, tunable
from engine.training.lora import adapter_tensors
from engine.training.recipe import Stage
from engine.training.vetter.refit import refit
from engine.types import Kind, Message
from tests.engine.conftest import CPU

VOCABULARY = torch.arange(600)


@pytest.fixture
def source(tiny_weights, monkeypatch):
    monkeypatch.setattr("engine.training.lora.speed_up_frozen", lambda *_: None)
    monkeypatch.setattr("engine.training.loop.fast_bfloat16", lambda _: False)
    return open_generator(tiny_weights)[1]


@torch.no_grad()
def test_packed_threads_have_the_loss_of_each_reply_alone(source, tiny_detector):
    prompter = Prompter(source.folder, source.end_token)
    pairs = [("hello", "Hi there."), ("hello", "Good morning to you."), ("good night", "Sleep well.")]
    threads = make_threads(
        [{"kind": "chat", "text": text, "reply": reply} for text, reply in pairs], prompter, tiny_detector.lexicon
    )
    plain, losses = AutoModelForCausalLM.from_pretrained(source.folder, dtype=torch.float32), []
    for text, reply in pairs:
        prompt, answer = prompter.prompt(Kind.CHAT, Message(text)), prompter.reply(reply)
        logits = plain(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
        losses += functional.cross_entropy(logits, torch.tensor(answer), reduction="none").tolist()
    model = tunable(source.folder, Stage("generator", rank=4), CPU, {})
    predict_only(model, VOCABULARY)
    assert len(threads) == 2
    assert thread_loss(model, threads, VOCABULARY).item() == pytest.approx(sum(losses) / len(losses), abs=1e-4)


@torch.no_grad()
def test_a_generators_adapter_serves_and_resumes_as_it_trained(source):
    tokens, positions = torch.tensor([5, 60, 7, 300]), torch.arange(4)

    def last_logits(model):
        return model(tokens[None]).logits[:, -1]

    torch.manual_seed(0)
    model = tunable(source.folder, Stage("generator", rank=4), CPU, {})
    before = last_logits(model)
    for parameter in filter(lambda one: one.requires_grad, model.parameters()):
        parameter.normal_(std=0.1)
    trained = last_logits(model)
    assert not torch.allclose(trained, before, atol=0.1)
    served = Llama(Checkpoint(source.folder, adapter_tensors(model)), Precision(CPU))
    resumed = tunable(source.folder, Stage("generator", frozen_share=0.5), CPU, adapter_tensors(model))
    torch.testing.assert_close(served(tokens[None], positions[None], Cache(1, 4), 4), trained, atol=1e-4, rtol=0)
    torch.testing.assert_close(last_logits(resumed), trained, atol=1e-4, rtol=0)
    assert adapter_tensors(resumed).keys() == adapter_tensors(model).keys()
    assert {name.split(".")[2] for name, one in resumed.named_parameters() if one.requires_grad} == {"1"}


def test_a_head_refitted_from_zero_is_plain_logistic_regression():
    torch.manual_seed(0)
    features = torch.randn(300, 6)
    targets = (features[:, 0] + torch.randn(300) > 0.5).float()
    plain = LogisticRegression(C=1 / 8, tol=1e-8).fit(features, targets)
    weights = refit(features, targets, torch.zeros(7), pull=4)
    assert weights.tolist() == pytest.approx([*plain.coef_[0], *plain.intercept_], abs=2e-3)
