"""Records the answer to a mention that is no incident."""

from bot.moderation.situation import count_answer, read_situation
from bot.outbox import reply_states
from bot.rules import policy
from bot.rules.context import Context
from bot.rules.settings import ChannelSettings
from bot.rules.states import ActionKind
from bot.store.database import Database
from bot.store.tables import Action
from bot.views.text import plain
from engine import (
    CARING_LINE,
    Engine,
    EngineError,
    EngineUnavailableError,
    Intent,
    Kind,
    Message,
    Reply,
    ReplyRequest,
    Scores,
)

GREETING = "Hello! I'm Parley, a bot that helps keep this server civil. Use /help to see what I do."


async def answer_mention(
    database: Database, engine: Engine, context: Context, scores: Scores, rules: ChannelSettings
) -> None:
    """It may run again for one message: after a fault, or for a repeated event."""
    caring = scores.intent is Intent.DISTRESS
    async with database.write(context.guild_id) as records:
        situation, settings = await read_situation(records, context, chat=True), records.settings
        if not policy.may_chat(context, scores, rules, situation, small_talk=settings.chat):
            return
        if await records.find(Action, Action.kind == ActionKind.CHAT, Action.message_id == context.message_id):
            return
        if not caring:
            await count_answer(records, context, chat=True)
        recent = await reply_states.recent(records)
    # A calm message is never stored, so a restart at this point costs its chat reply.
    text = CARING_LINE if caring else GREETING
    if scores.intent is Intent.RULES and settings.rules_url:
        text = f"This server's rules are here: <{settings.rules_url}>. What I watch for is attacks, hate and threats."
    elif context.said_to_parley and not caring:
        message = Message(context.said_to_parley, context.post, to_parley=True)
        reply = await _ask_twice(engine, ReplyRequest(message, Kind.CHAT, rules.tones, recent))
        text = reply.text if reply.fallback else plain(reply.text, 2000)
    async with database.write(context.guild_id) as records:
        records.queue(ActionKind.CHAT, channel_id=context.channel_id, message_id=context.message_id, text=text)


async def _ask_twice(engine: Engine, request: ReplyRequest) -> Reply:
    try:
        return await engine.reply(request)
    except EngineUnavailableError:
        raise  # The intake waits for it to come back.
    except EngineError:
        return await engine.reply(request)
