"""One valid use of every command and control, for the checks that must hold of them all."""

from typing import Any

from bot.store.tables import Incident
from tests.support.server import Server

FOR_MEMBERS = {"help", "appeal", "privacy show", "privacy export", "privacy erase", "Report message"}
MEMBERS_CONTROLS = {"erase", "appeal", "mistake", "outcome"}
MENUS = ("Check message", "Report message")


def commands(server: Server) -> dict[str, dict[str, Any]]:
    """Options by command name."""
    spare = server.guild.channels.get("spare") or server.guild.create_text_channel("spare")
    plain = ("help", "status", "pause", "resume", "appeal", "tone preview", "tone show", "settings show")
    plain += ("settings history", "incidents list", "incidents queue", "incidents stats", "incidents export")
    plain += ("privacy show", "privacy export", "privacy erase")
    return {name: {} for name in plain} | {
        "setup": {"log_channel": server.log},
        "audit": {"days": 1},
        "check": {"text": "idiot"},
        "incidents show": {"number": 1},
        "tone set": {"tone": "joy"},
        "tone preset": {"name": "warm"},
        "settings mode": {"mode": "suggest"},
        "settings sensitivity": {"level": "high"},
        "settings detector": {"name": "bias", "on": False},
        "settings banter": {"channel": spare},
        "settings exempt": {"channel": spare},
        "settings reset": {"channel": spare},
        "settings allow": {"phrase": "village idiot"},
        "settings disallow": {"phrase": "village idiot"},
        "settings caps": {"member": 9},
        "settings retention": {"days": 9},
        "settings digest": {"on": True},
        "settings alerts": {"role": server.mods},
        "settings enforce": {"action": "delete", "after": 9},
        "settings watch": {"phrase": "free nitro"},
        "settings unwatch": {"phrase": "free nitro"},
        "settings webhooks": {"checked": True},
        "settings chat": {"enabled": False},
        "settings crisis": {"text": "Please call 116 123."},
        "settings rules": {"link": "https://example.org/rules"},
    }


def controls(incident: Incident) -> dict[str, tuple[object, ...]]:
    """Arguments by verb, in an order in which most have something to do."""
    one, all_ = (incident.id, ""), (incident.card_id, incident.id)
    return {
        **dict.fromkeys(("open", "back", "retract", "edit", "send", "redraft", "confirm", "reopen", "timeout"), one),
        **dict.fromkeys(("warn", "note", "record"), one),
        "alert-role": (1,),
        "enforce-undo": ("off", 2, "1111", "", 0),
        "outcome": (incident.id,),
        "timeout-for": (*one, 10),
        "next": (incident.id, "queue"),
        "page": (0, *[""] * 6),
        "mode": ("observe",),
        **dict.fromkeys(("reopen-all", "dismiss-all", "confirm-all", "timeout-all", "delete-all"), all_),
        "timeout-all-for": (*all_, 60),
        "delete-all-now": all_,
        "delete": one,
        "dismiss": one,
        "appeal": (incident.id,),
        "mistake": (incident.id,),
        "erase": (),
    }
