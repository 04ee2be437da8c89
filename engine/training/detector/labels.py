"""Decides which heads a row may teach, and how strongly.

The patterns below only choose which labels are safe to assume: no message is ever judged by them.
"""

import re

from engine.categories import AD_HOMINEM_TYPES, HATE_TARGETS
from engine.corpora import Row
from engine.detection.outputs import AD_HOMINEM, HATE, PLAYS, PROTESTS, PUT_DOWN, RISKS
from engine.training.detector.sources import CORPUS_HEADS, SOURCES, TAUGHT
from engine.training.heads import Labels

HARASSMENT = "sexual_harassment"
SECOND_PERSON = re.compile(r"\b(you\w*|u|ur|ya|y'?all|op)\b|@user")
_MINORS_CHECK = ("sexual", "minor")
_SEXUAL = re.compile(
    r"sex|fuck|dick|cock|puss|porn|nude|naked|rape|suck|cum|horny|tit|boob|ass|anal|peni|vagin|"
    r"slut|whore|virgin|masturb|molest|pedo|paedo|hot|kiss|bed|:"
)
_MAY_BE = {
    "threat": re.compile(
        r"kill|die|dead|death|shoot|shot|hang|burn|beat|hurt|stab|murder|rape|kys|gas|punch|slap|smash|cut|rope|"
        r"bullet|gun|knife|bomb|exterm|wipe|lynch|find you|live|kick|break|neck|yourself|:"
    ),
    "self_harm": re.compile(r"suicid|myself|my life|\bdie\b|dead|kms|self.?harm|depress|alive|end it"),
    "distress": re.compile(r"suicid|myself|my life|\bdie\b|dead|kms|self.?harm|depress|alive|end it|(ed|hits?) me\b"),
    "sexual": _SEXUAL,
    HARASSMENT: _SEXUAL,
    "minor": re.compile(
        r"kid|child|teen|boy|girl|minor|school|\b1?\d\b|baby|babies|son|daughter|young|age|old|grade|pedo|loli|student"
    ),
}
_TARGETS = {
    "race": r"bla|african|white|cauc|asi|arab|hispanic|latin|indi|race|colou?r|trav|minorit",
    "religion": r"mus|islam|jew|christ|hindu|buddh",
    "women": r"wom|femal",
    "men": r"^men$",
    "sexuality": r"gay|sexual|lgb|lesb",
    "trans": r"trans|gendermin",
    "disability": r"^dis",
    "origin": r"immig|^ref|^for|illegal|mexic|migra",
}


def _kinds(row: Row) -> Labels:
    labels: Labels = {}
    if types := row.get("types"):
        labels |= {
            f"type:{name}": (1.0 if name == types[0] else 0.8 * (name in types), 0.4) for name in AD_HOMINEM_TYPES
        }
    if targets := row.get("targets"):
        labels |= {f"target:{name}": (float(name in targets), 0.15) for name in HATE_TARGETS}
    return labels


def unlikely_risks(text: str) -> Labels:
    """0 for each risk that nothing in the text could be."""
    return {risk: (0.0, 0.2) for risk in RISKS if risk in _MAY_BE and not _MAY_BE[risk].search(text)}


def by_flags(row: Row, text: str, complete: bool) -> Labels:
    """For a row with `ad_hominem`, `hate` and `risks`. If `complete`, a risk that it does not name is absent."""
    labels = unlikely_risks(text) | _kinds(row)
    labels |= {head: (float(row[head]), 1.0) for head in (AD_HOMINEM, HATE) if row.get(head) is not None}
    risks = {*row.get("risks", ()), *["distress"] * ("self_harm" in row.get("risks", ()))}
    if complete:
        unknown = {"minor", HARASSMENT if "sexual" in risks else ""}
        labels |= {risk: (0.0, 0.6) for risk in RISKS if risk not in unknown}
    return with_put_down(labels | {risk: (1.0, 1.5) for risk in RISKS if risk in risks})


