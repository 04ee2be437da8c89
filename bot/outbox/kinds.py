"""The table of actions: each kind's lane, its code, and what undoes it when it fails for good."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import discord

from bot.outbox import cards, chat, drafts, enforcement, members, notices, replies, sanctions
from bot.outbox.errand import Errand
from bot.rules.states import ActionKind
from bot.store.records import Records
from bot.store.tables import Action, Incident
from engine import Engine

Lane = frozenset[ActionKind]
# Each server has a worker per lane, so that a slow model or a rate-limited log channel holds up nothing else.
LOG: Lane = frozenset({ActionKind.CARD, ActionKind.NOTICE, ActionKind.ALERT, ActionKind.REMIND})
MODELS: Lane = frozenset({ActionKind.EXPLAIN, ActionKind.DRAFT})
PUBLIC: Lane = frozenset(ActionKind) - LOG - MODELS


class Handler(NamedTuple):
    purpose: str
    """Completes "Parley could not ..."."""
    carry_out: Callable[[Errand], Awaitable[None]]
    undo: Callable[[Records, Incident, Action], Awaitable[None]] | None = None
    """Takes back what the incident took for granted."""
    noted: bool = True
    """Whether a failure shows on the incident's card."""


def handlers(client: discord.Client, engine: Engine, banter_wait: timedelta) -> dict[ActionKind, Handler]:
    # The models start only once the card is up: it is not kept waiting, and Parley never scolds unseen by moderators.
    show_card = partial(cards.show, once_posted=drafts.start)
    return {
        ActionKind.CARD: Handler("post or update a card", show_card),
        ActionKind.NOTICE: Handler("post a notice", notices.post, noted=False),
        ActionKind.ALERT: Handler("post an alert", notices.alert, noted=False),
        ActionKind.REMIND: Handler("post an alert again", notices.remind, noted=False),
        ActionKind.EXPLAIN: Handler("find the words behind a score", partial(drafts.explain, engine), noted=False),
        ActionKind.DRAFT: Handler("draft a reply", partial(drafts.draft, engine, banter_wait), replies.undo_unsent),
        ActionKind.REPLY: Handler("send the reply", replies.send, replies.undo_unsent),
        ActionKind.CHAT: Handler("answer a mention", chat.send),
        ActionKind.EDIT_REPLY: Handler("edit the reply", replies.edit),
        ActionKind.RETRACT: Handler("retract the reply", replies.retract, replies.undo_retraction),
        ActionKind.DELETE: Handler("delete the message", sanctions.delete, sanctions.undo_deletion),
        ActionKind.TIME_OUT: Handler("time the author out", sanctions.time_out, sanctions.undo_timeout),
        ActionKind.LIFT_TIMEOUT: Handler("lift the timeout", sanctions.lift_timeout),
        ActionKind.ENFORCE: Handler("act by itself", enforcement.enforce),
        ActionKind.WARN: Handler("post the warning", members.warn, members.undo_warning),
        ActionKind.UNWARN: Handler("take the warning down", members.unwarn),
        ActionKind.TELL_OUTCOME: Handler("tell the member the outcome", partial(members.tell_outcome, client)),
    }
