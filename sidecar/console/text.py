"""Text that a player wrote, made safe for a terminal."""

import unicodedata

_BREAKS = frozenset("\t\n\v\f\r\x85\u2028\u2029")
# Controls (escape among them), formats (bidi and zero-width marks) and lone surrogates.
_UNSAFE = frozenset({"Cc", "Cf", "Cs"})


def printable(text: str) -> str:
    """One line that cannot move the cursor, change colours or reorder its neighbours.

    Brackets stay, so give rich the result as a `Text`, never as markup.
    """
    if text.isprintable():
        return text
    spaced = (" " if character in _BREAKS else character for character in text)
    return "".join(character for character in spaced if unicodedata.category(character) not in _UNSAFE)
