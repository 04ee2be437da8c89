"""The detector's stages in a recipe."""

import random
from collections.abc import Sequence
from dataclasses import asdict, replace

from engine.corpora import text_key
from engine.detection.detector import Detector
from engine.detection.loading import load_judge, load_screen
from engine.detection.networks import SCREEN_LAYERS, SCREEN_WIDTH, Screen
from engine.detection.outputs import ALARMS
from engine.models.checkpoint import Checkpoint
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import JUDGE, LEXICON, SCREEN, save_part
from engine.models.folders import select_heads
from engine.models.linear import Precision
from engine.records import read_records
from engine.training.detector.augment import Augmenter
from engine.training.detector.calibration import calibrate
from engine.training.detector.examples import HEADS, Example, ExampleBuilder, own_examples
from engine.training.detector.hard_rows import favour_hard_rows
from engine.training.detector.judge import train_judge
from engine.training.detector.lexicon import build_lexicon
from engine.training.detector.reply_examples import stance_examples, tone_examples
from engine.training.detector.screen import train_screen
from engine.training.detector.vetting import draw, read_features, refit_vetting
from engine.training.loop import Outcome
from engine.training.tunable_encoder import TunableEncoder
from engine.training.workshop import Workshop
from engine.types import EngineError

_LEAST_OWN_ROWS = 20
_PASS_SHARE = 0.125
"""A pass holds this share of the rows' repeats, so that it is quick to draw."""
_STANCE_ROWS, _TONE_ROWS = 11_000, 6_000


def lexicon(shop: Workshop) -> Outcome:
    build_lexicon(shop.corpora).save(shop.draft.paths[LEXICON])
    return Outcome()


def judge(shop: Workshop) -> Outcome:
    train, dev = _examples(shop, "train"), _examples(shop, "dev")
    if shop.stage.continues:
        detector = _detector(shop)
        train = favour_hard_rows(train, detector.screen, detector.tokenizer)
    dev = dev if shop.plan.posts else [replace(example, post="") for example in dev]
    return _fit_judge(shop, Augmenter(train, shop.plan.augment, shop.plan.posts, _PASS_SHARE), dev)


def screen(shop: Workshop) -> Outcome:
    return _fit_screen(shop, _examples(shop, "train"))


def own_judge(shop: Workshop) -> Outcome:
    augmenter = Augmenter(_own_examples(shop), shop.plan.augment, shop.plan.posts)
    return _fit_judge(shop, augmenter, _familiar(shop, "dev", 800))


def own_screen(shop: Workshop) -> Outcome:
    return _fit_screen(shop, _own_examples(shop))


def calibration(shop: Workshop) -> Outcome:
    shop.draft.manifest["thresholds"] = asdict(calibrate(_detector(shop), shop.corpora))
    return Outcome()


def vetting(shop: Workshop) -> Outcome:
    detector = _detector(shop)
    examples = [
        *draw(list(stance_examples(shop.corpora, detector.lexicon, "train")), _STANCE_ROWS),
        *draw(list(tone_examples(shop.corpora, detector.lexicon, "train")), _TONE_ROWS),
    ]
    heads = shop.draft.manifest["heads"]["judge"]
    refit_vetting(examples, read_features(detector, examples), shop.draft.paths[JUDGE], heads)
    return Outcome()


def _detector(shop: Workshop) -> Detector:
    return Detector.of(shop.draft, shop.weights, Precision.best(shop.device))


def _examples(shop: Workshop, split: str) -> list[Example]:
    words = shop.lexicon()
    examples = [*ExampleBuilder(shop.corpora, words, split).build(), *stance_examples(shop.corpora, words, split)]
    return examples + [one for one in tone_examples(shop.corpora, words, split) if one.text and split == "train"]


def _own_examples(shop: Workshop) -> list[Example]:
    """A server's rows, with three times as many model-written ones mixed in so that no head forgets its job."""
    assert shop.plan.rows is not None
    rows = [record.labelled() for record in read_records(shop.plan.rows)]
    own = [example for example in own_examples(rows, shop.lexicon(), "own") if example.text]
    if len(own) < _LEAST_OWN_ROWS:
        raise EngineError(
            f"{shop.plan.rows} has {len(own)} labelled messages. Tuning needs at least {_LEAST_OWN_ROWS}."
        )
    shop.corpora.hashes["own rows"] = text_key(repr(rows))
    return own + _familiar(shop, "train", 3 * len(own))


def _familiar(shop: Workshop, split: str, count: int) -> list[Example]:
    words, rows = shop.lexicon(), shop.corpora.model_written("detection", split)
    examples = [*own_examples(rows, words), *stance_examples(shop.corpora, words, split)]
    return [replace(one, repeats=1) for one in random.sample(examples, min(count, len(examples))) if one.text]


def _fit_judge(shop: Workshop, augmenter: Augmenter, dev: Sequence[Example]) -> Outcome:
    heads, base = shop.draft.manifest["heads"], shop.base("detector")
    start = select_heads(shop.draft.tensors(JUDGE), "head", heads["judge"], HEADS) if shop.stage.continues else None
    network = TunableEncoder(base, len(HEADS), shop.stage, shop.device, start)
    outcome = train_judge(network, Vocabulary(Checkpoint(base.fetch())), augmenter, dev, shop.course)
    save_part(shop.draft.paths[JUDGE], network.adapter())
    heads["judge"] = list(HEADS)
    return outcome


def _fit_screen(shop: Workshop, examples: Sequence[Example]) -> Outcome:
    teacher, vocabulary = load_judge(shop.draft, Precision.best(shop.device))
    words, shape = teacher.words.float(), {"width": SCREEN_WIDTH, "layers": SCREEN_LAYERS}
    network = load_screen(shop.draft, words) if shop.stage.continues else Screen(words, **shape).to(shop.device)
    outcome = train_screen(network, teacher, vocabulary, examples, shop.course)
    save_part(shop.draft.paths[SCREEN], network.state_dict(), network.shape)
    shop.draft.manifest["heads"]["screen"] = list(ALARMS)
    return outcome
