"""Who may see and do what. Discord judges only the bot's own requests, so the people behind them are checked here."""

from typing import NamedTuple

import discord

from bot.rules.settings import GuildSettings
from bot.runtime.errors import Refusal
from bot.store.records import Condition
from bot.store.tables import Incident

LOG_PERMISSIONS = ("view_channel", "send_messages", "embed_links", "read_message_history")
FEATURE_PERMISSIONS = {
    "view_channel": "read messages",
    "send_messages": "reply",
    "read_message_history": "reply",
    "send_messages_in_threads": "reply in threads and forums",
    "attach_files": "send charts and exports",
    "manage_messages": "delete a message",
    "moderate_members": "time a member out",
}
REACH_PERMISSIONS = {"manage_threads": "private threads that it was not added to", "connect": "voice channels' chat"}
"""What Parley cannot fully check without each. A server may well choose that, so lacking one is no fault."""
INVITE_PERMISSIONS = discord.Permissions(
    **dict.fromkeys([*LOG_PERMISSIONS, *FEATURE_PERMISSIONS, *REACH_PERMISSIONS], True)
)
RENAMED = {"manage_guild": "Manage Server", "moderate_members": "Timeout Members"}


class Channel(NamedTuple):
    """Stands in for an incident, to ask what would happen to one there."""

    channel_id: int
    home_id: int
    private_thread: bool = False


Place = Incident | Channel


def permission_name(flag: str) -> str:
    """A permission as Discord's settings call it."""
    return RENAMED.get(flag) or flag.replace("_", " ").title().replace(" In ", " in ")


def lacking(permissions: discord.Permissions, *flags: str) -> str:
    """The names of those of `flags` that are not granted. Empty when all are."""
    missing = [] if permissions.administrator else [flag for flag in flags if not getattr(permissions, flag)]
    return ", ".join(map(permission_name, missing))


def require(permissions: discord.Permissions, *flags: str, who: str = "You need", where: str = "") -> None:
    if missing := lacking(permissions, *flags):
        raise Refusal(f"{who} the {missing} permission{'s' * (',' in missing)}{where and f' in {where}'} for that.")


def reading_flags(channel: discord.abc.GuildChannel) -> tuple[str, ...]:
    """What it takes to read a channel's text."""
    is_voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    return ("view_channel", "connect") if is_voice else ("view_channel",)


def is_hidden(channel: discord.abc.GuildChannel) -> bool:
    """Discord masks a channel that Parley cannot view, with one overwrite in place of its own. Who may read it is
    then unknown."""
    everyone = channel.guild.default_role
    return list(channel.overwrites) == [everyone] and not channel.permissions_for(channel.guild.me).view_channel


def _known_home(guild: discord.Guild, home_id: int) -> discord.abc.GuildChannel | None:
    home = guild.get_channel(home_id)
    return None if home is None or is_hidden(home) else home


def _may_read(home: discord.abc.GuildChannel, reader: discord.Member | discord.Role) -> bool:
    return not lacking(home.permissions_for(reader), *reading_flags(home))


def require_in(home_id: int, member: discord.Member, *flags: str) -> None:
    """Refuse unless a member, who may be Parley, can see a channel and has these permissions there."""
    home = member.guild.get_channel(home_id)
    if home is None:
        raise Refusal("That channel no longer exists.")
    member = member.guild.me if is_hidden(home) else member  # What stands in the way there is Parley's own access.
    who = "Parley needs" if member == member.guild.me else "You need"
    require(home.permissions_for(member), *reading_flags(home), *flags, who=who, where=home.mention)


def require_can_reply(member: discord.Member, channel_id: int, home_id: int) -> None:
    send = "send_messages" if channel_id == home_id else "send_messages_in_threads"
    require_in(home_id, member, send, "read_message_history")


def require_can_time_out(actor: discord.Member, target: discord.Member) -> None:
    guild = actor.guild
    if target.id == guild.owner_id or target.guild_permissions.administrator:
        raise Refusal("Discord does not let anyone time out the owner or an administrator.")
    if actor.id != guild.owner_id and actor.top_role <= target.top_role:
        whose = "Parley's" if actor == guild.me else "Your"
        raise Refusal(f"{whose} highest role must be above {target.mention}'s to time them out.")


def is_moderator(permissions: discord.Permissions) -> bool:
    return permissions.manage_messages or permissions.manage_guild or permissions.administrator


def is_staff(member: discord.Member, log_channel_id: int) -> bool:
    """Anyone whom Parley must never sanction by itself."""
    granted, log = member.guild_permissions, member.guild.get_channel(log_channel_id)
    powers = granted.moderate_members or granted.kick_members or granted.ban_members
    return is_moderator(granted) or powers or (log is not None and is_moderator(log.permissions_for(member)))


