"""Asking many daemons at once."""

from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor

from poolbot.reply.errors import PoolError


def ask_each[Key: Hashable, Value](ask: Callable[[Key], Value], keys: Iterable[Key]) -> dict[Key, Value | PoolError]:
    """Asks many daemons at once. One that fails gives its error as its answer, and stops no other."""

    def answer(key: Key) -> Value | PoolError:
        try:
            return ask(key)
        except PoolError as error:
            return error

    unique = list(dict.fromkeys(keys))
    if len(unique) <= 1:
        return {key: answer(key) for key in unique}
    with ThreadPoolExecutor(max_workers=32) as threads:
        return dict(zip(unique, threads.map(answer, unique), strict=True))
