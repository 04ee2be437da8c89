"""The real architectures with random weights, for timing and parity where nothing can be downloaded."""

import re
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from tokenizers import ByteLevelBPETokenizer
from tokenizers.processors import RobertaProcessing
from transformers import LlamaConfig, LlamaForCausalLM, RobertaConfig, RobertaModel

from engine.corpora import model_written
from engine.detection.calibration import Calibration, Scale
from engine.detection.intents import HEADS
from engine.detection.networks import SCREEN_LAYERS, SCREEN_WIDTH, Screen
from engine.detection.outputs import ALARMS, SERVED
from engine.generation import vetter
from engine.generation.gedi import VOCABULARY, WIDTH, GeDi
from engine.models import files
from engine.models.folders import open_model, write_manifest
from engine.text.evasion import Lexicon


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    width: int
    layers: int
    feed: int
    heads: int
    shared_heads: int = 1


ROBERTA_BASE = Shape(50_265, 768, 12, 3072, 12)
SMOLLM_360M = Shape(49_152, 960, 32, 2560, 15, 5)


def write_random_models(folder: Path, judge: Shape = ROBERTA_BASE, generator: Shape = SMOLLM_360M) -> Path:
    """Write two bases and every trained part under `folder`, and give the folder to use as `weights`."""
    torch.manual_seed(0)
    texts = [row["reply"] for row in model_written("replies")] + [
        row["text"].lower() for row in model_written("detection")
    ]
    weights = folder / "weights"
    _detector(_base(folder / "judge", texts, judge), judge, weights)
    _writer(_base(folder / "generator", texts, generator), generator, weights)
    words = Counter(re.findall("[a-z]+", " ".join(texts).lower()))
    Lexicon({word: (count, 0) for word, count in words.items()}).save(weights / "detector" / files.LEXICON)
    return weights


def _base(folder: Path, texts: list[str], shape: Shape) -> Path:
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts, shape.vocabulary, 1, False, ["<s>", "<pad>", "</s>"])
    tokenizer.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0))
    folder.mkdir(parents=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def _sizes(shape: Shape) -> dict[str, int]:
    return {
        "vocab_size": shape.vocabulary,
        "hidden_size": shape.width,
        "num_hidden_layers": shape.layers,
        "intermediate_size": shape.feed,
        "num_attention_heads": shape.heads,
    }


def _write(weights: Path, name: str, base: Path, **manifest: Any) -> Path:
    """A model's manifest, with the shipped one's values for the rest."""
    write_manifest(weights / name, open_model(name).manifest | {"base": {"name": str(base)}, "stages": []} | manifest)
    return weights / name


def _detector(base: Path, shape: Shape, weights: Path) -> None:
    RobertaModel(RobertaConfig.from_dict(_sizes(shape)), add_pooling_layer=False).save_pretrained(base)
    scale = Scale(1.0, 0.0, {"low": 2.0, "medium": 1.0, "high": 0.0})
    thresholds = asdict(Calibration(scale, scale, {"ad_hominem": 0.0}))
    folder = _write(weights, "detector", base, heads={"judge": SERVED, "screen": ALARMS}, thresholds=thresholds)
    head = {"head.weight": torch.randn(len(SERVED), shape.width) * 0.05, "head.bias": torch.full((len(SERVED),), -6.0)}
    files.save_part(folder / files.JUDGE, head)
    screen = Screen(torch.zeros(1, shape.width), SCREEN_WIDTH, SCREEN_LAYERS)
    files.save_part(folder / files.SCREEN, screen.state_dict(), screen.shape)
    heads = len(vetter.HEADS)
    head = {"head.weight": torch.randn(heads, shape.width) * 0.05, "head.bias": torch.full((heads,), -6.0)}
    files.save_part(_write(weights, "vetter", base, heads=vetter.HEADS) / files.VETTER, head)
    head = {"head.weight": torch.randn(len(HEADS), shape.width) * 0.05, "head.bias": torch.zeros(len(HEADS))}
    head["head.bias"][HEADS.index("small_talk")] = 20  # so that chat reaches the generator
    for name in ("intents", "second_opinion"):
        files.save_part(_write(weights, name, base, heads=HEADS) / files.INTENTS, head)


def _writer(base: Path, shape: Shape, weights: Path) -> None:
    extra = {"num_key_value_heads": shape.shared_heads, "tie_word_embeddings": True, "eos_token_id": 2}
    LlamaForCausalLM(LlamaConfig.from_dict(_sizes(shape) | extra)).bfloat16().save_pretrained(base)
    files.save_part(_write(weights, "generator", base) / files.GENERATOR, {})
    vocabulary = list(range(min(VOCABULARY, shape.vocabulary // 2)))
    gedi = GeDi(torch.zeros(shape.vocabulary, WIDTH), torch.tensor(vocabulary))
    tensors = {**gedi.state_dict(), "centre": torch.zeros(shape.width), "axes": torch.randn(shape.width, WIDTH)}
    files.save_part(_write(weights, "gedi", base) / files.GEDI, tensors, {"vocabulary": vocabulary})
    files.save_part(_write(weights, "salience", base) / files.SALIENCE, {"table": torch.randn(shape.vocabulary) - 0.5})