def alert_problems(guild: discord.Guild, settings: GuildSettings) -> list[str]:
    """Why an alert would wake nobody."""
    if settings.alerts is None:
        return []
    if (role := guild.get_role(settings.alerts.role_id)) is None:
        return ["The alert role no longer exists. Choose another with `/settings alerts`."]
    found, channel = [], guild.get_channel(settings.alerts.channel_id or settings.log_channel_id)
    if settings.alerts.channel_id and log_problem(guild, settings.alerts.channel_id):
        found.append("Parley cannot post in the alert channel, so alerts go to the log channel.")
    elif channel and not channel.permissions_for(role).view_channel:
        found.append(f"{role.mention} cannot see {channel.mention} by itself, so a ping may reach nobody.")
    if channel and settings.alerts.channel_id and not is_private(guild, channel.id):
        found.append(f"Every member can read {channel.mention}, so alerts there do not say what they are about.")
    if channel and not (role.mentionable or channel.permissions_for(guild.me).mention_everyone):
        found.append(
            f"Discord drops the ping until {role.mention} is mentionable, or Parley has Mention Everyone there."
        )
    return found


def is_private(guild: discord.Guild, channel_id: int) -> bool:
    channel = guild.get_channel(channel_id)
    return channel is not None and not channel.permissions_for(guild.default_role).view_channel


def can_read(reader: discord.Member | discord.Role, incident: Place) -> bool:
    """Whether someone could have read the incident's message where it was posted."""
    home = _known_home(reader.guild, incident.home_id)
    if home is None:  # Nobody can say any more who had access.
        permissions = reader.guild_permissions if isinstance(reader, discord.Member) else reader.permissions
        return permissions.administrator
    return _may_read(home, reader) and (home.permissions_for(reader).manage_threads or not incident.private_thread)


def require_can_judge(member: discord.Member, incident: Incident) -> None:
    """A verdict is for those who can read the message and did not write it.

    Any other moderator may close what a deleted or hidden channel left open.
    """
    if incident.author_id == member.id:
        raise Refusal("This is about your own message, so another moderator must handle it.")
    if _known_home(member.guild, incident.home_id) and not can_read(member, incident):
        require_in(incident.home_id, member, *["manage_threads"] * incident.private_thread)


def judgeable(member: discord.Member) -> Condition:
    """`require_can_judge`, as a condition on incidents."""
    homes = [home for home in member.guild.channels if not is_hidden(home)]
    closed = [home.id for home in homes if not _may_read(home, member)]
    threads_closed = [home.id for home in homes if not home.permissions_for(member).manage_threads]
    unreadable = Incident.home_id.in_(closed) | (Incident.private_thread & Incident.home_id.in_(threads_closed))
    return ~unreadable & (Incident.author_id != member.id)


def outsider(log: discord.abc.GuildChannel, incident: Place) -> str | None:
    """A mention of someone who can read the log channel but not the incident's message, if there is anyone.

    Without the member list, each role is judged as though it were a member's only one.
    """
    guild, home = log.guild, _known_home(log.guild, incident.home_id)
    if log.id == incident.channel_id:
        return None
    for role in guild.roles:
        if not role.is_bot_managed() and log.permissions_for(role).view_channel and not can_read(role, incident):
            return "everyone" if role.is_default() else role.mention
    there = {target.id: overwrite for target, overwrite in home.overwrites.items()} if home else {}
    for target, overwrite in log.overwrites.items():
        if isinstance(target, discord.Role) or not overwrite.view_channel or target.id in (guild.me.id, guild.owner_id):
            continue
        admitted = can_read(guild.default_role, incident)
        if home and (own := there.get(target.id)):
            usual = home.permissions_for(guild.default_role)
            flags = (*reading_flags(home), *["manage_threads"] * incident.private_thread)
            admitted = all(getattr(usual if getattr(own, flag) is None else own, flag) for flag in flags)
        if not admitted:
            return f"<@{target.id}>"
    return None


def log_problem(guild: discord.Guild, channel_id: int) -> str | None:
    """Why cards cannot be posted in a channel, and the cure."""
    channel = guild.get_channel(channel_id)
    if channel is None:
        return "The log channel no longer exists. Run `/setup` to choose another."
    if missing := lacking(channel.permissions_for(guild.me), *LOG_PERMISSIONS):
        return f"Parley lacks **{missing}** in {channel.mention}. Add Parley under Edit Channel, then Permissions."
    return None
