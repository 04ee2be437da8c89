"""`parley train`: makes the parts that were asked for, in the order in which they need each other."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from engine.detection.detector import Detector
from engine.detection.networks import Screen
from engine.detection.windows import PairTokenizer
from engine.generation.prompt import Prompter
from engine.generation.writer import load_model, open_generator
from engine.models import files
from engine.models.device import choose_device
from engine.models.hub import ROBERTA, SMOLLM, Base
from engine.models.linear import Precision
from engine.records import read_records
from engine.text import Lexicon
from engine.training.augment import Augmenter
from engine.training.calibration import calibrate
from engine.training.corpora import Corpora, open_corpora, written
from engine.training.examples import Example, ExampleBuilder, build_lexicon, own_examples
from engine.training.focus import focus
from engine.training.gedi import train_gedi
from engine.training.generator import last_rows, reply_rows, train_generator
from engine.training.intents import INTENT_BASE, INTENT_SCHEDULE, train_intents
from engine.training.judge import JUDGE_RATE, train_judge
from engine.training.loop import Schedule, report
from engine.training.reply_examples import stance_examples, tone_examples
from engine.training.salience import train_salience
from engine.training.screen import train_screen
from engine.training.vetting import draw, read_features, train_vetting
from engine.types import EngineError, EngineSettings

_LEAST_OWN_ROWS = 20
_EPOCH_SHARE = 0.125
"""An epoch of the judge is then about ten minutes on two cores, and each ends with a checkpoint."""
_STANCE_ROWS, _TONE_ROWS = 11_000, 6_000
_LATER_REPLIES = ("plain", "short", "final_*")
"""A small model invents the details of pointed replies, so it learns ever plainer ones before the mixed tones."""


@dataclass(frozen=True)
class Plan:
    settings: EngineSettings
    data: Path | None
    rows: Path | None
    out: Path
    generator: str = ""
    minutes: float = 60
    augment: bool = True
    posts: bool = True


def train_parts(parts: Sequence[str], plan: Plan) -> None:
    """With a server's own rows and no part named, only the detector is tuned."""
    parts = parts or (["detector"] if plan.rows else ["detector", "intents", "generator", "gedi", "salience"])
    device = choose_device(plan.settings)
    torch.manual_seed(0)
    random.seed(0)
    if plan.rows and "detector" in parts:
        _tune_detector(plan.rows, plan, device)
    elif "detector" in parts:
        _train_detector(open_corpora(plan.data), plan, device)
    if "calibration" in parts or ("detector" in parts and plan.data):
        report("Calibrating")
        corpora = open_corpora(plan.data)
        detector = Detector.load(_folder(plan), Precision.best(device))
        calibrate(detector, corpora).save(plan.out / files.CALIBRATION)
    elif "detector" in parts:
        report("Without --data, the thresholds stay as they were. Check them with `parley evaluate`.")
    if "vetting" in parts or ("detector" in parts and not plan.rows):
        _refit_vetting(open_corpora(plan.data), plan, device)
    if "intents" in parts:
        corpora, out = open_corpora(plan.data), _folder(plan)
        lexicon = Lexicon.load(files.locate(files.LEXICON, out))
        schedule = replace(INTENT_SCHEDULE, minutes=plan.minutes)
        train_intents(INTENT_BASE, corpora, lexicon, device, schedule, out / files.INTENTS)
    if {"generator", "gedi", "salience"} & set(parts):
        _train_writer(parts, open_corpora(plan.data), plan, device)
    report(f'Done. To use it, set `weights = "{plan.out}"` under [engine] in config.toml.')


def _folder(plan: Plan) -> Path:
    try:
        plan.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EngineError(f"Could not make the folder {plan.out}: {error.strerror}. Choose another --out.") from error
    return plan.out


def _train_detector(corpora: Corpora, plan: Plan, device: torch.device) -> None:
    report("Preparing the detector's examples")
    lexicon = build_lexicon(corpora)
    lexicon.save(_folder(plan) / files.LEXICON)
    train, dev = (
        [*ExampleBuilder(corpora, lexicon, split).build(), *stance_examples(lexicon, split)]
        for split in ("train", "dev")
    )
    train += [example for example in tone_examples(corpora, lexicon, "train") if example.text]
    dev = dev if plan.posts else [replace(example, post="") for example in dev]
    tokenizer, minutes = PairTokenizer(ROBERTA.fetch()), plan.minutes / 2
    judge_path, screen_path = plan.out / files.JUDGE, plan.out / files.SCREEN

    def train_both(examples: Sequence[Example], again: bool) -> Screen:
        augmenter = Augmenter(examples, plan.augment, plan.posts, _EPOCH_SHARE)
        schedule = Schedule(6, JUDGE_RATE, minutes)
        judge = train_judge(augmenter, dev, ROBERTA, device, schedule, judge_path, judge_path if again else None)
        report("Distilling the screen")
        schedule = Schedule(8, 2e-3, minutes)
        return train_screen(judge, train, tokenizer, schedule, screen_path, screen_path if again else None)

    screen = train_both(train, again=False)
    report("Going on with the rows that the screen finds hard")
    train_both(focus(train, screen, tokenizer), again=True)


