"""Splitting typed text into words. A shell's rules would choke on "won't" and strip the quotes from Owner=="bob"."""

import re
from collections.abc import Sequence

from poolbot.core.errors import BadUsage
from poolbot.core.words import printable

LONGEST_COMMAND = 20_000
_STRAIGHT = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0\u2011", '"""\'\' -')
# Quotes group only around a whole word, or around the value of a name=value.
_WORD = re.compile(r"""([\w.-]+=)?(?:"([^\n]*?)"|'([^\n]*?)')(?=\s|$)|\S+""")


def straighten(word: str) -> str:
    """Undoes what editors and phones do to quotes and to the two hyphens of an option."""
    return re.sub("^[\u2013\u2014](?=[A-Za-z])", "--", printable(word).translate(_STRAIGHT))


def split(text: str) -> list[str]:
    if len(text) > LONGEST_COMMAND:
        raise BadUsage(f"That command is over {LONGEST_COMMAND:,} characters long.", "Shorten it.")
    words = []
    for word in _WORD.finditer(printable(text).translate(_STRAIGHT)):
        quoted = word[2] if word[2] is not None else word[3]
        words.append(straighten(word[0] if quoted is None else (word[1] or "") + quoted))
    return words


def join(words: Sequence[str]) -> str:
    """Text that `split` turns back into these words."""
    return " ".join(word if split(word) == [word] and word[0] not in "\"'" else _quote(word) for word in words)


def _quote(word: str) -> str:
    return f"'{word}'" if '"' in word else f'"{word}"'