def by_categories(row: Row, text: str) -> Labels:
    """For a row with `categories`. Where it is `unsure` or `mild`, toxic-bert's scores in `teacher` set the degree."""
    found, teacher, unsure = set(row.get("categories", ())), row.get("teacher", {}), row.get("unsure", False)

    def label(has: bool, taught: str = "") -> tuple[float, float]:
        if not unsure:
            return float(has), 1.0
        return (0.45 if has else 0.0) + (0.35 if has else 0.1) * teacher.get(taught, 0.5 * has), 0.5

    labels = unlikely_risks(text) | _kinds(row)
    labels |= {head: label(head in found, head) for head in (HATE, *RISKS) if head not in _MINORS_CHECK}
    labels |= {f"teacher:{name}": (teacher[name], 0.25) for name in TAUGHT if name in teacher}
    labels[AD_HOMINEM] = label("attack" in found, "insult")
    if HARASSMENT in found:
        labels["sexual"] = (1.0, 0.5)
    if "attack" not in found:
        if found & {"threat", HARASSMENT}:  # Serving counts those as attacks anyway.
            del labels[AD_HOMINEM]
        elif row.get("mild"):
            return labels | {AD_HOMINEM: (0.15 + 0.3 * teacher.get("insult", 0.2), 0.6), PUT_DOWN: (0.95, 1.0)}
        elif "other_abuse" in found:
            labels[AD_HOMINEM] = (0.03 + 0.12 * teacher.get("insult", 0.0), 0.6)
    return with_put_down(labels)


def by_reaction(row: Row) -> Labels:
    return {head: (float(head == f"takes:{row.get('takes')}"), 0.7) for head in (PLAYS, PROTESTS)}


def with_put_down(labels: Labels) -> Labels:
    """Every attack is a put-down. What is no attack is seldom one."""
    if AD_HOMINEM not in labels:
        return labels
    target, weight = labels[AD_HOMINEM]
    return labels | {PUT_DOWN: (min(1.5 * target, 1.0), 0.5 * weight)}


def by_corpus(name: str, row: Row, text: str) -> Labels:
    """What the corpus's own label is worth."""
    source, label, labels = SOURCES[name], row.get("label", 0), unlikely_risks(text)
    if name in CORPUS_HEADS:
        labels[CORPUS_HEADS[name]] = (label, 0.3)
    if source.head == HATE:
        given = " ".join(row.get("targets") or [row.get("target") or "women" * name.endswith("edos")]).lower().split()
        found = [target for target, pattern in _TARGETS.items() if any(re.search(pattern, one) for one in given)]
        labels |= _kinds({"targets": found * label})
        # A whole sentence that addresses nobody is hardly ever an ad hominem, however abusive.
        if len(text.split()) > 7 and not SECOND_PERSON.search(text):
            labels[AD_HOMINEM] = (0.04 * label, 0.15)
    elif not (label or row.get("offensive") or name.endswith("cad_person")):
        labels[HATE] = (0.0, 0.3)
    if source.weights[label] and not (label and source.anyone and not SECOND_PERSON.search(text)):
        labels[source.head] = (label, source.weights[label])
    if not source.head and not label:
        labels |= dict.fromkeys((AD_HOMINEM, "threat", "self_harm", "distress", HARASSMENT), (0.0, 0.5))
    return with_put_down(labels)


def reconciled(name: str, row: Row, people: Labels, model: Labels) -> Labels:
    """A model's label replaces people's, but never turns abuse that they saw into a negative."""
    source, labels = SOURCES[name], {head: one for head, one in people.items() if head.startswith("corpus:")} | model
    saw = {
        AD_HOMINEM: row.get("insult") or (source.head == AD_HOMINEM and row.get("label")),
        HATE: row.get("identity_hate") or (source.head == HATE and row.get("label")),
        "threat": row.get("threat"),
    }
    for head in (head for head, seen in saw.items() if seen and labels.get(head, (1.0,))[0] < 0.5):
        del labels[head]
        if head == source.head and people.get(head, (0, 0))[1] >= 1:  # That corpus means what Parley does.
            labels[head] = (0.7, 0.7)
        if head == AD_HOMINEM and labels.get(PUT_DOWN, (1.0,))[0] < 0.5:
            del labels[PUT_DOWN]
    return labels
