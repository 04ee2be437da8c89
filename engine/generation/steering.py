"""What a tone's strength means to the decoder."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.types import MAX_STRENGTH, TONES, EngineError

Strengths = Mapping[str, Mapping[str, float]]
"""From the GeDi's manifest: each tone's weight `omega` and filter mass `filter_p` at strength 1, in the order in which
they apply. They are chosen by reading replies to dev messages."""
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


def guides(tones: Mapping[str, float], strengths: Strengths) -> tuple[Guide, ...]:
    """In the paper's order: emotions, polite, detox. As there, a mix shares the weight out."""
    check_tones(tones)
    active = [name for name in strengths if tones.get(name)]
    share = max(len([name for name in active if name != "detox"]), 1) ** -0.5
    return tuple(
        Guide(
            TONES.index(name),
            strengths[name]["omega"] * tones[name] * share,
            min(strengths[name]["filter_p"] * tones[name] * share, _MAX_FILTER),
        )
        for name in active
    )
