"""Players' text, made inert for Discord.

It goes in a code block, where no markdown, mention, link, emoji code or tag is read. So there is no list
of syntax to keep up with: the text only has to be kept from ending the block, and from moving its neighbours.
"""

import unicodedata
from collections.abc import Iterator, Sequence

_MOST_ACCENTS = 3
"""On one letter. A taller stack covers other lines."""
_INVISIBLE = frozenset({"Cc", "Cf", "Cs"})
_RIGHT_TO_LEFT = frozenset({"R", "AL", "AN"})


def quoted(lines: Sequence[str], length: int) -> str:
    """A block with at most `length` characters in it."""
    text = "\n".join("".join(_fenced_in(_visible(line))).strip() or "(blank)" for line in lines)
    if len(text) > length:
        text = text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return f"```\n{text}\n```"


def _visible(text: str) -> str:
    kept, accents = [], 0
    for character in " ".join(text.split()):
        category = unicodedata.category(character)
        if category not in _INVISIBLE:
            accents = accents + 1 if category in ("Mn", "Me") else 0
            if accents <= _MOST_ACCENTS:
                kept.append(character)
    return "".join(kept).replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")


def _fenced_in(text: str) -> Iterator[str]:
    """Ends each right-to-left run, which would otherwise swap places with the figures that follow it."""
    in_run = False
    for character in text:
        direction = unicodedata.bidirectional(character)
        if direction in _RIGHT_TO_LEFT:
            in_run = True
        elif in_run and direction not in ("NSM", "WS"):
            in_run = False
            yield "\N{LEFT-TO-RIGHT MARK}"
        yield character
