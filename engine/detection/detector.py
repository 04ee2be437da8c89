"""The path of a message: clean it, cut it into windows, screen each, and let the judge read the doubtful ones."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from engine.categories import Category
from engine.detection.calibration import Calibration
from engine.detection.intents import Bars, IntentModel, Reader
from engine.detection.loading import lacks, load_judge, load_screen
from engine.detection.networks import row_steps, run_rows
from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE, INDEX, SERVED, TYPES
from engine.detection.quotes import is_alarming, with_borrowed
from engine.detection.windows import Windows, frame, split_windows
from engine.models.encoders.bert import LeanBert
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import LEXICON
from engine.models.folders import NOTHING, Model, open_model
from engine.models.linear import Precision
from engine.steps import Steps, finish
from engine.text import Words, separate
from engine.text.evasion import Lexicon
from engine.types import Kind, Message, Scores

MOST_JUDGED = 12
"""Windows of one message that the judge reads, the most suspect first. 4,000 characters of prose make about 16."""
_SHORT = 3
"""Windows in a message that is judged in one go."""
_BATCH_TOKENS = {"cpu": (768, 256), "cuda": (65536, 65536)}
"""In a batch, and in one with part of a long message, behind which another message may be waiting."""
_READS_PAIR = torch.tensor([head in (AD_HOMINEM, *TYPES) for head in SERVED])
_WORTH_THE_POST = -3.5
"""The ad hominem logit, of a window read alone, from which the judge reads it again with its post."""
_SCREENS_SAY = torch.tensor([0.35 * (head in (AD_HOMINEM, HATE)) for head in SERVED])
"""How far the screen may lower the judge's logit towards its own. It never raises it. The screen has learned from far
more calm chat, and knows many of the judge's false alarms for what they are."""
_SUSPECT_WORDS, _SHOWN_WORDS = 6, 3
_RISK_HEADS = [head for category in Category if category.traits.safety for head in category.traits.heads[:1]]
_EXPLAINED = {Kind.HATE: [HATE], Kind.AD_HOMINEM: [AD_HOMINEM], Kind.CHAT: _RISK_HEADS}


@dataclass(frozen=True)
class Glance:
    """What the screen alone makes of a message."""

    scores: Scores | None
    """Its final scores, unless the judge must read it."""
    alarming: bool
    long: bool


