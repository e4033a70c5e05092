"""Splitting typed text into words. A shell's rules would choke on "won't" and strip the quotes from Owner=="bob"."""

import re
from collections.abc import Iterator, Sequence

from poolbot.reply.errors import BadUsage
from poolbot.reply.words import printable

LONGEST_COMMAND = 20_000
_STRAIGHT = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0\u2011", '"""\'\' -')
# Quotes group only around a whole word, or around the value of a name=value. Three of them can hold both kinds.
_QUOTES = ('"""', '"', "'")
_OPENING = re.compile(r"""([\w.-]+=)?(?=["'])""")
_CLOSING = {quote: re.compile(rf"{quote}(?!\S)") for quote in _QUOTES}
_BARE = re.compile(r"\S+")


def straighten(word: str) -> str:
    """Undoes what editors and phones do to quotes and to the two hyphens of an option."""
    return re.sub("^[\u2013\u2014](?=[A-Za-z])", "--", printable(word).translate(_STRAIGHT))


def split(text: str) -> list[str]:
    if len(text) > LONGEST_COMMAND:
        raise BadUsage(f"That command is over {LONGEST_COMMAND:,} characters long.", "Shorten it.")
    lines = printable(text).translate(_STRAIGHT).split("\n")
    return [straighten(word) for line in lines for word in _words(line)]


def _words(line: str) -> Iterator[str]:
    position, closable = 0, list(_QUOTES)
    while bare := _BARE.search(line, position):
        word, position = bare[0], bare.end()
        if opening := _OPENING.match(line, bare.start()):
            for quote in [each for each in closable if line.startswith(each, opening.end())]:
                start = opening.end() + len(quote)
                if closing := _CLOSING[quote].search(line, start):
                    word, position = opening[0] + line[start : closing.start()], closing.end()
                    break
                closable.remove(quote)  # searching again for every later word would take quadratic time
        yield word


def join(words: Sequence[str]) -> str:
    """Text that `split` turns back into these words."""
    return " ".join(word if _BARE.fullmatch(word) and not _OPENING.match(word) else _quote(word) for word in words)


def _quote(word: str) -> str:
    word = word.translate(_STRAIGHT).replace("\n", " ")
    quote = '"' if '"' not in word else '"""' if re.search(r"'\s", word) else "'"
    return quote + word + quote
