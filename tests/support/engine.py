"""An `Engine` that judges by keywords, so that a test can ask for any verdict."""

from collections.abc import Awaitable, Callable, Sequence

from engine import Detection, EngineStatus, Kind, Message, Reply, ReplyRequest, Risk, Scores, Sensitivity

ATTACKS = {
    "idiot": Detection(0.98, Sensitivity.LOW, ("stupidity",)),
    "shill": Detection(0.97, Sensitivity.LOW, ("bias",)),
    "clueless": Detection(0.8, Sensitivity.MEDIUM, ("ignorance",)),
    "sweetie": Detection(0.6, Sensitivity.HIGH, ("condescension",)),
}
HATE = {"vermin": Detection(0.99, Sensitivity.LOW, ("origin",))}
RISKS = {"hurt you": Risk.THREAT, "end it all": Risk.SELF_HARM, "underage": Risk.MINOR_SEXUAL}
FIXED_LINE = "A moderator will look at this."


def judge(text: str) -> Scores:
    def first(table: dict[str, Detection]) -> Detection:
        return next((found for word, found in table.items() if word in text.lower()), Detection(0.01))

    return Scores(first(ATTACKS), first(HATE), tuple(risk for words, risk in RISKS.items() if words in text.lower()))


class FakeEngine:
    def __init__(self) -> None:
        self.scored: list[Message] = []
        self.requests: list[ReplyRequest] = []
        self.errors: dict[str, Exception] = {}
        """By method name: raised by every call until removed."""
        self.gates: dict[str, Callable[[], Awaitable[object]]] = {}
        """By method name: every call waits for it."""

    async def score(self, messages: Sequence[Message]) -> list[Scores]:
        self.scored += messages
        await self._enter("score")
        return [judge(message.text) for message in messages]

    async def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        await self._enter("explain")
        return tuple(word for word in (HATE if kind is Kind.HATE else ATTACKS) if word in message.text.lower())

    async def reply(self, request: ReplyRequest) -> Reply:
        self.requests.append(request)
        number = len(self.requests)
        await self._enter("reply")
        if risks := judge(request.message.text).risks:
            return Reply(FIXED_LINE, fallback=True, reason=risks[0])
        return Reply(f"Calm {request.kind.replace('_', ' ')} reply {number}.")

    async def status(self) -> EngineStatus:
        await self._enter("status")
        return EngineStatus(device="cpu", detector="keywords", generator="counter")

    async def close(self) -> None:
        pass

    async def _enter(self, method: str) -> None:
        if gate := self.gates.get(method):
            await gate()
        if error := self.errors.get(method):
            raise error
