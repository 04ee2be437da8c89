"""The last resort, and the only answers to content that must never get generated text."""

from engine.types import Kind, Reply, ReplyRequest, Risk

SENSITIVE = "sensitive"
_FOR_REASON: dict[str, str] = {
    Risk.SELF_HARM: "It sounds like things are very hard. Please talk to someone you trust or a local crisis line.",
    Risk.THREAT: "Threats and wishes of harm have no place here. Please stop.",
    Risk.MINOR_SEXUAL: "This is not something that can be discussed here.",
    SENSITIVE: (
        "That one is better told to a person than a bot. "
        "If anyone is pressuring you, say no, and tell a moderator or an adult you trust."
    ),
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
        "I don't have a good answer to that one. Someone in the channel might.",
        "I'm only a moderation bot, so I'll leave that one to the rest of you.",
        "I'm not sure what to say to that, but I'm here to keep things friendly.",
    ),
}


def fixed_line(request: ReplyRequest, reason: str, clear: bool = True) -> Reply:
    """`reason` is a risk, `sensitive`, `vetting` or `generator`. Only a `clear` threat is called one."""
    if reason in _FOR_REASON and (clear or reason != Risk.THREAT):
        return Reply(_FOR_REASON[reason], True, str(reason))
    lines = _FOR_KIND[request.kind]
    return Reply(next((line for line in lines if line not in request.recent), lines[0]), True, str(reason))
