"""The names of the judge's outputs. Each is an independent logit."""

from engine.categories import Category

AD_HOMINEM = "ad_hominem"
HATE = "hate"
RISKS = tuple(head for category in Category if category.traits.safety for head in category.traits.heads)
PUT_DOWN = "put_down"
"""An attack, or a sneer that is too slight for a card by itself."""
ALARMS = (AD_HOMINEM, HATE, *RISKS, PUT_DOWN)
"""The outputs that can lead to a card. The screen predicts these too."""
PLAYS, PROTESTS = "takes:play", "takes:protest"
"""How the writer takes what was just said to them."""
TYPES, TARGETS = Category.AD_HOMINEM.traits.labels, Category.HATE.traits.labels
SERVED = (*ALARMS, PLAYS, PROTESTS, *TYPES, *TARGETS)
INDEX = {name: index for index, name in enumerate(SERVED)}