@dataclass
class Detector:
    lexicon: Lexicon
    tokenizer: Vocabulary
    judge: nn.Module
    screen: nn.Module
    calibration: Calibration
    intents: IntentModel
    device: torch.device
    name: str = ""
    faults: tuple[str, ...] = ()

    @classmethod
    def load(cls, weights: Path | None, precision: Precision) -> "Detector":
        return cls.of(open_model("detector", weights), [weights], precision)

    @classmethod
    def of(cls, model: Model, weights: Sequence[Path | None], precision: Precision) -> "Detector":
        """`weights` are the folders in which to look for the intent model."""
        judge, vocabulary = load_judge(model, precision)
        screen, lexicon = load_screen(model, judge.words), Lexicon.load(model.paths[LEXICON])
        screen.fold()
        intents, second = open_model("intents", *weights), open_model("second_opinion", *weights)
        readers = [Reader.of(one, precision) for one in (intents, second)]
        if second.base == model.base and isinstance(judge, LeanBert):
            readers[1].network.words = judge.words  # The same table, which is half of an encoder's memory.
        return cls(
            lexicon,
            vocabulary,
            judge,
            screen.to(precision.dtype).eval(),
            Calibration.of(model.manifest["thresholds"]),
            IntentModel(readers, Bars(**intents.manifest["thresholds"]), lexicon),
            precision.device,
            f"{model.base.name} ({precision})",
            lacks(model),
        )

    def score(self, messages: Sequence[Message], screened: bool = True) -> list[Scores]:
        return finish(self.score_steps(messages, screened))

    def score_steps(self, messages: Sequence[Message], screened: bool = True) -> Steps[list[Scores]]:
        words, windows = self.cut(messages)
        logits = yield from self._window_logits(windows, screened)
        scores = [*map(self.calibration.scores, windows.pool(logits, borrowed=False).tolist())]
        for index, (message, row) in enumerate(zip(messages, windows.pool(logits, borrowed=True), strict=True)):
            if words[index].borrowed and is_alarming(borrowed := self.calibration.scores(row.tolist())):
                disowned = self.intents.disowns(words[index].own)
                if words[index].echoes and not disowned:  # They are the post's words only if it is abusive too.
                    disowned = is_alarming((yield from self.score_steps([Message(message.post)], screened))[0])
                scores[index] = with_borrowed(scores[index], borrowed, disowned)
            if message.to_parley:
                scores[index] = self.intents.understand(message, scores[index])
        return scores

    def glance(self, messages: Sequence[Message]) -> list[Glance]:
        _, windows = self.cut(messages)
        logits, sizes = windows.pool(self.screen_logits(windows)), Counter(windows.owners)
        glances = []
        for index, (row, margin) in enumerate(zip(logits.tolist(), self._margins(logits).tolist(), strict=True)):
            scores, to_parley = self.calibration.scores(row), messages[index].to_parley
            glances.append(
                Glance(None if margin >= 0 or to_parley else scores, is_alarming(scores), sizes[index] > _SHORT)
            )
        return glances

    def _margins(self, logits: torch.Tensor) -> torch.Tensor:
        """How far past a gate each row is. From zero on, the judge must read it."""
        return (logits - torch.tensor([self.calibration.gates.get(head, math.inf) for head in SERVED])).amax(1)

    def logits(self, messages: Sequence[Message], screened: bool = True) -> torch.Tensor:
        """[messages, SERVED] for all of raw messages' words. Unless `screened`, the screen clears no window."""
        return finish(self.logit_steps(messages, screened))

    def logit_steps(self, messages: Sequence[Message], screened: bool = True) -> Steps[torch.Tensor]:
        _, windows = self.cut(messages)
        return windows.pool((yield from self._window_logits(windows, screened)))

    def _window_logits(self, windows: Windows, screened: bool) -> Steps[torch.Tensor]:
        logits = self.screen_logits(windows)
        margins, picked, counts = self._margins(logits).tolist(), [], Counter[int]()
        for at in sorted(range(len(margins)), key=lambda at: -margins[at]):
            if margins[at] < 0 and screened:
                break
            counts[windows.owners[at]] += 1
            if counts[windows.owners[at]] <= MOST_JUDGED:
                picked.append(at)
            else:
                logits[at, [INDEX[AD_HOMINEM], INDEX[HATE]]] = NOTHING  # The screen alone can raise only a risk.
        if picked:
            budget = _BATCH_TOKENS[self.device.type][max(counts.values()) > _SHORT]
            judged = yield from self._judge(windows, picked, _WORTH_THE_POST if screened else -math.inf, budget)
            logits[picked] = judged - _SCREENS_SAY * (judged - logits[picked]).clamp(min=0)
        return logits

    def _judge(
        self, windows: Windows, picked: Sequence[int], worth_the_post: float, budget: int
    ) -> Steps[torch.Tensor]:
        """Hate never reads the post, so that objecting to hate is not scored as hate."""
        rows = [frame(windows.tokens[at]) for at in picked]
        judged = (yield from row_steps(self.judge, rows, self.device, budget)).clone()
        suspect = (judged[:, INDEX[AD_HOMINEM]] >= worth_the_post).tolist()
        if again := {row: at for row, at in enumerate(picked) if suspect[row] and windows.posts[at]}:
            rows = [frame(windows.tokens[at], windows.posts[at]) for at in again.values()]
            paired = yield from row_steps(self.judge, rows, self.device, budget)
            judged[list(again)] = paired.where(_READS_PAIR, judged[list(again)])
        return judged

    def screen_logits(self, windows: Windows) -> torch.Tensor:
        """[windows, SERVED]. The screen skips the post, and has only the heads in `ALARMS`."""
        logits = torch.full((len(windows.tokens), len(SERVED)), NOTHING)
        if windows.tokens:
            logits[:, : len(ALARMS)] = self.run(self.screen, [*map(frame, windows.tokens)])
        return logits

    def cut(self, messages: Sequence[Message]) -> tuple[list[Words], Windows]:
        """Raw messages, cleaned and in windows."""
        words, windows = [separate(message, self.lexicon) for message in messages], Windows(len(messages))
        passages = [
            (owner, text, post, borrowed)
            for owner, one in enumerate(words)
            for text, post, borrowed in ((one.own, one.post, False), (one.borrowed, "", True), (one.joined, "", True))
            if text
        ]
        texts, posts = (self.tokenizer.encode([str(passage[part]) for passage in passages]) for part in (1, 2))
        for (owner, _, _, borrowed), text, post in zip(passages, texts, posts, strict=True):
            for window in split_windows(text):
                windows.tokens.append(window)
                windows.posts.append(post)
                windows.owners.append(owner)
                windows.borrowed.append(borrowed)
        return words, windows

    def read(self, pairs: Sequence[Message]) -> torch.Tensor:
        """Every logit of the judge for short, cleaned pairs, each read as one row."""
        texts = self.tokenizer.encode([pair.text for pair in pairs])
        posts = self.tokenizer.encode([pair.post for pair in pairs])
        return self.run(
            self.judge, [frame(split_windows(text)[0], post) for text, post in zip(texts, posts, strict=True)]
        )

    def run(self, network: nn.Module, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        return run_rows(network, rows, self.device, _BATCH_TOKENS[self.device.type][0])

    def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        """The words whose removal lowers the score most. The screen picks suspects, and the judge weighs them.

        Removing one of two insults changes little, so a word also counts for how alarming it is by itself.
        """
        columns, windows = [INDEX[head] for head in _EXPLAINED[kind]], self.cut([Message(message.text)])[1]
        if not windows.tokens:
            return ()
        window, at = divmod(int(self.screen_logits(windows)[:, columns].argmax()), len(columns))
        worst, column = windows.tokens[window], columns[at]
        if not (words := self.tokenizer.decode(worst).split()):
            return ()

        def read(network: nn.Module, texts: Sequence[str]) -> torch.Tensor:
            rows = [frame(split_windows(tokens)[0]) for tokens in self.tokenizer.encode(texts)]
            return self.run(network, rows)[:, column]

        def drops(network: nn.Module, suspects: Sequence[int]) -> torch.Tensor:
            logits = read(network, [" ".join(words), *(" ".join(words[:at] + words[at + 1 :]) for at in suspects)])
            return logits[0] - logits[1:]

        bare = [word.strip(".,!?\"'():;") for word in words]
        weights = drops(self.screen, range(len(words))) + read(self.screen, bare).clamp(min=0)
        suspects = weights.topk(min(_SUSPECT_WORDS, len(words))).indices
        weights = weights[suspects] + drops(self.judge, suspects.tolist())
        top = weights.topk(min(_SHOWN_WORDS, len(suspects)))
        chosen = suspects[top.indices[top.values > max(0.0, 0.3 * top.values[0].item())]]
        return tuple(dict.fromkeys(filter(None, (bare[index] for index in sorted(chosen.tolist())))))
