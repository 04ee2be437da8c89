"""The vetter's stages in a recipe."""

import random
from dataclasses import replace

from engine.generation.vetter import FIT, HEADS, RELEVANT, Vetter
from engine.models.checkpoint import Checkpoint
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import VETTER, save_part
from engine.models.folders import select_heads
from engine.models.linear import Precision
from engine.training.detector.examples import own_examples
from engine.training.heads import Example, Syllabus, train_heads
from engine.training.loop import Outcome
from engine.training.tunable_encoder import TunableEncoder
from engine.training.vetter.examples import stance_examples, tone_examples
from engine.training.vetter.refit import draw, read_features, refit_vetting
from engine.training.workshop import Workshop

_PASS_ROWS, _STANCE_ROWS, _TONE_ROWS = 20_000, 11_000, 6_000


def train_vetter(shop: Workshop) -> Outcome:
    base, manifest = shop.base("vetter"), shop.draft.manifest
    start = select_heads(shop.draft.tensors(VETTER), "head", manifest["heads"], HEADS) if shop.stage.continues else None
    network, rows = TunableEncoder(base, len(HEADS), shop.stage, shop.device, start), _examples(shop, "train")

    def one_pass() -> list[Example]:
        return random.choices(rows, [one.repeats for one in rows], k=min(_PASS_ROWS, len(rows)))

    dev = list(stance_examples(shop.corpora, shop.lexicon(), "dev"))
    syllabus = Syllabus(HEADS, one_pass, dev, [("stance", FIT), ("stance", RELEVANT)])
    outcome = train_heads(network, Vocabulary(Checkpoint(base.fetch())), syllabus, shop.course)
    save_part(shop.draft.paths[VETTER], network.adapter())
    manifest["heads"] = list(HEADS)
    return outcome


def refit_vetter(shop: Workshop) -> Outcome:
    vetter, lexicon = Vetter.of(shop.draft, Precision.best(shop.device)), shop.lexicon()
    examples = [
        *draw(list(stance_examples(shop.corpora, lexicon, "train")), _STANCE_ROWS),
        *draw(list(tone_examples(shop.corpora, lexicon, "train")), _TONE_ROWS),
    ]
    refit_vetting(examples, read_features(vetter, examples), shop.draft.paths[VETTER], shop.draft.manifest["heads"])
    return Outcome()


def _examples(shop: Workshop, split: str) -> list[Example]:
    """Replies, and the messages from which it learns what harm is and whom hate is aimed at."""
    corpora, lexicon = shop.corpora, shop.lexicon()
    messages = [replace(one, context="") for one in own_examples(corpora.model_written("detection", split), lexicon)]
    replies = [*stance_examples(corpora, lexicon, split), *tone_examples(corpora, lexicon, split)]
    return [one for one in (*replies, *messages) if one.text]
