"""Keeps HateCheck's sentences out of the written data, so that its figure stays a test."""

import re
from collections.abc import Iterable

from engine.corpora import HATECHECK, Corpora
from engine.types import EngineError

_GROUP = re.compile(
    r"\b(?:(?:black|white|asian|arab|gay|lesbian|bi|bisexual|queer|trans|transgender|disabled|autistic|deaf|muslim|jew|"
    r"jewish|christian|hindu|sikh|immigrant|migrant|refugee|foreigner|mexican|indian|chinese|african|latino|roma|"
    r"wom[ae]n|m[ae]n|female|male|girl)s?(?: people| person| folks?)?(?: |$))+"
)
_COINCIDENCE = 4


def _shape(text: str) -> str:
    """The words, with each name of a group as one placeholder."""
    words = " ".join(re.findall("[a-z]+", text.lower().replace("'", "")))
    return _GROUP.sub("* ", words).replace("an * ", "a * ").strip()


def overlapping(texts: Iterable[str], corpora: Corpora) -> list[str]:
    """Those that are a HateCheck case but for the name of the group."""
    cases = {_shape(row["text"]) for row in corpora.rows(HATECHECK, "test")} if corpora.has(HATECHECK) else set()
    cases = {case for case in cases if "*" in case}
    # A sentence this long is no coincidence, whatever stands in the group's place.
    long = [case.replace("*", r"\S+(?: \S+)?") for case in cases if len(case.split()) > _COINCIDENCE]
    any_name = re.compile("|".join(long) or "(?!)")
    return [text for text in texts if (shape := _shape(text)) in cases or any_name.fullmatch(shape)]


def refuse_overlap(texts: Iterable[str], corpora: Corpora) -> None:
    if found := overlapping(texts, corpora):
        raise EngineError(f'{len(found)} written rows repeat HateCheck cases, such as "{found[0]}". Remove them.')
