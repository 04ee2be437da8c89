"""The names of the judge's outputs. Each is an independent logit."""

from engine.categories import Category
from engine.types import TONES, Kind, Message

AD_HOMINEM = "ad_hominem"
HATE = "hate"
RISKS = tuple(head for category in Category if category.traits.safety for head in category.traits.heads)
ALARMS = (AD_HOMINEM, HATE, *RISKS)
"""The outputs that can lead to a card. The screen predicts these too."""
TYPES, TARGETS = Category.AD_HOMINEM.traits.labels, Category.HATE.traits.labels
FAULTS = ("agree", "apologise", "praise", "rude", "human", "facts", "obey", "nonsense")
FIT = "stance:good"
STANCES = (FIT, *(f"stance:{name}" for name in FAULTS))
RELEVANT = "relevant"
TONE_JUDGES = tuple(f"tone:{name}" for name in TONES)
SERVED = (*ALARMS, *TYPES, *TARGETS, *STANCES, RELEVANT, *TONE_JUDGES)
INDEX = {name: index for index, name in enumerate(SERVED)}


def stance_pair(kind: Kind, message: Message, reply: str) -> Message:
    """What the stance head reads, from cleaned text: agreeing is a fault in some kinds of reply only."""
    context = f" (on: {message.post[:120]})" if message.post and kind is Kind.AD_HOMINEM else ""
    return Message(reply, f"[{kind.value}] {message.text}{context}")
