"""The (message, reply) rows that a generator's stage names."""

from collections.abc import Sequence

from engine.corpora import Corpora, Row, text_key
from engine.types import EngineError, Kind


def reply_rows(corpora: Corpora, names: Sequence[str], split: str) -> list[Row]:
    """A name is `replies/FILES`, `answers/FILES` or `labels/crowdcounter`, and FILES may hold a `*`."""
    rows = []
    for folder, _, files in (name.partition("/") for name in names):
        if folder == "replies":
            rows += corpora.model_written(folder, split, files)
        elif folder == "answers":
            rows += _with_texts(corpora, corpora.model_written(folder, name=files)) if split == "train" else []
        elif (folder, files) == ("labels", "crowdcounter"):
            chosen = {row["key"] for row in corpora.model_written(folder, name=files)}
            rows += [
                {"kind": Kind.HATE, "text": row["post"], "reply": row["text"]}
                for row in corpora.rows("counterspeech/crowdcounter", split)
                if text_key(row["post"] + row["text"]) in chosen
            ]
        else:
            raise EngineError(f"The generator cannot learn from {folder}/{files}. Correct the recipe.")
    return rows


def _with_texts(corpora: Corpora, answers: Sequence[Row]) -> list[Row]:
    """These answer rows of the public corpora, which they name by key."""
    names = filter(corpora.has, sorted({row["corpus"] for row in answers}))
    texts = {text_key(row["text"]): row["text"] for name in names for row in corpora.rows(name, "train")}
    return [row | {"text": texts[row["key"]]} for row in answers if row["key"] in texts]
