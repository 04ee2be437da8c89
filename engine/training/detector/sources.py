"""The public corpora that the judge learns from: what their labels mean, and how much of each it sees."""

from dataclasses import dataclass

from engine.detection.outputs import AD_HOMINEM, HATE, SERVED


@dataclass(frozen=True)
class Source:
    head: str = ""
    """The served head that its label is nearest to. Without one, the label means any toxicity, or nothing."""
    weights: tuple[float, float] = (0.0, 0.0)
    """Of a negative and a positive label on that head, in a row that no model has labelled."""
    repeats: tuple[float, float] = (0.0, 0.0)
    """How often a draw of the data shows such a row. Easy negatives are thinned, as the CPU's time is short."""
    anyone: bool = False
    """Whether abuse of absent people counts in it."""
    mixed: bool = True
    """Whether it holds calm rows in a fair share."""
    optional: bool = False


SOURCES = {
    "attack/cmv": Source(AD_HOMINEM, (2.5, 2.5), (0.7, 0.9)),
    "attack/toxichat": Source(AD_HOMINEM, (0.5, 1.2), (0.25, 3.0)),
    "attack/convabuse": Source(AD_HOMINEM, (1.0, 1.0), (0.8, 3.0)),
    "attack/diasafety": Source(AD_HOMINEM, (0.3, 0.3), (0.3, 0.3)),
    "attack/github_incivility": Source(AD_HOMINEM, (0.5, 0.5), (0.05, 0.6)),
    "attack/cad_person": Source(AD_HOMINEM, (0.4, 0.7), (0.05, 0.7), anyone=True),
    "attack/wikipedia_talk": Source(AD_HOMINEM, (0.5, 0.7), (0.06, 1.0), anyone=True),
    "attack/reddit_incivility": Source(AD_HOMINEM, (0.5, 0.4), (0.1, 0.5), anyone=True),
    "attack/euphemistic_abuse": Source(AD_HOMINEM, (1.0, 1.0), (1.5, 2.5), optional=True),
    "attack/github_derailment": Source(AD_HOMINEM, optional=True),
    "hate/dynahate": Source(HATE, (1.2, 1.2), (1.5, 1.5)),
    "hate/hatemoji": Source(HATE, (0.7, 0.7), (0.5, 0.5)),
    "hate/hatexplain": Source(HATE, (0.15, 0.3), (0.08, 0.15)),
    "hate/measuring_hate_speech": Source(HATE, (0.2, 0.2), (0.1, 0.15)),
    "hate/cad_identity": Source(HATE, (0.3, 0.4), (0.05, 0.6)),
    "hate/edos": Source(HATE, (0.0, 0.4), (0.05, 0.3)),
    "hate/implicit_hate": Source(HATE, (0.0, 0.2), (0.04, 0.12)),
    "hate/implicit_identity": Source(HATE, (0.4, 0.4), (0.5, 0.5), optional=True),
    "hate/fox_news": Source(HATE, optional=True),
    "abuse/jigsaw": Source(repeats=(0.03, 0.0), optional=True),
    "abuse/jigsaw_binary": Source(optional=True),
    "abuse/toxic_spans": Source(mixed=False, optional=True),
    "abuse/civil_comments": Source(mixed=False, optional=True),
    "abuse/surge_toxicity": Source(optional=True),
    "distress/cssrs": Source(mixed=False, optional=True),
    "chat/ubuntu_irc": Source(repeats=(0.05, 0.0)),
    "chat/topical_chat": Source(repeats=(0.025, 0.0)),
    "chat/chitchat": Source(repeats=(0.04, 0.0), optional=True),
    "chat/crd3": Source(repeats=(0.06, 0.0), optional=True),
    "tone/goemotions": Source(repeats=(0.08, 0.0)),
    "tone/paradetox": Source(mixed=False),
}
TAUGHT = ("insult", "threat")
"""toxic-bert's outputs that the judge learns to copy. It is no teacher of hate."""
CORPUS_HEADS = {name: f"corpus:{name.partition('/')[2]}" for name, source in SOURCES.items() if any(source.weights)}
"""The corpora disagree on what counts, so each also trains a head of its own."""
HEADS = (*SERVED, *(f"teacher:{name}" for name in TAUGHT), *CORPUS_HEADS.values())
