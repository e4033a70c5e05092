"""The cordon's switch: making it last through a restart, the checks around it, and taking it away."""

import contextlib
from collections.abc import Iterator

from poolbot.ads.node import Daemon, Node
from poolbot.condor.pool import Pool
from poolbot.condor_config.knobs import PERSISTENT_CONFIG, Knobs
from poolbot.drain.startd_config import read_config
from poolbot.eviction.slot_policy import guards_with
from poolbot.nodes.reader import Startds
from poolbot.reply.errors import OutcomeUnknown, PoolError, Refused, SettingRefused

# True, spelt so that it shows later that the node's own files have the switch off.
OVER_THE_FILES = "(True)"
# True, spelt so that it shows wherever the config uses the switch as a macro.
_TRACER = "tRuE"


def cordon_over_anothers(startds: Startds, node: Node, *, persist: bool) -> bool:
    """For a switch that someone else has turned off, whose setting a failure of ours must not undo."""
    switch = startds.switch

    def plainly_off(seen: Node) -> bool:  # their value may be an expression that is false only for now
        return all(slot.source(switch) == "false" for slot in seen.slots)

    lasts = persist and persist_cordon(startds, node)
    startds.pool.set_knobs(node.startd, {switch: "False"})
    if not plainly_off(startds.wait_for(node.startd, plainly_off)):
        raise OutcomeUnknown(f"Startd {node.name} accepted {switch} = False, but something else overrides it.")
    return lasts


@contextlib.contextmanager
def taken_back_on_failure(startds: Startds, node: Node, knobs: Knobs, *, persisted: bool) -> Iterator[None]:
    """`knobs` are the startd's, from before."""
    switch = startds.switch
    before = OVER_THE_FILES if knobs[switch] == OVER_THE_FILES else None
    try:
        yield
    except (PoolError, Refused) as error:
        _take_back(startds, node, before, error, persisted=persisted)
        if isinstance(error, SettingRefused):
            raise Refused(
                f"Its startd refused to set {switch}, as it does until its first start with cordon.conf. "
                "Until then, pick another --method."
            ) from None
        raise


def persist_cordon(startds: Startds, node: Node) -> bool:
    try:
        startds.pool.persist_knob(node.startd, startds.switch, False)
    except SettingRefused:
        return False
    return True


def _take_back(startds: Startds, node: Node, value: str | None, error: Exception, *, persisted: bool) -> None:
    """Left staged, it would close the node at some later reconfig, in nobody's name."""
    switch = startds.switch
    try:
        with contextlib.suppress(SettingRefused):  # then it was not set either
            if persisted:
                startds.pool.persist_knob(node.startd, switch, None)
        with contextlib.suppress(SettingRefused):
            startds.pool.set_knobs(node.startd, {switch: value})
    except PoolError:
        raise OutcomeUnknown(f"The cordon failed halfway, and could not be taken back. {error}") from None


def require_no_guard_to_expand_it(startds: Startds, node: Node, knobs: Knobs) -> None:
    """A startd tells its knobs only expanded, so `PREEMPT = !$(StartJobs)` reads as a constant. Another spelling shows it."""
    switch = startds.switch
    if not guards_with(knobs, knobs[switch]):
        return
    startds.pool.set_knobs(node.startd, {switch: _TRACER})
    startds.clock.wait_for(lambda: startds.pool.knobs(node.startd, [switch]), lambda seen: seen[switch] == _TRACER, 5)
    traced = read_config(startds.pool, node.startd, switch).knobs
    if traced[switch] != _TRACER:
        raise PoolError(f"Startd {node.name} accepted a new {switch}, but something else overrides it.")
    if guards := guards_with(traced, _TRACER):
        raise Refused(
            f"Its {guards[0]} uses $({switch}), so the cordon itself could evict jobs. "
            "Take that out of its config, or pick another --method."
        )


def uncordon(startds: Startds, node: Node, *, persistent: bool, override_files: bool) -> None:
    """`persistent` says that we may have written the switch there. Anyone else may have too."""
    switch, startd = startds.switch, node.startd
    if persistent and not startds.pool.can_persist:
        raise Refused(
            "Its cordon is persistent, and only condor_config_val can take that away.",
            "Install that program on poolbot's host, or name it in pool.condor_config_val.",
        )
    # A runtime True would hide a persistent False, and the next reboot would close the node again.
    if persistent or (startds.pool.can_persist and has_persistent_config(startds.pool, startd)):
        with contextlib.suppress(SettingRefused):  # then it reads no such file, or the switch reads back off below
            startds.pool.persist_knob(startd, switch, None)
    # Back to the files' value first, since a runtime True would override whatever the site sets there later.
    node = _set_switch(startds, node, None, seconds=3)
    if node.switched_off(switch) and override_files:
        _set_switch(startds, node, OVER_THE_FILES)


def has_persistent_config(pool: Pool, startd: Daemon) -> bool:
    return pool.knobs(startd, [PERSISTENT_CONFIG]).flag(PERSISTENT_CONFIG)


def _set_switch(startds: Startds, node: Node, value: str | None, *, seconds: float = 5) -> Node:
    switch = startds.switch
    startds.pool.set_knobs(node.startd, {switch: value})
    return startds.wait_for(node.startd, lambda seen: not seen.switched_off(switch), seconds)
