"""Mines the salient n-grams, and turns them into a generator's similarity table."""

import re

from engine.generation.saliensim import salient_ngrams, similarity_table, whitened
from engine.models.files import SALIENCE, save_part
from engine.tables import report
from engine.training.loop import Outcome
from engine.training.workshop import Workshop
from engine.types import EngineError

_CORPORA = ("cmv", "toxichat", "diasafety", "convabuse")
_MAX_CHARACTERS = 400
# Steering towards these would have the bot agree with abuse or apologise for it.
_CONCEDES = re.compile(r"\b(agree|right|true|sorry|apolog|thank|exactly|good point|fair|yes|yeah|love)")


def train_salience(shop: Workshop) -> Outcome:
    (prompter, embeddings), corpora = shop.generator(), shop.corpora
    rows = [(row["text"], row["label"]) for corpus in _CORPORA for row in corpora.rows(f"attack/{corpus}", "train")]
    rows += [(row["text"], row["ad_hominem"]) for row in corpora.model_written("detection", "train") if not row["hate"]]
    rows += [(row["reply"], 0) for row in corpora.model_written("replies", "train")]
    attack, safe = salient_ngrams(
        *([text[:_MAX_CHARACTERS] for text, label in rows if label == side] for side in (1, 0))
    )
    safe = {ngram: salience for ngram, salience in safe.items() if not _CONCEDES.search(ngram)}
    if not attack or not safe:
        raise EngineError("The corpora are too small to give salient n-grams for both classes.")
    report(f"{len(attack)} n-grams are salient for attacks, and {len(safe)} for other responses")
    ranked = {
        side: sorted(found, key=lambda ngram: -found[ngram]) for side, found in (("attack", attack), ("safe", safe))
    }
    sides = ranked["attack"], ranked["safe"]
    table = similarity_table(*sides, prompter, whitened(*sides, prompter, embeddings))
    save_part(shop.draft.paths[SALIENCE], {"table": table}, ranked)
    return Outcome()
