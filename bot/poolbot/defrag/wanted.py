"""What overrides amount to in defrag, and which of them should outlast its restart."""

from poolbot.condor_config.knobs import Knobs
from poolbot.defrag.cycle import Tuning
from poolbot.defrag.escalation import escalations
from poolbot.defrag.knobs import CANCEL, LIMITS, WHOLE_EXPR
from poolbot.overrides.wanted import Wanted


def applied(wanted: Wanted, live: Knobs, present: Wanted) -> Knobs:
    """The daemon's values if these overrides replaced the `present` ones."""
    knobs = wanted.applied_to(live, present)
    if live[CANCEL] == live[WHOLE_EXPR] and CANCEL not in wanted.values:  # by default the one is the other
        return Knobs(knobs.values | {CANCEL: knobs[WHOLE_EXPR]})
    return knobs


def lasting(wanted: Wanted, live: Knobs) -> dict[str, str]:
    """The numbers that leave the pool safer than the config files do."""
    files = Tuning(Knobs(live.values | wanted.underneath))

    def safer(knob: str, value: str) -> bool:
        ours = Tuning(Knobs(files.knobs.values | {knob: value}))
        return value == "0" or (ours.limit(knob) < files.limit(knob) and not escalations(files, ours))

    return {knob: value for knob, value in wanted.values.items() if knob in LIMITS and safer(knob, value)}
