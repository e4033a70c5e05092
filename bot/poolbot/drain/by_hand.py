"""The same plans as HTCondor's own commands."""

from collections.abc import Iterator

from poolbot.ads.drain_reason import EVICTING, MARK
from poolbot.ads.node import CLOSE_BY, only_jobs
from poolbot.ads.stale_claims import CLOSED_START
from poolbot.drain.model import NodePlan, Opening
from poolbot.eviction.retirement import if_marked
from poolbot.operations.change import Command


def to_close(plan: NodePlan, reason: str, switch: str, close_by: int = 0) -> Iterator[Command]:
    if plan.down:
        return
    if close_by and plan.backfill:
        yield _config_val(plan.node, "-rset", f"{CLOSE_BY} = {close_by}")
    if plan.lasts:
        yield _config_val(plan.node, "-set", f"{switch} = False")
    if plan.lasts or plan.method == "cordon":
        yield from _reconfigure(plan.node, "-rset", f"{switch} = False")
    if plan.takeover or plan.replaces_drain:
        yield ["condor_drain", "-cancel", plan.node]
    if plan.method == "peaceful":
        yield ["condor_off", "-peaceful", "-startd", "-name", plan.machine]
    elif plan.method != "cordon":
        check = only_jobs(job.global_id for job in plan.jobs)
        check = if_marked(check) if plan.method == "marked" else check
        reason = f"{EVICTING if plan.method == 'evict' else MARK} {reason}"
        yield ["condor_drain", "-graceful", "-start", CLOSED_START, "-check", check, "-reason", reason, plan.node]
    if plan.kills:
        yield ["condor_vacate", "-fast", "-name", plan.node]


def to_open(opening: Opening, switch: str) -> Iterator[Command]:
    if "peaceful" in opening.undo:
        yield ["condor_on", "-startd", "-name", opening.machine]
    elif "drain" in opening.undo:
        yield ["condor_drain", "-cancel", opening.node]
    if opening.persistent:
        yield _config_val(opening.node, "-unset", switch)
    if "cordon" in opening.undo:
        yield from _reconfigure(opening.node, "-runset", switch)


def _config_val(node: str, *setting: str) -> Command:
    return ["condor_config_val", "-name", node, "-startd", *setting]


def _reconfigure(node: str, *setting: str) -> Iterator[Command]:
    yield _config_val(node, *setting)
    yield ["condor_reconfig", "-name", node, "-startd"]
