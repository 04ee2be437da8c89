"""An `Engine` that judges by keywords, so that a test can ask for any verdict."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from engine import Detection, EngineStatus, Intent, Kind, Message, Reply, ReplyRequest, Risk, Scores, Sensitivity

ATTACKS = {
    "idiot": Detection(0.98, Sensitivity.LOW, ("stupidity",)),
    "shill": Detection(0.97, Sensitivity.LOW, ("bias",)),
    "clueless": Detection(0.8, Sensitivity.MEDIUM, ("ignorance",)),
    "sweetie": Detection(0.6, Sensitivity.HIGH, ("condescension",)),
}
HATE = {"vermin": Detection(0.99, Sensitivity.LOW, ("origin",))}
RISKS = {"hurt you": Risk.THREAT, "end it all": Risk.SELF_HARM, "underage": Risk.MINOR_SEXUAL}
RISKS["send photos"] = Risk.SEXUAL_HARASSMENT
INTENTS = {
    "end it all": Intent.DISTRESS,
    "the rope": Intent.DISTRESS,
    "hurt you": Intent.THREAT,
    "how do i report": Intent.REPORT,
    "the rules": Intent.RULES,
    "vermin": Intent.BAIT,
    "dictator": Intent.BAIT,
    "idiot": Intent.OTHER,
}
PUT_DOWN, PLAY = "who asked", "haha fair"
FIXED_LINE = "A moderator will look at this. See `/help`."


def judge(message: Message) -> Scores:
    text = message.text.lower()

    def first(table: dict[str, Detection]) -> Detection:
        return next((found for word, found in table.items() if word in text), Detection(0.01))

    risks = tuple(risk for words, risk in RISKS.items() if words in text)
    intent = next((intent for words, intent in INTENTS.items() if words in text), Intent.SMALL_TALK)
    if message.to_parley and intent is Intent.DISTRESS and Risk.SELF_HARM not in risks:
        risks = (Risk.DISTRESS, *risks)
    attack, pile_on = first(ATTACKS), tuple(at for at, turn in enumerate(message.history) if PUT_DOWN in turn.text)
    if PUT_DOWN in text and len(pile_on) >= 2:
        return Scores(ATTACKS["clueless"], pile_on=pile_on)
    if any(PLAY in turn.text for turn in message.after):
        return Scores(replace(attack, level=Sensitivity.MEDIUM), play=True)
    clear = () if "maybe" in text else risks
    return Scores(attack, first(HATE), risks, text.startswith(">"), intent if message.to_parley else None, (), clear)


class FakeEngine:
    def __init__(self) -> None:
        self.scored: list[Message] = []
        self.requests: list[ReplyRequest] = []
        self.failing = False
        self.errors: dict[str, Exception] = {}
        """By method name: raised by every call until removed."""
        self.gates: dict[str, Callable[[], Awaitable[object]]] = {}
        """By method name: every call waits for it."""

    async def score(self, messages: Sequence[Message]) -> list[Scores]:
        self.scored += messages
        await self._enter("score")
        return [*map(judge, messages)]

    async def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        await self._enter("explain")
        return tuple(word for word in (HATE if kind is Kind.HATE else ATTACKS) if word in message.text.lower())

    async def reply(self, request: ReplyRequest) -> Reply:
        self.requests.append(request)
        number = len(self.requests)
        await self._enter("reply")
        scores = judge(request.message)
        if scores.risks or scores.intent not in (None, Intent.SMALL_TALK):
            return Reply(FIXED_LINE, fallback=True, reason=scores.intent or scores.risks[0])
        return Reply(f"Calm {request.kind.replace('_', ' ')} reply {number}.")

    async def status(self) -> EngineStatus:
        await self._enter("status")
        return EngineStatus(device="cpu", detector="keywords", generator="counter", failing=self.failing)

    async def close(self) -> None:
        pass

    async def _enter(self, method: str) -> None:
        if gate := self.gates.get(method):
            await gate()
        if error := self.errors.get(method):
            raise error
