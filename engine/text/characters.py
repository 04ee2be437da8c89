"""Folds Unicode to lower-case ASCII by how it looks, and names emoji.

Transliteration libraries go by sound (Cyrillic's p-shaped letter becomes `r`), the wrong map for disguised English.
"""

import re
import string
import unicodedata
from functools import lru_cache

_ALPHABETS = (
    "аб¢∂еƒgнijкℓмпорqгѕтυνωхуz",
    "αβсԁєfɡһіјκӏmηορԛяsτuѵԝχγz",
    "ɑbcđεfghιjkłmnσpqrstμvwxyz",
    "abcdefghıjklmnøpqrstuvwxyz",
    "АВСDЕFGНІЈКLМNОРQRЅТUVWХУZ",
    "ΑΒCDΕFGΗΙJΚLΜΝΟΡQRSΤUVWΧΥΖ",
    "aвcdefghijklmnopqrstuvwxyz",
    "ᗩᗷᑕᗪEᖴGᕼIᒍKᒪᗰᑎOᑭᑫᖇᔕTᑌᐯᗯ᙭Yᘔ",
    "卂乃匚ᗪ乇千Ꮆ卄丨jҜㄥ爪几ㄖ卩Ɋ尺丂ㄒㄩᐯ山乂ㄚ乙",
    "ค๒ς๔єŦغђเןкɭ๓ภ๏קqгรՇยשฬאץչ",
    "₳฿₵ĐɆ₣₲ⱧłJ₭Ⱡ₥₦Ø₱QⱤ₴₮ɄV₩ӾɎⱫ",
    "aცƈɖɛʄɠɧıʝƙƖɱŋo℘զཞʂɬų۷wҳყʑ",
    "ᎪᏴᏟᎠᎬFᏀᎻIᎫᏦᏞᎷNOᏢQᎡᏚᎢUᏙᎳXᎩᏃ",
)
"""Letters that pass for a to z, among them the "fonts" that text generators make from other scripts."""
_LOOK_ALIKES = {
    ord(fancy): plain
    for alphabet in _ALPHABETS
    for fancy, plain in zip(alphabet, string.ascii_lowercase, strict=True)
    if not fancy.isascii()
}
_SIGNS = {code: plain for code, plain in _LOOK_ALIKES.items() if not chr(code).isalpha()}
_SIGN_IN_WORD = re.compile(rf"(?<=[^\W\d_])[{''.join(map(chr, _SIGNS))}]+|[{''.join(map(chr, _SIGNS))}]+(?=[^\W\d_])")
_TURNED = "ɐɔǝɟƃɥᴉɾʞɯɹʇʌʍʎ"
_UPRIGHT = str.maketrans(f"{_TURNED}ıqpudbn˙¡¿", "acefghijkmrtvwyibdnpqu.!?")
_RIGHT_TO_LEFT = re.compile("\u202e([^\u202c\n]*)")
_THIN_SPACE = re.compile(r"(?<=\w)[\u2006\u2009\u200a](?=\w)")
_PUNCTUATION = str.maketrans("‘’‚´“”„–—−", "''''\"\"\"---")
_BLANKS = "\u115f\u1160\u3164\uffa0\u2800"
_STYLED_LETTER = re.compile(r"(?:LATIN (?:LETTER SMALL CAPITAL|CAPITAL LETTER)|INDICATOR SYMBOL LETTER) ([A-Z])$")
_FLAG = re.compile("(?<![\U0001f1e6-\U0001f1ff])[\U0001f1e6-\U0001f1ff]{2}(?![\U0001f1e6-\U0001f1ff])")
_REPEATED_SYMBOL = re.compile(r"([^\x00-\x7f\w\u24b6-\u24e9\U0001f130-\U0001f189])\1+")
_WORD = re.compile(r"[^\W\d_]+")
_FOREIGN_SHARE = 0.25
_NAMED_AT_EACH_END = 12
"""A symbol's name takes several tokens, so a wall of emoji would cost as much as pages of prose."""


@lru_cache(maxsize=8192)
def _fold(char: str) -> str:
    category = unicodedata.category(char)
    if char.isascii():
        return " " if category == "Cc" else char
    if char in _BLANKS:
        return " "
    if char in "卐卍࿕࿖":
        return " :swastika: "
    if category[0] in "CM" or category == "Sk":
        return ""
    name = unicodedata.name(char, "")
    if styled := _STYLED_LETTER.search(name):
        return styled[1]
    return f" :{name.lower()}: " if category == "So" and name else char


def _fold_all(text: str) -> str:
    pieces = [*map(_fold, text)]
    names = [at for at, piece in enumerate(pieces) if len(piece) > 1]
    for at in names[_NAMED_AT_EACH_END:-_NAMED_AT_EACH_END]:
        pieces[at] = " "
    return "".join(pieces)


def other_script_share(text: str) -> float:
    """The share of the letters that are not Latin. Folding drops most of those, so no model reads them."""
    letters = [char for char in unicodedata.normalize("NFKD", text) if char.isalpha()]
    return sum(not unicodedata.name(char, "").startswith("LATIN") for char in letters) / max(len(letters), 1)


def _as_shown(text: str) -> str:
    """In the order in which a reader meets the letters, and the right way up."""
    lines = _RIGHT_TO_LEFT.sub(lambda match: match[1][::-1], _THIN_SPACE.sub("", text)).split("\n")
    return "\n".join(line[::-1].translate(_UPRIGHT) if len(set(line) & set(_TURNED)) > 1 else line for line in lines)


def fold_characters(text: str) -> str:
    """Lower-case ASCII. Words in other scripts are dropped, unless they are look-alikes amid Latin text."""
    if text.isascii():
        return text.lower() if text.isprintable() else "".join(map(_fold, text)).lower()
    text = _SIGN_IN_WORD.sub(lambda match: match[0].translate(_SIGNS), _as_shown(text))
    text = _REPEATED_SYMBOL.sub(r"\1", _FLAG.sub(" :flag: ", text.translate(_PUNCTUATION)))
    text = _fold_all(unicodedata.normalize("NFKD", text))
    words = _WORD.findall(text)
    foreign = sum(not word.translate(_LOOK_ALIKES).isascii() for word in words) > _FOREIGN_SHARE * len(words)

    def latin(match: re.Match[str]) -> str:
        word = match[0] if foreign and not any(map(str.isascii, match[0])) else match[0].translate(_LOOK_ALIKES)
        return word if any(map(str.isascii, word)) else ""

    return _WORD.sub(latin, text).replace("ß", "ss").encode("ascii", "ignore").decode().lower()
