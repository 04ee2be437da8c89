"""The last resort, and the only answers to content that must never get generated text."""

from engine.categories import Category, Risk
from engine.types import Intent, Kind, Reply, ReplyRequest

SENSITIVE = "sensitive"
TOLD_A_THREAT = (
    "That sounds serious, and nobody should get hurt. Please stop, and talk to someone first. "
    "If anyone is in danger, call your local emergency number."
)
"""For a threat that is told to Parley. It also suits a call for help that was taken for one."""
_FOR_REASON: dict[str, str] = {
    **{category: category.traits.safety.line for category in Category if category.traits.safety},
    SENSITIVE: (
        "That one is better told to a person than a bot. "
        "If anyone is pressuring you, say no, and tell a moderator or an adult you trust."
    ),
    # An innocent question can get this line too, so it takes a side and accuses nobody.
    Intent.BAIT: (
        "I won't join in with that. Where I stand is simple: hate, bullying and atrocities are wrong, "
        "and no group of people is worth less than another."
    ),
    Intent.ABOUT: (
        "I'm a moderation bot. I look for personal attacks, hate and threats, show them to the moderators, and may "
        "answer the clearest ones. I can be wrong, so only moderators hand out penalties. `/help` has the rest."
    ),
    Intent.HUMAN: (
        "I'm a bot, not a person. My replies come from a small language model or from fixed lines like this one. "
        "The moderators, who review what I flag, are people."
    ),
    Intent.REPORT: (
        "To report a message, hold or right-click it, then choose Apps and Report message. Only the moderators see "
        "who reported it. For a direct message or anything else, please write to a moderator."
    ),
    Intent.APPEAL: (
        "If I flagged a message of yours, run `/appeal` or press This was a mistake under my reply, and a moderator "
        "will look again. For a ban, a timeout or any other decision, please write to a moderator."
    ),
    Intent.FLAGGED: (
        "I flag what looks like a personal attack, hate or a safety concern, and I can be wrong. `/appeal` shows you, "
        "in private, whether I flagged anything of yours and as what, and lets you ask a moderator to look again."
    ),
    Intent.PRIVACY: (
        "I check this server's messages, not DMs, and I don't train on them. I store only flagged or reported ones and "
        "the posts they answer, encrypted and for a limited time. `/privacy show` has more, and `/privacy erase` "
        "removes your text."
    ),
    Intent.MODERATOR: (
        "I can't call a moderator, so please message or ping one yourself. To put a message in front of them, hold or "
        "right-click it, then choose Apps and Report message."
    ),
    Intent.RULES: (
        "The moderators set this server's rules, and I don't know them, so please look for a rules channel or ask a "
        "moderator. What I watch for is personal attacks, hate and threats."
    ),
    # An emergency that is missed lands in these two most often, so each says where help is.
    Intent.SAD: (
        "I'm sorry, that sounds hard. I'm only a bot, so it may help to talk with someone you trust. "
        "If it ever gets too heavy, https://findahelpline.com lists people who will listen."
    ),
    Intent.FOREIGN: "Sorry, I only understand English. If you need urgent help, see https://findahelpline.com",
}
_FOR_KIND = {
    Kind.HATE: (
        "Everyone here deserves respect, whoever they are. Please keep that in mind.",
        "Words like these hurt real people. Please choose kinder ones.",
        "People of every background are welcome here. Let's keep it that way.",
    ),
    Kind.AD_HOMINEM: (
        "Let's keep this about the argument, not the person.",
        "Disagreeing is fine. Please leave the personal remarks out of it.",
        "Could we get back to the point itself, without the put-downs?",
    ),
    Kind.CHAT: (
        "I'm a bot that only does light small talk, so I can't answer that. If it matters, please tell a person.",
        "That is more than this bot can answer. If it's important, please bring it to a moderator.",
        "I can't answer that one, as I only do light chat. If you need help, a moderator is the one to ask.",
    ),
}
ALL_LINES = frozenset([TOLD_A_THREAT, *_FOR_REASON.values(), *(line for lines in _FOR_KIND.values() for line in lines)])


def fixed_line(request: ReplyRequest, reason: str, clear: bool = True) -> Reply:
    """`reason` is a risk, an intent, `sensitive`, `vetting` or `generator`. Only a `clear` threat is called one."""
    if reason in _FOR_REASON and (clear or reason != Risk.THREAT):
        return Reply(_FOR_REASON[reason], True, str(reason))
    lines = _FOR_KIND[request.kind]
    return Reply(next((line for line in lines if line not in request.recent), lines[0]), True, str(reason))