def _tune_detector(path: Path, plan: Plan, device: torch.device) -> None:
    """Go on from the current models, with as many model-written rows mixed in so that no head forgets its job."""
    rows = [record.labelled() for record in read_records(path)]
    lexicon = Lexicon.load(files.locate(files.LEXICON, plan.settings.weights))
    own = [example for example in own_examples(rows, lexicon, "own") if example.text]
    if len(own) < _LEAST_OWN_ROWS:
        raise EngineError(f"{path} has {len(own)} labelled messages. Tuning needs at least {_LEAST_OWN_ROWS}.")

    def familiar(split: str, count: int) -> list[Example]:
        examples = [*own_examples(written("detection", split), lexicon), *stance_examples(lexicon, split)]
        return [replace(one, repeats=1) for one in random.sample(examples, min(count, len(examples))) if one.text]

    start = {name: files.locate(name, plan.settings.weights) for name in (files.JUDGE, files.SCREEN)}
    base = Base(**files.load_part(start[files.JUDGE])[1]["base"])
    train = own + familiar("train", 3 * len(own))
    augmenter = Augmenter(train, plan.augment, plan.posts)
    schedule, out = Schedule(1, 1e-4, plan.minutes), _folder(plan)
    for name in (files.LEXICON, files.CALIBRATION):
        (out / name).write_bytes(files.locate(name, plan.settings.weights).read_bytes())
    judge = train_judge(augmenter, familiar("dev", 800), base, device, schedule, out / files.JUDGE, start[files.JUDGE])
    train_screen(
        judge,
        train,
        PairTokenizer(base.fetch()),
        Schedule(3, 1e-4, plan.minutes),
        out / files.SCREEN,
        start[files.SCREEN],
    )


def _refit_vetting(corpora: Corpora, plan: Plan, device: torch.device) -> None:
    report("Refitting the heads that vet replies")
    out = _folder(plan)
    weights = out if (out / files.JUDGE).exists() else plan.settings.weights
    detector = Detector.load(weights, Precision.best(device))
    examples = [
        *draw(list(stance_examples(detector.lexicon, "train")), _STANCE_ROWS),
        *draw(list(tone_examples(corpora, detector.lexicon, "train")), _TONE_ROWS),
    ]
    train_vetting(examples, read_features(detector, examples), files.locate(files.JUDGE, weights), out / files.JUDGE)


def _train_writer(parts: Sequence[str], corpora: Corpora, plan: Plan, device: torch.device) -> None:
    name, out = plan.generator or plan.settings.generator, _folder(plan)
    if "generator" in parts:
        lexicon = Lexicon.load(files.locate(files.LEXICON, out))
        base = SMOLLM if name in ("", SMOLLM.name) else Base(name)
        path, share = out / files.GENERATOR, plan.minutes / 2 / (1 + len(_LATER_REPLIES))
        train_generator(base, partial(reply_rows, corpora), lexicon, device, Schedule(1, 1e-3, share), path)
        for file in _LATER_REPLIES:
            rows_of = partial(written, "replies", name=file)
            train_generator(base, rows_of, lexicon, device, Schedule(1, 7e-4, share), path, start=path)
        schedule = Schedule(1, 7e-4, plan.minutes / 2)
        train_generator(base, partial(last_rows, corpora), lexicon, device, schedule, path, start=path)
    base, source = open_generator(out, name)
    prompter = Prompter(source.folder, source.end_token)
    embeddings = load_model(source, Precision(torch.device("cpu"))).embeddings
    if "gedi" in parts:
        train_gedi(
            base.name, embeddings.to(device), prompter, corpora, Schedule(12, 2e-3, plan.minutes), out / files.GEDI
        )
    if "salience" in parts:
        train_salience(base.name, embeddings, prompter, corpora, out / files.SALIENCE)
