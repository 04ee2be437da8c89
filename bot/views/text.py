"""Wording, and the escaping that keeps members' text from being anything but text."""

import re
from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import accumulate

from bot.rules.settings import Mode
from bot.rules.states import Hold
from engine import DEFAULT_STRENGTH, Category, Sensitivity

TITLES = {category: category.traits.title for category in Category}
CERTAINTY = {Sensitivity.LOW: "Clear", Sensitivity.MEDIUM: "Likely", Sensitivity.HIGH: "Possible"}
MODES = {
    Mode.OBSERVE: "cards only, and never a word in public",
    Mode.SUGGEST: "cards come with a draft reply for a moderator to send",
    Mode.AUTO: "cards, and a public reply to the clearest cases",
}
SENSITIVITIES = {
    Sensitivity.LOW: "cards for clear cases only",
    Sensitivity.MEDIUM: "cards for clear and likely cases",
    Sensitivity.HIGH: "cards for doubtful cases too, with more false alarms",
}
HOLDS = {
    Hold.REPORTED: "Reports are for a moderator to answer.",
    Hold.RISK: "This needs a person, not a bot.",
    Hold.WATCHED: "A watched phrase is for a moderator to judge.",
    Hold.INDIRECT: "The words stand in an app's answer, a file or a thread's name.",
    Hold.DISMISSED_BEFORE: "A moderator has dismissed the same text before.",
    Hold.FORWARDED: "It is a forward, so the words may not be this member's.",
    Hold.QUOTED: "It has abuse in a quote or in code, so the words may not be this member's.",
    Hold.QUESTION: "It is a question to Parley, so it may only be describing abuse.",
    Hold.BURST: "Replies stop during a burst of incidents.",
    Hold.BUDGET: "This hour's card budget, or this member's share of it, is spent.",
    Hold.OBSERVE: "This channel is in observe mode.",
    Hold.PROVOKED: "It answers a message that is itself flagged.",
    Hold.BIAS_ONLY: "Calling out bias can be a fair objection.",
    Hold.SUGGEST: "This channel is in suggest mode.",
    Hold.PAUSED: "Replies are paused.",
    Hold.UNSURE: "Parley answers only clear cases by itself.",
    Hold.BANTER: "Its target takes it as play.",
    Hold.ANSWERS_PARLEY: "It answers Parley, which does not argue back.",
    Hold.CAPPED: "The hourly reply cap has been reached.",
    Hold.LATE: "The moment had passed.",
}

_CUSTOM_EMOJI = re.compile(r"<a?(:\w+:)\d+>")
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")
# A mention is matched only to be left alone: it shows as a name, and the client never lets one ping.
_MARKUP = re.compile(r"(<(?:@[!&]?|#)\d+>)|[\\*_~|`\[\]<]|:(?=//)|^[-#>]|(?<=discord)\.(?=gg)", re.IGNORECASE)


def plain(text: str, limit: int) -> str:
    """Text on one line, with its markdown and links disarmed, in at most `limit` characters."""
    escaped = _MARKUP.sub(lambda match: match[1] or f"\\{match[0]}", one_line(text))
    escaped = re.sub(r"@(?=everyone|here)", "@\u200b", escaped)
    return escaped if len(escaped) <= limit else escaped[: limit - 1].rstrip("\\ ") + "…"


def one_line(text: str) -> str:
    text = _DIRECTION_MARKS.sub("", _CUSTOM_EMOJI.sub(r"\1", text))
    return " ↵ ".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def fit_lines(lines: Sequence[str], limit: int) -> str:
    """As many whole lines as fit, and a count of the rest."""
    sizes = list(accumulate(len(line) + 1 for line in lines))
    if not sizes or sizes[-1] <= limit:
        return "\n".join(lines)
    kept = bisect(sizes, limit - 20)
    return "\n".join([*lines[:kept], f"… and {len(lines) - kept} more"])


def place(channel_id: int | None) -> str:
    return f"<#{channel_id}>" if channel_id else "the server"


def describe_tones(tones: Mapping[str, float]) -> str:
    named = (name if strength == DEFAULT_STRENGTH else f"{name} ×{strength:g}" for name, strength in tones.items())
    return ", ".join(named) or "none"
