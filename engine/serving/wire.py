"""The JSON that crosses between the bot and `parley serve`: each method's argument and result."""

from typing import Any

from pydantic import TypeAdapter

from engine.types import EngineStatus, Kind, Message, Reply, ReplyRequest, Scores

MAX_BODY_BYTES = 16 * 2**20
MESSAGES_PER_CALL = 64
METHODS: dict[str, tuple[TypeAdapter[Any], TypeAdapter[Any]]] = {
    "score": (TypeAdapter(list[Message]), TypeAdapter(list[Scores])),
    "explain": (TypeAdapter(tuple[Message, Kind]), TypeAdapter(tuple[str, ...])),
    "reply": (TypeAdapter(ReplyRequest), TypeAdapter(Reply)),
    "status": (TypeAdapter(None), TypeAdapter(EngineStatus)),
}
