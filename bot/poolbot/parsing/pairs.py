"""KEY=VALUE, as people type it."""

import re
from collections.abc import Callable, Sequence


def read_pairs(words: Sequence[str], *, runs_on: Callable[[str], bool] = lambda _: False) -> list[tuple[str, str]]:
    """Also takes "rate = 5", as a config file has it. `runs_on` says of a key that its value may be several words."""
    pairs: list[tuple[str, str]] = []
    rest = list(reversed(words))
    while rest:
        word = rest.pop()
        if "=" not in word and pairs and runs_on(pairs[-1][0]):  # so that no words of a text pass for a pair
            key, value = pairs.pop()
            pairs.append((key, f"{value} {word}"))
            continue
        if rest and "=" not in word and rest[-1].startswith("="):
            word += rest.pop()
        key, equals, value = word.partition("=")
        if not equals or not re.fullmatch(r"\s*[\w.-]+\s*", key):
            raise NotAPair(word)
        if not value and rest and not _begins_a_pair(rest[-1]):
            value = rest.pop()
        pairs.append((key.strip(), value))
    return pairs


class NotAPair(ValueError):
    def __init__(self, word: str) -> None:
        super().__init__(word)
        self.word = word


def _begins_a_pair(word: str) -> bool:
    """A==1, A=?=1 and A=!=1 are comparisons."""
    return bool(re.match(r"[\w-]+=(?![?!]?=)", word))
