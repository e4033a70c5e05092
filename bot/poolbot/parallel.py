"""Asking many daemons at once."""

from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial

from poolbot.reply.errors import PoolError


def ask_each[Key: Hashable, Value](ask: Callable[[Key], Value], keys: Iterable[Key]) -> dict[Key, Value | PoolError]:
    """Asks many daemons at once. One that fails gives its error as its answer, and stops no other."""
    answer = partial(_or_its_error, ask)
    unique = list(dict.fromkeys(keys))
    if len(unique) <= 1:
        return {key: answer(key) for key in unique}
    with ThreadPoolExecutor(max_workers=32) as threads:
        return dict(zip(unique, threads.map(answer, unique), strict=True))


def ask_those_that_answer[Key: Hashable](
    ask: Callable[[Key], bool], keys: Iterable[Key], patience: float
) -> dict[Key, bool | PoolError]:
    """As `ask_each`. But once one has said yes, any that takes longer than `patience` is left out."""
    threads = ThreadPoolExecutor(max_workers=32)
    asked = {key: threads.submit(_or_its_error, ask, key) for key in keys}
    threads.shutdown(wait=False)
    waiting = wait(asked.values(), patience).not_done
    while waiting and not any(each.done() and each.result() is True for each in asked.values()):
        waiting = wait(waiting, return_when=FIRST_COMPLETED).not_done
    return {key: each.result() for key, each in asked.items() if each.done()}


def _or_its_error[Key, Value](ask: Callable[[Key], Value], key: Key) -> Value | PoolError:
    try:
        return ask(key)
    except PoolError as error:
        return error
