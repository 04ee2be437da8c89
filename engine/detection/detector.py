"""The path of a message: clean it, cut it into windows, screen each, and let the judge read the doubtful ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

from engine.detection.calibration import Calibration
from engine.detection.networks import Screen, run_rows
from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE, INDEX, SERVED, TYPES
from engine.detection.roberta import ServedJudge
from engine.detection.windows import PairTokenizer, frame, split_windows
from engine.models.checkpoint import Checkpoint
from engine.models.files import CALIBRATION, JUDGE, LEXICON, SCREEN, load_part, locate
from engine.models.hub import Base
from engine.models.linear import Precision
from engine.text import Lexicon, clean
from engine.types import Kind, Message, Scores, Sensitivity

NOTHING = -20.0
"""The logit of a head that had nothing to read."""
_READS_PAIR = torch.tensor([head in (AD_HOMINEM, *TYPES) for head in SERVED])
_WORTH_THE_POST = -3.5
"""The ad hominem logit, of a window read alone, from which the judge reads it again with its post."""
_SCREENS_SAY = torch.tensor([0.35 * (head in (AD_HOMINEM, HATE)) for head in SERVED])
"""How far the screen may lower the judge's logit towards its own. It never raises it. The screen has learned from far
more calm chat, and knows many of the judge's false alarms for what they are."""
_SUSPECT_WORDS, _SHOWN_WORDS = 6, 3


@dataclass
class Windows:
    """The windows of some messages, each with its message's post."""

    messages: int
    tokens: list[list[int]] = field(default_factory=list)
    posts: list[list[int]] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)

    def pool(self, logits: torch.Tensor) -> torch.Tensor:
        """Each message's highest logits. Types and targets come from the window that scored highest."""
        owners = torch.tensor(self.owners, dtype=torch.long)
        pooled = torch.full((self.messages, len(SERVED)), NOTHING)
        pooled.scatter_reduce_(0, owners[:, None].expand_as(logits), logits, "amax")
        for head, prefix in ((AD_HOMINEM, "type:"), (HATE, "target:")):
            best = logits[:, INDEX[head]] == pooled[owners, INDEX[head]]
            columns = torch.tensor([INDEX[name] for name in SERVED if name.startswith(prefix)])
            pooled[owners[best, None], columns] = logits[best][:, columns]
        return pooled


@dataclass(frozen=True)
class Glance:
    """What the screen alone makes of a message."""

    scores: Scores | None
    """Its final scores, unless the judge must read it."""
    alarming: bool


@dataclass
class Detector:
    lexicon: Lexicon
    tokenizer: PairTokenizer
    judge: nn.Module
    screen: nn.Module
    calibration: Calibration
    device: torch.device
    name: str = ""

    @classmethod
    def load(cls, weights: Path | None, precision: Precision) -> "Detector":
        adapter, about = load_part(locate(JUDGE, weights))
        base = Base(**about["base"])
        source = Checkpoint(base.fetch(), adapter)
        judge = ServedJudge(source, precision)
        tensors, shape = load_part(locate(SCREEN, weights))
        screen = Screen(judge.words, shape["width"], shape["layers"]).to(precision.device)
        screen.load_state_dict(tensors)
        screen.fold()
        return cls(
            Lexicon.load(locate(LEXICON, weights)),
            PairTokenizer(source.folder),
            judge,
            screen.to(precision.dtype).eval(),
            Calibration.load(locate(CALIBRATION, weights)),
            precision.device,
            f"{base.name} ({precision})",
        )

    def score(self, messages: Sequence[Message], screened: bool = True) -> list[Scores]:
        return [self.calibration.scores(logits) for logits in self.logits(messages, screened).tolist()]

    def glance(self, messages: Sequence[Message]) -> list[Glance]:
        windows = self.windows([clean(message, self.lexicon) for message in messages])
        logits = windows.pool(self.screen_logits(windows))
        return [
            Glance(None if doubtful else scores, bool(scores.risks) or scores.kind(Sensitivity.HIGH) is not Kind.CHAT)
            for scores, doubtful in zip(
                map(self.calibration.scores, logits.tolist()), self._passes_gate(logits).tolist(), strict=True
            )
        ]

    def _passes_gate(self, logits: torch.Tensor) -> torch.Tensor:
        return (logits >= torch.tensor([self.calibration.gates.get(head, math.inf) for head in SERVED])).any(1)

    def logits(self, messages: Sequence[Message], screened: bool = True) -> torch.Tensor:
        """[messages, SERVED] for raw messages. Unless `screened`, the judge reads every window and every post."""
        windows = self.windows([clean(message, self.lexicon) for message in messages])
        logits = self.screen_logits(windows)
        if picked := (self._passes_gate(logits) | (not screened)).nonzero()[:, 0].tolist():
            judged = self._judge(windows, picked, _WORTH_THE_POST if screened else -math.inf)
            logits[picked] = judged - _SCREENS_SAY * (judged - logits[picked]).clamp(min=0)
        return windows.pool(logits)

    def _judge(self, windows: Windows, picked: Sequence[int], worth_the_post: float) -> torch.Tensor:
        """Hate never reads the post, so that objecting to hate is not scored as hate."""
        judged = self.run(self.judge, [frame(windows.tokens[at]) for at in picked]).clone()
        suspect = (judged[:, INDEX[AD_HOMINEM]] >= worth_the_post).tolist()
        if again := {row: at for row, at in enumerate(picked) if suspect[row] and windows.posts[at]}:
            paired = self.run(self.judge, [frame(windows.tokens[at], windows.posts[at]) for at in again.values()])
            judged[list(again)] = paired.where(_READS_PAIR, judged[list(again)])
        return judged

    def screen_logits(self, windows: Windows) -> torch.Tensor:
        """[windows, SERVED]. The screen skips the post, and has only the heads in `ALARMS`."""
        logits = torch.full((len(windows.tokens), len(SERVED)), NOTHING)
        if windows.tokens:
            logits[:, : len(ALARMS)] = self.run(self.screen, [*map(frame, windows.tokens)])
        return logits

    def windows(self, cleaned: Sequence[Message]) -> Windows:
        windows = Windows(len(cleaned))
        texts = self.tokenizer.encode([message.text for message in cleaned])
        posts = self.tokenizer.encode([message.post for message in cleaned])
        for owner, (text, post) in enumerate(zip(texts, posts, strict=True)):
            for window in split_windows(text) if text else ():
                windows.tokens.append(window)
                windows.posts.append(post)
                windows.owners.append(owner)
        return windows

    def read(self, pairs: Sequence[Message]) -> torch.Tensor:
        """Every logit of the judge for short, cleaned pairs, each read as one row."""
        texts = self.tokenizer.encode([pair.text for pair in pairs])
        posts = self.tokenizer.encode([pair.post for pair in pairs])
        return self.run(
            self.judge, [frame(split_windows(text)[0], post) for text, post in zip(texts, posts, strict=True)]
        )

    def run(self, network: nn.Module, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        return run_rows(network, rows, self.device, 65536 if self.device.type == "cuda" else 768)

    def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        """The words whose removal lowers the score most. The screen picks suspects, and the judge weighs them.

        Removing one of two insults changes little, so a word also counts for how alarming it is by itself.
        """
        column = INDEX[HATE if kind is Kind.HATE else AD_HOMINEM]
        windows = split_windows(self.tokenizer.encode([clean(message, self.lexicon).text])[0])
        worst = windows[int(self.run(self.screen, [frame(window) for window in windows])[:, column].argmax())]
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
