"""Counts the words by which disguised spelling is undone."""

import re
from collections import Counter

from engine.corpora import Corpora
from engine.text.characters import fold_characters
from engine.text.evasion import Lexicon
from engine.training.detector.sources import SOURCES


def build_lexicon(corpora: Corpora) -> Lexicon:
    """The words of the train rows that are common enough not to be somebody's disguise or typo."""
    # Every row of the others is abusive, which would make their everyday words look rude.
    names = [name for name, source in SOURCES.items() if source.mixed and (corpora.has(name) or not source.optional)]
    counts: Counter[str] = Counter()
    abusive: Counter[str] = Counter()
    for name in names:
        for row in corpora.rows(name, "train"):
            words = set(re.findall(r"(?<![\w*@$])[a-z]{1,20}(?![\w*@$])", fold_characters(row["text"])))
            counts.update(words)
            abusive.update(words if row.get("label") or row.get("offensive") else ())
    # Replies name the groups that abuse names, so a word in a good reply is known and not rude.
    for word in {
        word for row in corpora.model_written("replies", "train") for word in re.findall("[a-z]+", row["reply"].lower())
    }:
        counts[word], abusive[word] = max(counts[word], 6), 0
    known = [word for word, count in counts.items() if count >= 6 and not re.search(r"(.)\1\1", word)]
    return Lexicon({word: (counts[word], abusive[word]) for word in known if len(word) > 2 or counts[word] > 300})
