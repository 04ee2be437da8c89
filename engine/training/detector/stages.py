"""The detector's stages in a recipe."""

import random
from collections.abc import Sequence
from dataclasses import asdict, replace

from engine.corpora import text_key
from engine.detection.loading import load_judge, load_reader, load_screen
from engine.detection.networks import SCREEN_LAYERS, SCREEN_WIDTH, Screen
from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE, PLAYS, PROTESTS, PUT_DOWN
from engine.models.checkpoint import Checkpoint
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import JUDGE, LEXICON, SCREEN, save_part
from engine.models.folders import select_heads
from engine.models.linear import Precision
from engine.records import read_records
from engine.tables import report
from engine.training.detector.augment import Augmenter
from engine.training.detector.calibration import calibrate
from engine.training.detector.examples import (
    FLAGGED,
    MESSAGES,
    own_examples,
    public_examples,
    real_share,
    written_examples,
)
from engine.training.detector.labels import HARASSMENT
from engine.training.detector.lexicon import build_lexicon
from engine.training.detector.scenes import SCENES
from engine.training.detector.screen import train_screen
from engine.training.detector.sources import HEADS
from engine.training.heads import Example, Syllabus, train_heads
from engine.training.loop import Outcome
from engine.training.tunable_encoder import TunableEncoder
from engine.training.workshop import Workshop
from engine.types import EngineError

CHOSEN_ON = [
    ("hate/dynahate", HATE),
    ("attack/cmv", AD_HOMINEM),
    ("attack/toxichat", AD_HOMINEM),
    ("attack/convabuse", AD_HOMINEM),
    *((FLAGGED, head) for head in (AD_HOMINEM, HATE)),
    *((MESSAGES, head) for head in (AD_HOMINEM, HATE, "threat", "distress", HARASSMENT)),
    *((SCENES, head) for head in (AD_HOMINEM, PUT_DOWN, PLAYS, PROTESTS)),
]
_LEAST_OWN_ROWS = 20
_PASS_SHARE = 0.25
"""A pass holds this share of the rows' repeats, so that it is quick to draw."""


def lexicon(shop: Workshop) -> Outcome:
    build_lexicon(shop.corpora).save(shop.draft.paths[LEXICON])
    return Outcome()


def judge(shop: Workshop) -> Outcome:
    train, words = _examples(shop, rarest=0.5), shop.lexicon()
    shares = (real_share(train, heads) for heads in ((), (AD_HOMINEM,), (HATE,)))
    report("  real rows carry {:.0%} of the positive weight: {:.0%} for attacks, {:.0%} for hate".format(*shares))
    names = [name for name, _ in CHOSEN_ON if "/" in name]
    dev = [*public_examples(shop.corpora, words, "dev", names), *written_examples(shop.corpora, words, "dev")]
    dev = dev if shop.plan.posts else [replace(example, context="") for example in dev]
    return _fit_judge(shop, Augmenter(train, shop.plan.augment, shop.plan.posts, _PASS_SHARE), dev, HEADS)


def screen(shop: Workshop) -> Outcome:
    return _fit_screen(shop, _examples(shop, rarest=0.15), ALARMS)


def own_judge(shop: Workshop) -> Outcome:
    """Tuning adds no head: a few rows could not teach one."""
    augmenter = Augmenter(_own_examples(shop), shop.plan.augment, shop.plan.posts)
    return _fit_judge(shop, augmenter, _familiar(shop, "dev", 800), shop.draft.manifest["heads"]["judge"])


def own_screen(shop: Workshop) -> Outcome:
    return _fit_screen(shop, _own_examples(shop), shop.draft.manifest["heads"]["screen"])


def calibration(shop: Workshop) -> Outcome:
    reader = load_reader(shop.draft, Precision.best(shop.device))
    shop.draft.manifest["thresholds"] = asdict(calibrate(reader, shop.corpora))
    return Outcome()


def _examples(shop: Workshop, rarest: float) -> list[Example]:
    words = shop.lexicon()
    public = public_examples(shop.corpora, words, "train", rarest=rarest)
    return [*public, *written_examples(shop.corpora, words, "train")]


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
    examples = written_examples(shop.corpora, shop.lexicon(), split)
    return [replace(one, repeats=1) for one in random.sample(examples, min(count, len(examples)))]


def _fit_judge(shop: Workshop, augmenter: Augmenter, dev: Sequence[Example], names: Sequence[str]) -> Outcome:
    heads, base = shop.draft.manifest["heads"], shop.base("detector")
    start = select_heads(shop.draft.tensors(JUDGE), "head", heads["judge"], names) if shop.stage.continues else None
    network = TunableEncoder(base, len(names), shop.stage, shop.device, start)
    syllabus = Syllabus(names, augmenter.one_pass, dev, CHOSEN_ON)
    outcome = train_heads(network, Vocabulary(Checkpoint(base.fetch())), syllabus, shop.course)
    save_part(shop.draft.paths[JUDGE], network.adapter())
    heads["judge"] = list(names)
    return outcome


def _fit_screen(shop: Workshop, examples: Sequence[Example], names: Sequence[str]) -> Outcome:
    teacher, vocabulary = load_judge(shop.draft, Precision.best(shop.device))
    words, shape = teacher.words.float(), {"width": SCREEN_WIDTH, "layers": SCREEN_LAYERS}
    network = load_screen(shop.draft, words) if shop.stage.continues else Screen(words, **shape).to(shop.device)
    outcome = train_screen(network, teacher, vocabulary, examples, shop.course)
    save_part(shop.draft.paths[SCREEN], select_heads(network.state_dict(), "head.3", ALARMS, names), network.shape)
    shop.draft.manifest["heads"]["screen"] = list(names)
    return outcome
