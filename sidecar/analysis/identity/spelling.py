"""Reduces a nickname to the letters that survive a disguise: no clan tag, case, leetspeak or decoration."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from anyascii import anyascii

from sidecar.ids import is_default_name

_RAW_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")
_BRACKETED = re.compile(r"[\[({<«【「][^\[({<«【「]{1,12}?[\])}>»】」]")
_LEADING_TAG = re.compile(r"^\W*[^\W_]{1,4}\s*[|.:=*#~/»•]+")
_CROSSES = re.compile(r"^([\W_]*)xx(.{3,})xx(?=[\W\d_]*$)", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?=[\W_]*$)")
_SYMBOL_AS_LETTER = re.compile(r"[@$](?=[a-z])|(?<=[a-z0-9])[@$]|(?<=[a-z0-9])!(?=[a-z0-9])")
_WORD = re.compile(r"[a-z0-9]+")
_REPEATED = re.compile(r"(.)\1+")
_SYMBOLS = {"@": "a", "$": "s", "!": "i"}
_LEET = str.maketrans("0123456789ly", "oizeasgtbgii")
"""A `1` stands for `i` or for `l`, and a capital `I` passes for `l`, so those are one letter here."""

_PLACEHOLDER = re.compile(
    r"(new|et|wolf|pad)player|padawan|cod4?host|unknown|(no)?name|anonymous|guest|user|admin|newbie"
)
"""Like a default name, these tell nobody apart."""


class Spelling(NamedTuple):
    """One way to read a nickname."""

    words: tuple[str, ...]
    letters: str
    """The words run together."""
    number: str
    """The digits that it ends in."""


@lru_cache(maxsize=4096)
def spellings(name: str) -> tuple[Spelling, ...]:
    """A default name has none. Another alphabet has two: by the look of its letters, and by their sound."""
    if "\\x" in name:
        name = _RAW_BYTE.sub(lambda byte: chr(int(byte[1], 16)), name)
    if name.isascii():
        readings = [_untagged(name)]
    else:
        name = _untagged(unicodedata.normalize("NFKC", name.replace("™", "")))
        readings = ["".join(map(read, name)) for read in (_by_look, _by_sound)]
    return tuple(dict.fromkeys(filter(None, map(_spelling, readings))))


def run_together(words: tuple[str, ...]) -> str:
    return _REPEATED.sub(lambda letter: letter[1], "".join(words))


def _untagged(name: str) -> str:
    if name.isalnum():
        return name
    for tag in (_BRACKETED, _LEADING_TAG):
        rest = tag.sub(" ", name)
        if any(map(str.isalpha, rest)):
            name = rest
    return name


def _spelling(text: str) -> Spelling | None:
    text, number = _CROSSES.sub(r"\1\2", text.lower()), ""
    if digits := _NUMBER.search(text):
        text, number = text[: digits.start()], digits[0]
    text = _SYMBOL_AS_LETTER.sub(lambda symbol: _SYMBOLS[symbol[0]], text)
    written = [word for word in _WORD.findall(text) if not word.isdigit()]
    if is_default_name(whole := "".join(written)) or _PLACEHOLDER.fullmatch(whole):
        return None
    words = tuple(word.translate(_LEET) for word in written)
    return Spelling(words, run_together(words), number)


@lru_cache(maxsize=4096)
def _by_sound(character: str) -> str:
    """Ornaments part words, though `anyascii` would spell them out, and accents and invisible marks go."""
    if character.isascii():
        return character
    if unicodedata.category(character)[0] in "LMC" or character.isdigit():
        return "".join(filter(str.isalnum, anyascii(character)))
    letter = anyascii(character)
    return letter if len(letter) == 1 and "LETTER" in unicodedata.name(character, "") else " "


@lru_cache(maxsize=4096)
def _by_look(character: str) -> str:
    """The Latin letter that Unicode lists as confusable with this one (UTS #39), if there is one."""
    if character.isascii():
        return character
    # Its table takes 10 MB, which a server with only ASCII names is spared.
    from confusable_homoglyphs.confusables import confusables_data

    for form in (character, character.lower()):
        for alike in confusables_data.get(form, ()):
            if alike["n"].startswith("LATIN") and len(letter := anyascii(alike["c"])) == 1:
                return letter
    return _by_sound(character)
