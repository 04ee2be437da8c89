"""What a server's verdicts say about its settings."""

from collections import Counter
from collections.abc import Mapping

from bot.rules.states import Status
from engine import Sensitivity

_ENOUGH, _ENOUGH_IN_A_CHANNEL, _MISSES = 8, 5, 3
_MOSTLY_WRONG, _NEARLY_ALWAYS_RIGHT, _PLAY = 0.4, 0.9, 0.3
Verdicts = Counter[Status]


def _precision(verdicts: Verdicts, enough: int) -> float | None:
    reviewed = verdicts[Status.CONFIRMED] + verdicts[Status.DISMISSED]
    return verdicts[Status.CONFIRMED] / reviewed if reviewed >= enough else None


def better_sensitivity(now: Sensitivity, by_level: Mapping[Sensitivity, Verdicts], missed: int) -> Sensitivity | None:
    """From the cards that only the present level makes, and the confirmed reports of what it `missed`."""
    levels = list(Sensitivity)
    at, marginal = levels.index(now), _precision(by_level.get(now, Verdicts()), _ENOUGH)
    if marginal is not None and marginal <= _MOSTLY_WRONG:
        return levels[at - 1] if at else None
    overall = _precision(sum(by_level.values(), Verdicts()), _ENOUGH)
    trusted = overall is not None and overall >= _NEARLY_ALWAYS_RIGHT
    return levels[at + 1] if trusted and missed >= _MISSES and now is not Sensitivity.HIGH else None


def banter_channels(attacks_by_channel: Mapping[int, Verdicts]) -> list[int]:
    found = {id_: _precision(verdicts, _ENOUGH_IN_A_CHANNEL) for id_, verdicts in attacks_by_channel.items()}
    return [id_ for id_, precision in found.items() if precision is not None and precision <= _PLAY]
