"""SETTABLE_ATTRS: the spellings that the daemon ignores, and the ones that give too much away."""

from poolbot.condor_config.knobs import RUNTIME_CONFIG, SETTABLE_LIST, Knobs
from poolbot.reply.words import listing

ANY_SPELLING = ".*SETTABLE_ATTRS.*"
DEFRAGS_LIST = f"DEFRAG.{SETTABLE_LIST}"
_LEVELS = ("ADMINISTRATOR", "CONFIG", "DAEMON", "NEGOTIATOR", "READ", "WRITE")


def is_ignored(name: str) -> bool:
    """After any "DAEMON." prefix, only SETTABLE_ATTRS_ and a permission level is read."""
    name = name.rpartition(".")[2]
    return "SETTABLE_ATTRS" in name and name not in [f"SETTABLE_ATTRS_{level}" for level in _LEVELS]


def open_to_all(knobs: Knobs) -> list[str]:
    return [name for name in ("SETTABLE_ATTRS_READ", "SETTABLE_ATTRS_WRITE") if knobs[name]]


def wildcards(knobs: Knobs) -> list[str]:
    return [entry for entry in knobs.items(SETTABLE_LIST) if "*" in entry]


def problems(knobs: Knobs) -> list[str]:
    found = [
        f"{name} is set, but the daemon ignores that spelling. It reads {DEFRAGS_LIST}."
        for name in knobs.values
        if is_ignored(name)
    ]
    found += [f"{name} is set. HTCondor's stock policy grants that level to everyone." for name in open_to_all(knobs)]
    if knobs["SETTABLE_ATTRS_CONFIG"]:
        found.append("SETTABLE_ATTRS_CONFIG is of no use to poolbot, whose token is for ADMINISTRATOR.")
    if broad := wildcards(knobs):
        found.append(f"The wildcard in {listing(broad)} makes more settable than is listed, such as the log's path.")
    if not knobs.flag(RUNTIME_CONFIG):
        found.append(f"{RUNTIME_CONFIG} is off, so nothing is settable, whatever the list says.")
    return found


def config_lines(knobs: Knobs, entries: list[str]) -> tuple[str, str]:
    """The lines that make this the list, and what to do after adding them."""
    line = f"{DEFRAGS_LIST} = {', '.join(entries)}"
    if knobs.flag(RUNTIME_CONFIG):
        return line, "Then run condor_reconfig there. No restart is needed."
    then = (
        "Then stop and start it (condor_off and condor_on -daemon defrag): it reads the first line only as it starts."
    )
    return f"DEFRAG.{RUNTIME_CONFIG} = True\n{line}", then
