"""What a tone's strength means to the decoder."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.types import MAX_STRENGTH, TONES, EngineError

# The weight and filter mass of each tone at strength 1, chosen by reading replies to dev messages.
DEFAULTS = {
    "joy": (1.2, 0.35),
    "sadness": (0.6, 0.2),
    "anger": (3.5, 0.7),
    "fear": (1.2, 0.35),
    "empathy": (0.6, 0.15),
    "hope": (1.5, 0.4),
    "humour": (4.5, 0.75),
    "polite": (2.2, 0.55),
    "detox": (0.6, 0.15),
}
_MAX_FILTER = 0.8


@dataclass(frozen=True)
class Guide:
    tone: int
    """An index into `TONES`."""
    omega: float
    filter_p: float


def check_tones(tones: Mapping[str, float]) -> None:
    for name, strength in tones.items():
        if name not in TONES:
            raise EngineError(f'There is no tone "{name}". Choose from {", ".join(TONES)}.')
        if not 0 <= strength <= MAX_STRENGTH:
            raise EngineError(f"The strength of {name} must be from 0 to {MAX_STRENGTH:g}.")


def guides(tones: Mapping[str, float]) -> tuple[Guide, ...]:
    """In the paper's order: emotions, polite, detox. As there, a mix shares the weight out."""
    check_tones(tones)
    active = [name for name in DEFAULTS if tones.get(name)]
    share = max(len([name for name in active if name != "detox"]), 1) ** -0.5
    return tuple(
        Guide(
            TONES.index(name),
            DEFAULTS[name][0] * tones[name] * share,
            min(DEFAULTS[name][1] * tones[name] * share, _MAX_FILTER),
        )
        for name in active
    )
