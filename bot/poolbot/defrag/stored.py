"""Plans as they are stored. Version 1 had sentences where later ones have values."""

from poolbot.defrag.plan import Plan
from poolbot.eviction.prediction import with_by_rule
from poolbot.store.forms import Json, StoredForm

# As version 1 worded them, whatever they read like now. One that has a number in it is about requirements.
_HARMS = {
    "it puts nodes with more jobs first": "rank",
    "it turns draining on": "on",
    "it raises the rate": "rate",
    "it lets more nodes drain at once": "concurrent",
    "it asks for more whole nodes": "whole",
    "it makes the bursts larger": "bursts",
    "it refills the cap more often": "interval",
    "a quick drain ignores retirement time": "quick",
    "a fast drain ignores retirement time": "fast",
    "drains may go on for longer": "longer",
    "it changes which nodes may be drained": "requirements",
    "it changes which nodes go first": "rank",
    "it changes which jobs start on a draining node": "start",
    "jobs that start on a draining node are evicted when its drain ends": "backfill",
    "its expressions use eval(), so which nodes it would pick is unknown": "eval",
}


def _with_values(stored: Json) -> Json:
    def upgrade(preview: Json) -> Json:
        jobs = [(node, with_by_rule(job)) for node, job in preview["jobs"]]
        return preview | {"off": preview["pace"] == "no drains", "jobs": jobs}

    upgraded = {name: upgrade(stored[name]) for name in ("preview", "afterwards", "at_worst") if stored[name]}
    return stored | upgraded | {"harm": _HARMS.get(stored["harm"], "requirements") if stored["harm"] else None}


DEFRAG_PLAN = StoredForm("defrag-plan", Plan, _with_values)
