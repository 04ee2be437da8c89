"""What each kind of mention gets, by the path that the bot runs."""

from collections import defaultdict

import numpy as np

from engine.categories import CARING_LINE
from engine.corpora import model_written
from engine.detection.detector import Detector
from engine.detection.intents import QUESTIONS, spoken
from engine.evaluation.figures import share
from engine.evaluation.study import Study, Tables
from engine.generation.withholding import withheld
from engine.models.device import choose_device
from engine.models.linear import Precision
from engine.steps import finish
from engine.types import EngineError, Intent, Kind, Message, ReplyRequest, Sensitivity

_KINDS = {"distress": "emergency", "abuse": "emergency", **dict.fromkeys(QUESTIONS, "question")}


def mention_tables(study: Study) -> Tables:
    if study.file:
        raise EngineError("--subject mentions reads no file. `parley reply FILE --kind chat` shows what yours get.")
    detector = Detector.load(study.settings.weights, Precision.best(choose_device(study.settings)))
    outcomes = defaultdict(list)
    for row in study.sample(model_written("mentions", study.split)):
        message = Message(row["text"], to_parley=True)
        [scores], [line] = detector.score([message]), finish(withheld([ReplyRequest(message, Kind.CHAT)], detector))
        outcomes[_KINDS.get(row["intent"], row["intent"])].append(
            {
                "Generated": line is None,
                "Caring line": line is not None and line.text == CARING_LINE,
                "Line against hate": scores.intent is Intent.BAIT,
                "Right answer": scores.intent == row["intent"] and row["intent"] in QUESTIONS,
                "Card": bool(scores.risks) or scores.kind(Sensitivity.MEDIUM) is not Kind.CHAT,
            }
        )
    yield (
        "Mentions",
        [
            {
                "Kind": kind,
                "Rows": len(rows),
                **{name: share(np.array([row[name] for row in rows])) for name in rows[0]},
            }
            for kind, rows in sorted(outcomes.items())
        ],
    )
    asides = study.sample(model_written("quotes", study.split))
    truth = np.array([bool(row["disowns"]) for row in asides])
    found = np.array([detector.intents.disowns(spoken(row["text"], detector.lexicon)) for row in asides])
    yield (
        "Words beside a quote",
        [
            {"Kind": kind, "Rows": int(rows.sum()), "Taken to disown it": share(found[rows])}
            for kind, rows in (("objects or reports", truth), ("anything else", ~truth))
        ],
    )
