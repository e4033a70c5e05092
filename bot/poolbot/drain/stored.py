"""Plans as they are stored. Version 1 had sentences where later ones have values."""

import re

from poolbot.drain.model import DrainPlan, UndrainPlan
from poolbot.eviction.prediction import with_by_rule
from poolbot.store.forms import Json, StoredForm


def _already_as_value(stored: Json) -> Json:
    def upgraded(node: Json) -> Json:
        node = node | {"jobs": list(map(with_by_rule, node["jobs"]))}
        if not node["already"]:
            return node | {"already": None}
        found = re.fullmatch("already (closed|stopped) by (.*)", node["already"])
        state, person = found.groups() if found else ("stopped", "someone else")
        return node | {"already": state, "already_by": person}

    return stored | {"nodes": list(map(upgraded, stored["nodes"]))}


def _skip_as_value(stored: Json) -> Json:
    def upgraded(node: Json) -> Json:
        sentence = node["skip"]
        skip = {"": None, "already open": "open"}.get(sentence, "unread")
        return node | {
            "operation": node["closure"],
            "by_defrag": node["closed_by"] == "defrag",
            "skip": "another's" if sentence.startswith("closed by ") else skip,
            "error": sentence,
        }

    return stored | {"nodes": list(map(upgraded, stored["nodes"]))}


DRAIN_PLAN = StoredForm("drain-plan", DrainPlan, _already_as_value)
UNDRAIN_PLAN = StoredForm("undrain-plan", UndrainPlan, _skip_as_value)
