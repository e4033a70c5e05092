"""Constraints and projections, with time() read from the fake clock."""

import re
from functools import lru_cache

from poolbot.classads.expr import Ad, canonical, evaluate, expression, is_true, needs
from poolbot.reply.errors import PoolError

_TIME = re.compile(r"\btime\(\s*\)", re.IGNORECASE)
_CONSTANT = re.compile(r'true|false|-?\d+|-?\d+\.\d*(E[-+]\d+)?|"(?:[^"\\]|\\.)*"')
_needs = lru_cache(maxsize=4096)(needs)


@lru_cache(maxsize=4096)
def attribute(text):
    """A knob's text as an ad holds it. None if it does not parse, as a daemon then leaves it out."""
    parsed = canonical(text) if text else None
    if parsed is None:
        return None
    return evaluate(parsed) if _CONSTANT.fullmatch(parsed) else expression(parsed)


def ad_of(values):
    return Ad({name.lower(): value for name, value in values.items() if value is not None})


def value_of(text, now, my=None, target=None):
    names = _behind(_needs(text), [ad for ad in (my, target) if ad])
    return evaluate(_at(text, now), *(_ad_at(ad, names, now) for ad in (my or Ad({}), target) if ad))


def is_met(text, now, my=None, target=None):
    return text == "true" or (bool(text) and is_true(value_of(text, now, my, target)))


def select(ads, now, constraint, attributes, limit=-1):
    if canonical(constraint) is None:
        raise PoolError(f"The constraint does not parse: {constraint}")
    found = [project(ad, attributes) for ad in ads if is_met(constraint, now, ad)]
    return found if limit < 0 else found[:limit]


def project(ad, attributes):
    """A daemon adds whatever the wanted attributes refer to. No attributes means the whole ad."""
    return ad.only(_behind(attributes, [ad]) if attributes else ad.values)


def _behind(names, ads):
    found, waiting = set(), set(map(str.lower, names))
    while waiting:
        found.add(name := waiting.pop())
        for ad in ads:
            if ad.is_expression(name):
                waiting |= _needs(ad.source(name)) - found
    return found


def _at(text, now):
    return _TIME.sub(str(int(now)), text)


def _ad_at(ad, names, now):
    small = ad.only(names)
    timed = {name: expression(_at(ad.source(name), now)) for name in small.values if ad.is_expression(name)}
    return small.updated(timed | {"CurrentTime": int(now)})
