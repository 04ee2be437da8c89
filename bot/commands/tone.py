"""`/tone`: how replies sound, in the server or in one channel."""

from collections.abc import Mapping

from discord import app_commands

from bot.commands.common import (
    MODERATORS,
    ChannelOption,
    Interaction,
    change,
    exceptions,
    explained,
    own_scopes,
    rules_of,
    settings_of,
)
from bot.views.controls import tell
from bot.views.text import describe_tones, fit_lines, place, plain
from engine import DEFAULT_STRENGTH, DEFAULT_TONES, MAX_STRENGTH, TONES, Kind, Message, ReplyRequest, Sensitivity

PRESETS: dict[str, Mapping[str, float]] = {
    "calm": DEFAULT_TONES,
    "warm": {**DEFAULT_TONES, "empathy": 1.0, "hope": 0.5},
    "firm": {"polite": 0.5, "detox": 1.5},
}
MEANINGS = {
    "polite": "courteous wording",
    "detox": "steers away from anything rude",
    "joy": "cheerful",
    "sadness": "regretful",
    "anger": "indignant; can inflame a quarrel",
    "fear": "worried; can inflame a quarrel",
    "empathy": "cares how people feel",
    "hope": "looks ahead",
    "humour": "light-hearted; can inflame a quarrel",
}
RISKY = ("anger", "fear", "humour")
SAMPLE = "Only an idiot would believe that. Try reading a book for once."
CHANNEL = "Just this channel or category. Leave it out for the whole server."

group = app_commands.Group(name="tone", description="How Parley's replies sound.", default_permissions=MODERATORS)


@group.command(name="set")
@app_commands.describe(
    tone="The tone to add or adjust. The others stay as they are.",
    strength=f"From 0 (off) to {MAX_STRENGTH:g}. The usual is {DEFAULT_STRENGTH:g}.",
    channel=CHANNEL,
)
@app_commands.choices(tone=explained({name: MEANINGS[name] for name in TONES}))
async def set_(
    interaction: Interaction,
    tone: str,
    strength: app_commands.Range[float, 0.0, MAX_STRENGTH] = DEFAULT_STRENGTH,
    channel: ChannelOption | None = None,
) -> None:
    """Add a tone, change its strength, or switch it off."""
    mixed = {**rules_of(interaction, channel.id if channel else None).tones, tone: round(strength, 2)}
    caution = f"{tone.capitalize()} can inflame a quarrel. " if tone in RISKY and strength else ""
    await _save(interaction, {name: mixed[name] for name in TONES if mixed.get(name)}, channel, caution)


@group.command()
@app_commands.describe(name="Replaces all the present tones.", channel=CHANNEL)
@app_commands.choices(name=explained({name: describe_tones(tones) for name, tones in PRESETS.items()}))
async def preset(interaction: Interaction, name: str, channel: ChannelOption | None = None) -> None:
    """Use a ready-made mix of tones."""
    await _save(interaction, dict(PRESETS[name]), channel)


@group.command()
@app_commands.describe(
    text="A message to answer. Leave it out for a sample insult.", channel="Use this channel's tone."
)
async def preview(
    interaction: Interaction,
    text: app_commands.Range[str, 1, 2000] = SAMPLE,
    channel: ChannelOption | None = None,
) -> None:
    """Read a reply in the present tone. Nothing is posted."""
    engine, tones = interaction.client.engine, rules_of(interaction, channel.id if channel else None).tones
    kind = Kind.AD_HOMINEM if text == SAMPLE else (await engine.score([Message(text)]))[0].kind(Sensitivity.HIGH)
    reply = await engine.reply(ReplyRequest(Message(text), kind, tones))
    how = "A fixed line, which no tone changes" if reply.fallback else f"Tone: {describe_tones(tones)}"
    said = reply.text if reply.fallback else plain(reply.text, 1000)
    await tell(interaction, f"> {plain(text, 600)}\n{said}\n-# {how}")


@group.command()
async def show(interaction: Interaction) -> None:
    """Show the tone of the server, and of each channel that has its own."""
    settings = settings_of(interaction)
    own = {id_: scope.tones for id_, scope in own_scopes(interaction).items() if scope.tones is not None}
    lines = [f"Server: **{describe_tones(settings.rules().tones)}**"]
    lines += [f"<#{id_}>: **{describe_tones(tones)}**" for id_, tones in own.items()]
    await tell(interaction, f"{fit_lines(lines, 1700)}\n-# Tones: {', '.join(TONES)}. Presets: {', '.join(PRESETS)}.")


async def _save(
    interaction: Interaction, tones: dict[str, float], channel: ChannelOption | None, caution: str = ""
) -> None:
    channel_id = channel.id if channel else None
    what = f"set the tone of {place(channel_id)} to **{describe_tones(tones)}**."
    note = f"{caution}`/tone preview` shows how it reads. {exceptions(interaction, 'tones', channel_id)}"
    await change(interaction, lambda settings: settings.replace_in(channel_id, tones=tones), what, note)
