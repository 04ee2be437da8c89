"""Incidents as CSV and JSON, in which text stays text and ids keep all their digits."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bot.rules.states import Appeal, ReplyState
from bot.store.tables import Incident
from bot.views import talk
from bot.views.report import Item, certainty, named

Row = dict[str, Any]

MOST_BYTES = 8 * 2**20

# What a spreadsheet would run as a formula, or round to 15 digits.
_FORMULA = r'[\s\ufeff"]*[=+\-@＝＋－＠]'
_NOT_TEXT = re.compile(rf"{_FORMULA}|[\t\r\n]|\d{{12,}}$")
# Where the separator is a semicolon or a tab, the quotes around a cell mean nothing, and these start a new one.
_INNER_FORMULA = re.compile(rf"(?<=[;\t\r\n])(?={_FORMULA})")


def row(incident: Incident, *, readable: bool, names: Mapping[int, str] = {}) -> Row:
    """`names` are those of channels and moderators, by id. New columns go last, for programs that count them."""
    texts = {
        "text": incident.text,
        "post": incident.post,
        "reply": incident.reply_text,
        "appeal_text": incident.appeal_text,
        "other_versions": incident.other_versions,
    }
    return {
        "number": incident.number,
        "time": incident.created_at.isoformat(timespec="seconds"),
        "kind": incident.category,
        "level": incident.level,
        "score": round(incident.score, 4),
        "labels": incident.labels,
        "risks": incident.risks,
        "status": incident.status,
        "appeal": incident.appeal,
        "reply_state": incident.reply_state,
        "message_state": incident.message_state,
        "author_id": str(incident.author_id),
        "channel_id": str(incident.channel_id),
        "message_id": str(incident.message_id),
        "reviewer_id": incident.reviewer_id and str(incident.reviewer_id),
        "link": incident.jump_url,
        "text_withheld": incident.redaction or (None if readable else "no_access"),
        **(texts if readable else dict.fromkeys(texts)),
        "certainty": certainty(incident.level, bool(incident.risks), bool(incident.grounds)) or None,
        "author_name": incident.author_name,
        "channel_name": names.get(incident.channel_id) if readable else None,
        "reviewer_name": names.get(incident.reviewer_id or 0),
        "warned": incident.warned_at is not None,
        "enforced": incident.enforced_at is not None,
        "conversation": [f"{line['name']}: {line['text']}" for line in incident.talk or ()] if readable else None,
        "notes": [note["text"] for note in incident.notes or ()] if readable else None,
    }


def item(incident: Incident, exported: Row) -> Item:
    """For the page, which holds no more of an incident than its `exported` row does."""
    withheld = exported["text_withheld"] or ("given what it may be" if incident.kind.traits.hides_text else "")
    notes = ["pile-on" * incident.finding.pile_on, "warned" * exported["warned"], "enforced" * exported["enforced"]]
    notes.append("reply retracted" * (incident.reply_state is ReplyState.RETRACTED))
    notes.append(withheld and f"text hidden: {withheld.replace('_', ' ')}")
    found = Item(
        incident.created_at,
        exported["channel_name"] or "unknown",
        incident.author_name or "",
        incident.kind,
        exported["certainty"] or "",
        incident.score,
        link=incident.jump_url,
        note=" · ".join(filter(None, notes)),
        number=incident.number,
        verdict="appealed" if incident.appeal is Appeal.OPEN else incident.status,
    )
    if withheld:
        return found
    before, after = ([(line["name"], named(line["text"], {})) for line in lines] for lines in talk.around(incident))
    return replace(
        found,
        text=named(incident.text or "", {line["author_id"]: line["name"] for line in incident.talk or ()}),
        words=(incident.words or "").splitlines(),
        before=before,
        after=after,
        post=named(incident.post or "", {}),
        reply=(incident.reply_text or "") * (incident.reply_state is ReplyState.SENT),
    )


def size(entry: Row, format: str = "json") -> int:
    """About what a row adds to a file."""
    return len(json.dumps(entry if format == "json" else [*entry.values()], ensure_ascii=False).encode())


def as_json(value: object) -> io.BytesIO:
    return io.BytesIO(json.dumps(value, ensure_ascii=False, indent=1).encode())


def as_csv(table: Sequence[Row]) -> io.BytesIO:
    text = io.StringIO()
    writer = csv.DictWriter(text, table[0], quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({name: _cell(name, value) for name, value in each.items()} for each in table)
    return io.BytesIO(text.getvalue().encode("utf-8-sig"))  # Excel needs the mark to read UTF-8.


def _cell(name: str, value: object) -> object:
    if isinstance(value, list):
        value = ("\n\n" if name in ("other_versions", "conversation", "notes") else " ").join(value)
    if not isinstance(value, str):
        return value
    return "'" * bool(_NOT_TEXT.match(value)) + _INNER_FORMULA.sub("'", value)
