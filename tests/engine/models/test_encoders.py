"""Each kind of base behind the encoders' seam: as trained, as served, and as transformers alone runs it."""

import pytest
import torch
from tokenizers import BertWordPieceTokenizer
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM

from engine.detection.windows import frame, pad
from engine.models.checkpoint import Checkpoint
from engine.models.encoders import load_encoder
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.hub import Pretrained
from engine.models.linear import Precision
from engine.training.recipe import Stage
from engine.training.tunable_encoder import TunableEncoder
from tests.engine.conftest import CPU

TEXTS = ["one two three ! four", "two"]
SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
WORDS = ["!", "one", "two", "three", "[SEP]", "[PAD]", "[CLS]", "[UNK]", "[MASK]", "four"]
"""Ordinary words hold the numbers that Parley gives to the special tokens."""
SPECIAL = {"pad_token_id": 5, "cls_token_id": 6, "bos_token_id": 6, "sep_token_id": 4, "eos_token_id": 4}


@pytest.fixture(params=["bert", "roberta", "xlm-roberta", "modernbert"])
def base(request, tmp_path, monkeypatch):
    monkeypatch.setattr("engine.training.loop.fast_bfloat16", lambda _: False)
    monkeypatch.setattr("engine.training.lora.speed_up_frozen", lambda *_: None)
    torch.manual_seed(0)
    pad = {"pad_token_id": 1} if "roberta" in request.param else {}
    words = [*WORDS]
    if pad:  # Their positions are counted from it.
        words[1], words[5] = words[5], words[1]
    config = AutoConfig.for_model(request.param, vocab_size=len(words), **SIZES, **SPECIAL | pad)
    AutoModelForMaskedLM.from_config(config).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    return Pretrained(str(tmp_path))


@pytest.mark.parametrize("mean", [False, True])
@torch.no_grad()
def test_a_base_trains_serves_and_resumes_alike(base, mean):
    stage, vocabulary = Stage("judge", rank=4, frozen_share=0.5), Vocabulary(Checkpoint(base.fetch()))
    rows = pad([*map(frame, vocabulary.encode(TEXTS))], CPU)
    assert [*map(vocabulary.decode, vocabulary.encode(TEXTS))] == ["one two three! four", "two"]

    tunable, plain = TunableEncoder(base, 3, stage, CPU, mean=mean), AutoModel.from_pretrained(base.name).eval()
    tunable.head.weight.normal_()
    tokenizer = BertWordPieceTokenizer(f"{base.name}/vocab.txt")
    for text, logits in zip(TEXTS, untrained := tunable(rows), strict=True):
        hidden = plain(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state[0]
        torch.testing.assert_close(logits, tunable.head(hidden.mean(0) if mean else hidden[0]), atol=1e-3, rtol=0)

    for parameter in filter(lambda one: one.requires_grad, tunable.body.parameters()):
        parameter.normal_(std=0.3)
    trained, adapter = tunable(rows), tunable.adapter()
    assert not torch.allclose(trained, untrained, atol=0.1)
    served = load_encoder(Checkpoint(base.fetch(), adapter), Precision(CPU), mean)
    for again in (served, TunableEncoder(base, 3, stage, CPU, adapter, mean)):
        torch.testing.assert_close(again(rows), trained, atol=0.02, rtol=0)
    torch.testing.assert_close(served.words.float(), tunable.words, atol=1e-3, rtol=0)
