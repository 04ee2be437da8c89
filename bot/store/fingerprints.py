"""Remembers dismissed texts as keyed hashes, which outlive the text and cannot be turned back into it."""

import hmac
import re
import secrets

from bot.rules.states import Status
from bot.store.records import Records
from bot.store.tables import Incident


def _digest(secret: str, text: str) -> str:
    """The same whatever its letter case, its spacing, its last full stop, and whom it mentions."""
    words = re.sub(r"<@[!&]?\d+>", " ", text).casefold().split()
    return hmac.new(secret.encode(), " ".join(words).rstrip(".!").encode(errors="replace"), "sha256").hexdigest()[:32]


async def remember(records: Records, incident: Incident) -> None:
    if incident.text:
        guild = await records.guild()
        guild.secret = guild.secret or secrets.token_hex(32)
        incident.fingerprint = _digest(guild.secret, incident.text)


async def was_dismissed(records: Records, text: str) -> bool:
    if not (secret := (await records.guild()).secret):
        return False
    same = Incident.fingerprint == _digest(secret, text)
    return await records.count(Incident, same, Incident.status == Status.DISMISSED) > 0
