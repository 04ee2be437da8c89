"""A server's settings in words."""

from collections.abc import Mapping, Sequence

import discord
from discord.utils import format_dt, utcnow

from bot.rules.settings import ENFORCEABLE, UNTIL_RESUMED, Alerts, Caps, Enforcement, GuildSettings, Sanction, Scope
from bot.views.text import MODES, SENSITIVITIES, TITLES, counted, describe_tones, fit_lines, listed, plain
from engine import Category

ALERTED = "threats, members in danger, sexual content about minors, pile-ons and raids"
SANCTIONS = {
    Sanction.OFF: "only moderators act",
    Sanction.DELETE: "delete the message",
    Sanction.TIMEOUT: "time the author out, for longer each time",
    Sanction.DELETE_AND_TIMEOUT: "delete the message and time its author out",
}
CHECK_NAMES = {
    **{category.value: category.traits.switch for category in Category},
    "stupidity": "calling someone stupid",
    "ignorance": "calling someone ignorant",
    "trolling": "calling someone a troll or liar",
    "bias": "calling someone prejudiced",
    "condescension": "condescension",
    "other": "other personal attacks",
}


def overview(settings: GuildSettings, exempt_roles: Sequence[str], scopes: Mapping[int, Scope]) -> discord.Embed:
    rules = settings.rules()
    groups = {
        "Cards": [
            f"Log channel: <#{settings.log_channel_id}>",
            f"Sensitivity: **{rules.sensitivity}** ({SENSITIVITIES[rules.sensitivity]})",
            f"Switched off: {listed([CHECK_NAMES[name] for name in sorted(rules.checks_off)]) or 'nothing'}",
            f"Webhooks checked: {on_off(settings.webhooks)}",
            f"Text is kept for {counted(settings.retention_days, 'day')}",
            f"{'Daily' if settings.digest_days == 1 else 'Weekly'} digest: {on_off(settings.digest)}",
        ],
        "Replies": [
            f"Mode: **{rules.mode}** ({MODES[rules.mode]}){describe_pause(settings)}",
            f"Tone: {describe_tones(rules.tones)}",
            f"Caps: {describe_caps(settings.caps)}",
            f"Small talk: {on_off(settings.chat)}",
            f"Crisis text: {plain(settings.crisis_text, 100) or 'built in'}",
            f"Rules: {f'<{settings.rules_url}>' if settings.rules_url else 'no link'}",
        ],
        "When you are away": [
            f"Alerts: {describe_alerts(settings.alerts) if settings.alerts else 'off'}",
            f"Enforcement: {describe_enforcement(settings.enforce)}",
        ],
        "Exceptions": [
            f"Exempt roles: {listed(exempt_roles, 10) or 'none'}",
            f"Allowed phrases: {_phrases(settings.allowed_phrases)}",
            f"Watched phrases: {_phrases(settings.watched_phrases)}",
            *(f"<#{id_}>: {_describe_scope(scope)}" for id_, scope in scopes.items()),
        ],
    }
    lines = [line for title, members in groups.items() for line in (f"### {title}", *members)]
    return discord.Embed(title="Settings", description=fit_lines(lines, 4096))


def on_off(on: bool) -> str:
    return "on" if on else "off"


def describe_alerts(alerts: Alerts) -> str:
    return f"ping <@&{alerts.role_id}>" + f" in <#{alerts.channel_id}>" * bool(alerts.channel_id)


def describe_enforcement(rule: Enforcement) -> str:
    if not rule.is_on:
        return "**off**"
    kinds = "" if set(rule.kinds) == set(ENFORCEABLE) else f" ({', '.join(TITLES[kind] for kind in rule.kinds)})"
    where = f" in <#{rule.channel_id}>" * bool(rule.channel_id)
    when = "every clear case" if rule.after == 1 else f"a clear case that makes {rule.after} or more in 30 days"
    return f"**{rule.action}** for {when}{kinds}{where}"


def describe_caps(caps: Caps) -> str:
    replies = f"{caps.server} replies an hour ({caps.channel} in a channel, {caps.member} to a member)"
    return f"{replies} and {counted(caps.cards, 'card')} an hour"


def describe_pause(settings: GuildSettings) -> str:
    if settings.paused_until is None or not settings.paused(utcnow()):
        return ""
    until = "`/resume`" if settings.paused_until == UNTIL_RESUMED else format_dt(settings.paused_until, "f")
    return f"\n**Replies are paused** until {until}." + " So is enforcement." * settings.enforce.is_on


def _phrases(phrases: Sequence[str]) -> str:
    return listed([f"“{plain(phrase, 40)}”" for phrase in phrases], 20) or "none"


def _describe_scope(scope: Scope) -> str:
    parts = [
        scope.exempt is not None and ("exempt" if scope.exempt else "not exempt"),
        scope.mode and f"{scope.mode} mode",
        scope.sensitivity and f"{scope.sensitivity} sensitivity",
        scope.tones is not None and f"tone {describe_tones(scope.tones)}",
        *(f"{CHECK_NAMES[name]} {on_off(on)}" for name, on in scope.checks.items()),
    ]
    return "; ".join(part for part in parts if isinstance(part, str))
