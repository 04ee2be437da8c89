"""Judges posted, edited and deleted messages, and records the outcome. Nothing here writes to Discord."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

import discord
from discord.utils import snowflake_time, utcnow
from sqlalchemy import select, union

from bot.guild import access
from bot.guild.messages import build_context, lineage, text_of, thread_context
from bot.moderation import banter, chat, edits, opening, piles, review
from bot.moderation.asking import assess, provoked, question, score
from bot.moderation.memory import Heard, Memory, Said
from bot.moderation.situation import read_situation
from bot.rules import policy
from bot.rules.context import Context, Line
from bot.rules.policy import Finding
from bot.rules.settings import GuildSettings
from bot.rules.states import ActionKind, Hold, MessageState, ReplyState, Source
from bot.store import fingerprints
from bot.store.database import Database
from bot.store.tables import Incident
from engine import Category, Engine, Turn


@dataclass(frozen=True)
class Pipeline:
    database: Database
    engine: Engine
    memory: Memory
    banter_wait: timedelta

    def hear(self, message: discord.Message, settings: GuildSettings) -> Heard:
        """Hold a new message for those that follow, unless its channel is not read. Call this as it arrives."""
        assert message.guild is not None
        exempt = settings.rules(lineage(message.guild, message.channel.id)).exempt
        return self.memory.recall(message) if exempt else self.memory.hear(message)

    async def posted(
        self,
        message: discord.Message,
        heard: Heard,
        settings: GuildSettings,
        *,
        chats: bool,
        late: bool,
        missed: bool = False,
    ) -> None:
        """`late` says that the message is worth a card but no reply, and `missed` that the catch-up found it."""
        assert message.guild is not None
        context = await build_context(message, settings, roles=bool(settings.exempt_roles) and not missed)
        edited = policy.is_fresh_edit(message.edited_at, utcnow())
        context = replace(context, missed_at=message.created_at if missed else None, edited=edited and not missed)
        await self._judge(message.guild, replace(context, late=late, history=heard.history), heard, settings, chats)
        await banter.reconsider(self.database, self.engine, context.guild_id, self.memory.channel(message))

    async def _judge(
        self, guild: discord.Guild, context: Context, heard: Heard, settings: GuildSettings, chats: bool
    ) -> None:
        if not policy.is_read(context, settings, chat=chats, private=access.is_private(guild, context.home_id)):
            return
        scores, rules = await score(self.engine, settings, context), settings.rules(context.lineage)
        finding = assess(scores, settings, context) if policy.may_flag(context, settings) else None
        if finding and context.source is Source.FILE and context.typed:  # A file must not excuse what was typed.
            typed = replace(context, text=context.typed, source=Source.MESSAGE)
            own = assess(own_scores := await score(self.engine, settings, typed), settings, typed)
            if own and own.gravest is finding.gravest:
                context, finding, scores = typed, own, own_scores
        if finding:
            heard.said.flagged = finding.category is not Category.WATCHED and not finding.category.traits.needs_care
            heard.said.unfit_to_show = finding.gravest.traits.hides_text
            if not finding.pile_on or await piles.needs_incident(self.database, guild.id, heard, scores.pile_on):
                await self._open(context, heard, settings, finding, heard.lines(scores.pile_on))
        if chats and policy.wants_chat(context, scores, flagged=finding is not None):
            await chat.answer_mention(self.database, self.engine, context, scores, rules)

    async def _open(
        self, context: Context, heard: Heard, settings: GuildSettings, finding: Finding, talk: Sequence[Line]
    ) -> None:
        is_provoked = heard.answers_abuse or await provoked(self.engine, settings, context, finding)
        async with self.database.write(context.guild_id) as records:
            if finding.pile_on and (known := await piles.open_among(records, talk)):
                piles.extend(records, known, [*talk, heard.said.line])
            elif await records.find(Incident, Incident.message_id == context.message_id) is None:
                decision = policy.decide(
                    context,
                    finding,
                    settings.rules(context.lineage),
                    await read_situation(records, context),
                    provoked=is_provoked,
                    retort=heard.may_be_retort,
                    dismissed_before=await fingerprints.was_dismissed(records, context.text),
                )
                incident = await opening.open_incident(records, context, finding, decision, talk)
                if decision.grounds and records.settings.enforce.is_on and (context.edited or not context.late):
                    records.queue(ActionKind.ENFORCE, incident, due_at=utcnow() + self.banter_wait)
        heard.said.attack = question(settings, context) if policy.may_be_play(finding) else None

    async def named(self, thread: discord.Thread, settings: GuildSettings, missed: bool = False) -> None:
        """Judge a thread's name. A new name is an edit of the old one."""
        owner = None
        with suppress(discord.NotFound):
            owner = thread.owner or await thread.guild.fetch_member(thread.owner_id)
        if owner and owner.bot:
            return
        context = replace(
            thread_context(thread, owner, settings), missed_at=snowflake_time(thread.id) if missed else None
        )
        async with self.database.read(thread.guild.id) as records:
            incident = await records.find(Incident, Incident.message_id == context.message_id)
        said = Said(context.message_id, Turn("", context.text), context.author_id, context.author_name, utcnow())
        if incident is None:
            await self._judge(thread.guild, context, Heard(said), settings, chats=False)
        elif incident.newest_text != context.text or incident.message_state is MessageState.CLEANED:
            await self._judge_edit(incident, context, Heard(said), settings)

    async def edited(self, message: discord.Message, before: discord.Message | None, settings: GuildSettings) -> None:
        # Pins and link previews arrive as edits too.
        if message.guild is None or (text_of(before) == text_of(message) if before else message.edited_at is None):
            return
        heard = self.memory.recall(message)
        heard.said.attack = None  # The answers were to other words.
        async with self.database.read(message.guild.id) as records:
            incident = await records.find(Incident, Incident.message_id == message.id)
        rewritten = before is not None or policy.is_fresh_edit(message.edited_at, utcnow())
        if incident is None:
            if rewritten:
                late = policy.is_late(message.created_at, utcnow())
                await self.posted(message, heard, settings, chats=False, late=late)
            return
        unchanged = incident.newest_text == text_of(message) and incident.message_state is not MessageState.CLEANED
        if unchanged or (incident.text is None and not rewritten):
            return
        context = replace(await build_context(message, settings), history=heard.history)
        if context.text != incident.newest_text or incident.message_state is MessageState.CLEANED:
            await self._judge_edit(incident, context, heard, settings)

    async def _judge_edit(self, incident: Incident, context: Context, heard: Heard, settings: GuildSettings) -> None:
        finding = assess(await score(self.engine, settings, context), settings, context)
        excused = heard.answers_abuse or heard.may_be_retort or incident.hold is Hold.PROVOKED
        excused = excused or bool(finding and await provoked(self.engine, settings, context, finding))
        async with self.database.write(context.guild_id) as records:
            await edits.message_edited(records, incident := await records.incident(incident.id), context, finding)
            if not (finding and policy.may_flag(context, settings)) or incident.hold is Hold.REPORTED:
                return
            known = await fingerprints.was_dismissed(records, context.text)
            if grounds := policy.grounds(context, finding, provoked=excused, dismissed_before=known):
                incident.grounds = sorted({*grounds, *(incident.grounds or ())})
                incident.hold = Hold.WITHDRAWN if incident.hold is Hold.UNSURE else incident.hold
                if records.settings.enforce.is_on and not incident.enforced_at:
                    records.queue(ActionKind.ENFORCE, incident, due_at=utcnow() + self.banter_wait)

    async def deleted(self, guild_id: int, message_ids: Collection[int]) -> None:
        self.memory.deleted(guild_id, message_ids)
        # As one OR, SQLite would read all of the server's incidents in place of the two indexes.
        columns = (Incident.message_id, Incident.reply_message_id)
        found = union(*(select(Incident.id).where(column.in_(message_ids)) for column in columns))
        async with self.database.read(guild_id) as records:
            if not (ids := (await records.session.scalars(found)).all()):
                return
        async with self.database.write(guild_id) as records:
            for incident in await records.all(records.select(Incident, Incident.id.in_(ids))):
                if incident.reply_message_id in message_ids and incident.reply_state is ReplyState.SENT:
                    incident.reply_state = ReplyState.RETRACTED
                    records.refresh_card(incident)
                if incident.message_id in message_ids:
                    review.message_deleted(records, incident)
