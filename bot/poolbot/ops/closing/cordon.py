"""Turning a node's switch off and on. Persistent config keeps it off through a restart."""

import contextlib
from collections.abc import Sequence

from poolbot.condor.pool import ask_each
from poolbot.core.errors import OutcomeUnknown, PoolError, Refused, SettingRefused
from poolbot.core.groups import grouped
from poolbot.core.knobs import PERSISTENT_CONFIG, Knobs
from poolbot.core.names import brief, short
from poolbot.core.node import Daemon, Node
from poolbot.core.slot_policy import guards_with
from poolbot.ops.closing.config import read_config
from poolbot.ops.closing.look import await_node, read_node
from poolbot.ops.closing.methods import start_obeys
from poolbot.ops.site import Site

# True, spelt so that it shows later that the node's own files have the switch off.
_OVER_THE_FILES = "(True)"
# True, spelt so that it shows wherever the config uses the switch as a macro.
_TRACER = "tRuE"


def cordon(site: Site, node: Node, knobs: Knobs, *, persist: bool) -> bool:
    """Returns whether it lasts through a restart. `knobs` are the startd's, from before."""
    switch = site.settings.drain.switch
    if node.switched_off(switch):  # by someone else, whose setting a failure of ours must not undo
        lasts = persist and _persist(site, node)
        _set_switch(site, node, "False", off=True)
        # Their value may be an expression that is false only for now.
        if not _is_plainly_off(await_node(site, node.startd, lambda seen: _is_plainly_off(seen, switch)), switch):
            raise OutcomeUnknown(f"Startd {node.name} accepted {switch} = False, but something else overrides it.")
        return lasts
    before = _OVER_THE_FILES if knobs[switch] == _OVER_THE_FILES else None
    try:
        _require_no_guard_to_expand_it(site, node, knobs)
        lasts = persist and _persist(site, node)
        # With no runtime value on top, reading the switch back proves the persistent one.
        if _set_switch(site, node, None if lasts else "False", off=True).switched_off(switch):
            return lasts
        raise PoolError(f"Startd {node.name} accepted {switch} = False, but something else keeps it on.")
    except (PoolError, Refused) as error:
        _take_back(site, node, before, error, persisted=persist)
        if isinstance(error, SettingRefused):
            raise Refused(
                f"Its startd refused to set {switch}, as it does until its first start with cordon.conf. "
                "Until then, pick another --method."
            ) from None
        raise


def _is_plainly_off(node: Node, switch: str) -> bool:
    return all(slot.source(switch) == "false" for slot in node.slots)


def _persist(site: Site, node: Node) -> bool:
    try:
        site.pool.persist_knob(node.startd, site.settings.drain.switch, False)
    except SettingRefused:
        return False
    return True


def _take_back(site: Site, node: Node, value: str | None, error: Exception, *, persisted: bool) -> None:
    """Left staged, it would close the node at some later reconfig, in nobody's name."""
    switch = site.settings.drain.switch
    try:
        with contextlib.suppress(SettingRefused):  # then it was not set either
            if persisted:
                site.pool.persist_knob(node.startd, switch, None)
        with contextlib.suppress(SettingRefused):
            site.pool.stage_knob(node.startd, switch, value)
            site.pool.reconfig(node.startd)
    except PoolError:
        raise OutcomeUnknown(f"The cordon failed halfway, and could not be taken back. {error}") from None


def _require_no_guard_to_expand_it(site: Site, node: Node, knobs: Knobs) -> None:
    """A startd tells its knobs only expanded, so `PREEMPT = !$(StartJobs)` reads as a constant. Another spelling shows it."""
    switch = site.settings.drain.switch
    if not guards_with(knobs, knobs[switch]):
        return
    site.pool.stage_knob(node.startd, switch, _TRACER)
    site.pool.reconfig(node.startd)
    await_node(site, node.startd, lambda _: site.pool.knobs(node.startd, [switch])[switch] == _TRACER)
    traced = read_config(site.pool, node.startd, switch).knobs
    if traced[switch] != _TRACER:
        raise PoolError(f"Startd {node.name} accepted a new {switch}, but something else overrides it.")
    if guards := guards_with(traced, _TRACER):
        raise Refused(
            f"Its {guards[0]} uses $({switch}), so the cordon itself could evict jobs. "
            "Take that out of its config, or pick another --method."
        )


def uncordon(site: Site, node: Node, *, persistent: bool, override_files: bool) -> None:
    """`persistent` says that we may have written the switch there. Anyone else may have too."""
    switch, startd = site.settings.drain.switch, node.startd
    if persistent and not site.pool.can_persist:
        raise Refused(
            "Its cordon is persistent, and only condor_config_val can take that away.",
            "Install that program on poolbot's host, or name it in pool.condor_config_val.",
        )
    # A runtime True would hide a persistent False, and the next reboot would close the node again.
    if persistent or (site.pool.can_persist and site.pool.knobs(startd, [PERSISTENT_CONFIG]).flag(PERSISTENT_CONFIG)):
        with contextlib.suppress(SettingRefused):  # then it reads no such file, or the switch reads back off below
            site.pool.persist_knob(startd, switch, None)
    # Back to the files' value first, since a runtime True would override whatever the site sets there later.
    node = _set_switch(site, node, None, off=False, seconds=3)
    if node.switched_off(switch) and override_files:
        _set_switch(site, node, _OVER_THE_FILES, off=False)


def _set_switch(site: Site, node: Node, value: str | None, *, off: bool, seconds: float = 5) -> Node:
    switch = site.settings.drain.switch
    site.pool.stage_knob(node.startd, switch, value)
    site.pool.reconfig(node.startd)
    return await_node(site, node.startd, lambda seen: seen.switched_off(switch) == off, seconds)


def how_nodes_boot(site: Site, nodes: Sequence[Node]) -> list[str]:
    """Sentences for a plan. A startd forgets its drain, so after a reboot only its switch can keep it closed."""
    switch = site.settings.drain.switch

    def boots(startd: Daemon) -> str:
        if not start_obeys(read_node(site, startd), switch):
            return "takes jobs as soon as it is back, and is closed again only if its health check fails"
        knobs = read_config(site.pool, startd, switch).knobs
        lasting = knobs.settable(switch) and knobs.flag(PERSISTENT_CONFIG) and site.pool.can_persist
        if lasting or knobs[switch] == _OVER_THE_FILES:
            return f"boots with {switch} off, and is opened after its health check"
        return f"takes jobs as soon as it is back, unless its files have {switch} off; then it opens after its health check"

    ways = {short(startd.name): str(way) for startd, way in ask_each(boots, (node.startd for node in nodes)).items()}
    return [f"{brief(names)}: {way.rstrip('.')}." for way, names in grouped(ways, ways.__getitem__).items()]
