"""Asks the engine about a message, and the policy about its scores."""

from dataclasses import replace

from bot.rules import policy
from bot.rules.context import Context
from bot.rules.policy import Finding
from bot.rules.settings import GuildSettings
from engine import Engine, Message, Scores, find_phrases


def question(settings: GuildSettings, context: Context) -> Message:
    """What the engine is asked about a message."""
    return Message(
        settings.without_allowed(context.said_to_parley or context.text),
        context.post,
        context.to_parley,
        context.speaker,
        tuple(replace(turn, text=settings.without_allowed(turn.text)) for turn in context.history),
        str(context.post_author_id or ""),
    )


async def score(engine: Engine, settings: GuildSettings, context: Context) -> Scores:
    (scores,) = await engine.score([question(settings, context)])
    return scores


def assess(scores: Scores, settings: GuildSettings, context: Context) -> Finding | None:
    watched = find_phrases(settings.without_allowed(context.text), settings.watched_phrases)
    return policy.assess(scores, settings.rules(context.lineage), watched)


async def provoked(engine: Engine, settings: GuildSettings, context: Context, finding: Finding) -> bool:
    if not policy.may_be_provoked(context, finding):
        return False
    (scores,) = await engine.score([Message(settings.without_allowed(context.post))])
    return policy.is_provoked(scores, settings.rules(context.lineage))
